"""Typing /clear into Claude Code, without approving a dialog or touching a draft."""

import os
import time
from collections.abc import Callable

from pitboard.parsers.base import MALFORMED, load, mapping, objects
from pitboard.providers.claude.prompt_box import PromptBox, prompt_box
from pitboard.providers.live import GaveUp, Keyboard, Typed
from pitboard.terminals.base import Terminal

COMMAND = "/clear"
_CONTROL_U, _ENTER = "\x15", "\r"
_REDRAW_SECONDS = 5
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


class ClaudeKeyboard(Keyboard):
    def __init__(self, terminal: Terminal, root: str) -> None:
        self._terminal, self._root = terminal, root

    def obstacle(self, typed: Typed) -> str:
        if key := rebound_key(self._root):
            return f"you to run {COMMAND} in the agent: keybindings.json changes {key}"
        view = self._terminal.view()
        if view.obstacle or not (box := prompt_box(view.capture)):
            return view.obstacle or "the prompt box to show"
        if box.text and not (typed and box.text == COMMAND):
            return "you to send or clear your draft"
        return "you to take back your stashed draft, and send or clear it" if box.stashed else ""

    def clear(self, typed: Typed, is_safe: Callable[[], bool], record: Callable[[Typed], bool]) -> None:
        def step(what: Typed, expected: str) -> None:
            """The state is checked last, to keep the gap before the key short."""
            box = self._box() if record(what) else None
            if not box or not is_safe():
                raise GaveUp("the session changed state while Pitboard was typing")
            if box.text != expected or box.stashed:
                raise GaveUp("you began typing")

        if not (typed and self.command_shows()):
            step(Typed.COMMAND, "")
            self._terminal.paste(COMMAND)  # pasted, because vim's NORMAL mode would run typed letters
            self._wait_until(lambda: not is_safe() or bool((box := self._box()) and box.text))
        time.sleep(0.15)  # Enter straight after a paste counts as part of it
        step(Typed.ENTER, COMMAND)
        self._terminal.press(_ENTER)

    def command_shows(self) -> bool:
        box = self._box()
        return box is not None and box.text == COMMAND

    def take_back(self, no_dialog: Callable[[], bool]) -> str:
        self._wait_until(lambda: bool(no_dialog() and (box := self._box()) and box.text))
        if no_dialog() and self.command_shows():
            self._terminal.press(_CONTROL_U)
            self._wait_until(lambda: not self.command_shows())
        box = self._box()
        return f"delete any {COMMAND} left in the prompt box" if not box or COMMAND in box.text else ""

    def _box(self) -> PromptBox | None:
        """None also in the middle of a redraw."""
        view = self._terminal.view()
        return None if view.obstacle else prompt_box(view.capture)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _REDRAW_SECONDS
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)
