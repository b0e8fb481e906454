"""Typing /clear into an agent's prompt box, without approving a dialog or touching a draft."""

import time
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from pitboard.providers.live import GaveUp, Keyboard, Typed
from pitboard.terminals.screen import Terminal, View

COMMAND = "/clear"
_CONTROL_U, _ENTER = "\x15", "\r"
_REDRAW_SECONDS = 5


class PromptBox(NamedTuple):
    text: str
    stashed: bool = False


class BoxKeyboard(Keyboard):
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    @abstractmethod
    def box_in(self, capture: str) -> PromptBox | None:
        """Return the prompt box, or none unless the screen shows an ordinary prompt."""

    def view(self) -> View:
        return self._terminal.view()

    def obstacle(self, typed: Typed) -> str:
        view = self.view()
        if view.obstacle or not (box := self.box_in(view.capture)):
            return view.obstacle or "the prompt box to show"
        if box.text and not (typed and box.text == COMMAND):
            return "you to send or clear your draft"
        return "you to take back your stashed draft, and send or clear it" if box.stashed else ""

    def clear(self, typed: Typed, is_safe: Callable[[], bool], record: Callable[[Typed], bool]) -> None:
        self._submit(COMMAND, bool(typed and self.command_shows()), is_safe, record)

    def send(self, words: str) -> None:
        """Type a prompt into a session that has had no turn, and so has no dialog to open. Raises GaveUp."""
        self._wait_until(lambda: not self.obstacle(Typed.NOTHING))
        if obstacle := self.obstacle(Typed.NOTHING):
            raise GaveUp(f"it waits for {obstacle}")
        self._submit(words, False, lambda: True, lambda _: True)

    def _submit(self, text: str, is_pasted: bool, is_safe: Callable[[], bool], record: Callable[[Typed], bool]) -> None:
        def step(what: Typed, expected: str) -> None:
            """Raise GaveUp unless the next key is safe.

            The state is checked last, to keep the gap before the key short.
            """
            box = self._box() if record(what) else None
            if not box or not is_safe():
                raise GaveUp("the session changed state while Pitboard was typing")
            is_wrapped = " " in expected and "".join(box.text.split()) == "".join(expected.split())
            if (box.text != expected and not is_wrapped) or box.stashed:
                raise GaveUp("you began typing")

        if not is_pasted:
            step(Typed.COMMAND, "")
            self._terminal.paste(text)  # pasted, because vim's NORMAL mode would run typed letters
            self._wait_until(lambda: not is_safe() or bool((box := self._box()) and box.text))
        time.sleep(0.15)  # Enter straight after a paste counts as part of it
        step(Typed.ENTER, text)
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
        """Return the prompt box, or None if there is none or the screen is in the middle of a redraw."""
        view = self.view()
        return None if view.obstacle else self.box_in(view.capture)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _REDRAW_SECONDS
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)
