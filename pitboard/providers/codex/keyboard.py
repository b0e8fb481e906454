"""Typing /clear into Codex. Ctrl+C is never pressed: on an empty box it quits."""

import re
from contextlib import suppress

from pitboard.parsers.base import mapping
from pitboard.providers.codex import settings, successors
from pitboard.providers.keyboard import COMMAND, BoxKeyboard, PromptBox
from pitboard.providers.live import Typed
from pitboard.support.errors import PitboardError
from pitboard.terminals.screen import FAINT, Terminal, View, plain_and_solid

_PROMPT = "›"
_PLACEHOLDER = "Ask Codex to do anything"
_MOST_FOOTER_LINES = 4


def prompt_box(capture: str) -> PromptBox | None:
    """Return the prompt box, or none unless the last two rules on screen frame an ordinary prompt: not a dialog, a menu
    or shell mode.
    """
    plain, solid = plain_and_solid(capture)
    rules = [n for n, line in enumerate(plain) if re.fullmatch("─{8,} *", line)]
    if len(rules) < 2:
        return None
    top, bottom = rules[-2:]
    footer = [line for line in plain[bottom + 1 :] if line.strip()]
    if not solid[top + 1].startswith(_PROMPT) or len(footer) > _MOST_FOOTER_LINES:
        return None
    text = "\n".join(line[2:].rstrip() for line in solid[top + 1 : bottom])
    is_empty = text == _PLACEHOLDER or re.fullmatch(rf"{FAINT}[{FAINT}\s]*", text)
    return PromptBox("" if is_empty else text or " ")  # a draft of spaces shows only in that the placeholder has gone


def enter_is_rebound(root: str) -> bool:
    with suppress(PitboardError):
        keymap = mapping(mapping(settings.read(root).get("tui")).get("keymap"))
        keys = mapping(keymap.get("composer")).get("submit", mapping(keymap.get("global")).get("submit", "enter"))
        return not {"enter", "return"} & {str(key).lower() for key in (keys if isinstance(keys, list) else [keys])}
    return False


class CodexKeyboard(BoxKeyboard):
    def __init__(self, terminal: Terminal, root: str, thread: str) -> None:
        super().__init__(terminal)
        self._root, self._thread = root, thread

    def obstacle(self, typed: Typed) -> str:
        if enter_is_rebound(self._root):
            return f"you to run {COMMAND} in the agent: its keymap changes Enter"
        return super().obstacle(typed)

    def view(self) -> View:
        """Read the screen and its title together, so that every key has its own proof."""
        view = super().view()
        if view.obstacle or successors.shows(view.title, self._thread):
            return view
        return view._replace(obstacle="its pane to show this thread again")

    def box_in(self, capture: str) -> PromptBox | None:
        return prompt_box(capture)
