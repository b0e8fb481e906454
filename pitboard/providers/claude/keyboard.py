"""What is particular to Claude Code in typing /clear."""

import os

from pitboard.parsers.base import MALFORMED, load, mapping, objects
from pitboard.providers.claude.prompt_box import prompt_box
from pitboard.providers.keyboard import COMMAND, BoxKeyboard, PromptBox
from pitboard.providers.live import Typed
from pitboard.terminals.base import Terminal

_LARGEST_BINDINGS = 1 << 20
# The keys that we press, by the names that keybindings.json may give them.
_KEYS = {"enter": "Enter", "return": "Enter", "ctrl+m": "Enter", "ctrl+u": "Ctrl+U", "control+u": "Ctrl+U"}
_PROMPT_CONTEXTS = ("Global", "Chat", "Autocomplete")


def rebound_key(root: str) -> str:
    """The first of the keys that we press to which the user has given another job, or ""."""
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
