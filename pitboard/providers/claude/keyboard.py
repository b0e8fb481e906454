"""What is particular to Claude Code in typing /clear."""

import os
import re

from pitboard.parsers.base import MALFORMED, load, mapping, objects
from pitboard.providers.keyboard import COMMAND, BoxKeyboard, PromptBox
from pitboard.providers.live import Typed
from pitboard.terminals.screen import FAINT, Terminal, plain_and_solid

_PROMPT = "❯"
_MOST_FOOTER_LINES = 24  # status lines, hints and the command menu
_LARGEST_BINDINGS = 1 << 20
# The keys that we press, by the names that keybindings.json may give them.
_KEYS = {"enter": "Enter", "return": "Enter", "ctrl+m": "Enter", "ctrl+u": "Ctrl+U", "control+u": "Ctrl+U"}
_PROMPT_CONTEXTS = ("Global", "Chat", "Autocomplete")


def prompt_box(capture: str) -> PromptBox | None:
    """Return the prompt box, or none unless the last two rules on screen frame an ordinary prompt: not a dialog, a menu
    or shell mode.
    """
    plain, solid = plain_and_solid(capture)
    rules = [n for n, line in enumerate(plain) if line.startswith("──") and line.rstrip().endswith("─")]
    if len(rules) < 2:
        return None
    top, bottom = rules[-2:]
    footer = [line for line in plain[bottom + 1 :] if line.strip()]
    first = plain[top + 1].rstrip(" ")
    if not (first == _PROMPT or first.startswith(_PROMPT + "\xa0")) or len(footer) > _MOST_FOOTER_LINES:
        return None
    around = "\n".join(plain[max(0, top - 2) : top] + footer)
    text = "\n".join(line[2:].rstrip() for line in solid[top + 1 : bottom])
    # A suggestion is dim but for its first character, on which the cursor sits.
    if re.fullmatch(rf"(?s).?{FAINT}[{FAINT}\s]*", text):
        text = ""
    elif text.startswith("/clear "):
        text = text.replace(FAINT, "").rstrip()  # the command's argument hint
    return PromptBox(text, "draft stashed" in around)


def rebound_key(root: str) -> str:
    """Return the first of the keys that we press to which the user has given another job, or ""."""
    try:
        with open(os.path.join(root, "keybindings.json"), "rb") as file:
            groups = objects(load(file.read(_LARGEST_BINDINGS).strip() or b"{}").get("bindings"))
    except FileNotFoundError:
        return ""
    except (OSError, *MALFORMED):
        return "perhaps Enter"
    for group in groups:
        for chord, action in mapping(group.get("bindings")).items() if group.get("context") in _PROMPT_CONTEXTS else ():
            first, *rest = chord.lower().split() or [""]
            if (key := _KEYS.get(first)) and (rest or (key, action) != ("Enter", "chat:submit")):
                return key
    return ""


class ClaudeKeyboard(BoxKeyboard):
    def __init__(self, terminal: Terminal, root: str) -> None:
        super().__init__(terminal)
        self._root = root

    def obstacle(self, typed: Typed) -> str:
        if key := rebound_key(self._root):
            return f"you to run {COMMAND} in the agent: keybindings.json changes {key}"
        return super().obstacle(typed)

    def box_in(self, capture: str) -> PromptBox | None:
        return prompt_box(capture)
