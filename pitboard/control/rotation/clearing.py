"""Typing /clear, or another command, without approving a dialog or touching a draft."""

import time
from collections.abc import Callable

from pitboard.terminals.base import Terminal
from pitboard.terminals.screen import PromptBox, prompt_box

COMMAND = "/clear"
STASH, PASTE = "stash", "paste"
_CONTROL_S, _CONTROL_U, _ENTER = "\x13", "\x15", "\r"
_REDRAW_SECONDS = 5


class GaveUp(Exception):
    pass


def obstacle(terminal: Terminal, typed: list[str]) -> tuple[str, PromptBox | None]:
    """What to wait for before typing ("" if nothing), and the prompt box if it shows."""
    view = terminal.view()
    box = prompt_box(view.capture)
    if view.obstacle or not box:
        return view.obstacle or "the prompt box to show", None
    if box.text and box.stashed and not (PASTE in typed and box.text == COMMAND):
        return "you to send or clear your draft (another is already stashed)", box
    return "", box


class Typist:
    """`is_safe` is asked before every key. `record` notes each step first, for a successor if this process dies."""

    def __init__(self, terminal: Terminal, is_safe: Callable[[], bool], record: Callable[[str], None]) -> None:
        self.terminal, self.is_safe, self.record = terminal, is_safe, record

    def clear(self, typed: list[str]) -> None:
        self.enter(COMMAND, typed)

    def enter(self, command: str, typed: list[str]) -> None:
        box = self._box()
        if not (PASTE in typed and box.text == command):
            if box.text:
                if box.stashed:  # a second stash would overwrite the first
                    raise GaveUp("you began typing")
                self.record(STASH)
                self.terminal.press(_CONTROL_S)
                self._expect(lambda box: not box.text and box.stashed, "your draft could not be stashed")
            self.record(PASTE)
            if self._box().text:
                raise GaveUp("you began typing")
            self.terminal.paste(command)  # pasted, because vim's NORMAL mode would run typed letters
            self._expect(lambda box: box.text == command, f"the prompt box did not show exactly {command}")
        time.sleep(0.15)  # Enter straight after a paste counts as part of it
        if self._box().text != command:
            raise GaveUp("you began typing")
        self.terminal.press(_ENTER)

    def _box(self) -> PromptBox:
        """The state is checked last, to keep the gap before the next key short."""
        view = self.terminal.view()
        box = prompt_box(view.capture)
        if view.obstacle or not box or not self.is_safe():
            raise GaveUp("the session changed state while Pitboard was typing")
        return box

    def _expect(self, condition: Callable[[PromptBox], bool], otherwise: str) -> None:
        deadline = time.monotonic() + _REDRAW_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            box = prompt_box(self.terminal.view().capture)  # None in the middle of a redraw
            if box and condition(box):
                return
            if not self.is_safe():
                raise GaveUp("the session changed state while Pitboard was typing")
        raise GaveUp(otherwise)


def tidy_up(terminal: Terminal, typed: list[str], no_dialog: Callable[[], bool], command: str = COMMAND) -> str:
    """After giving up: take our text back and return the draft. Gives what is left for the user to do."""

    def box() -> PromptBox | None:
        view = terminal.view()
        return None if view.obstacle or not no_dialog() else prompt_box(view.capture)

    def settled(condition: Callable[[PromptBox], bool]) -> PromptBox | None:
        deadline = time.monotonic() + _REDRAW_SECONDS
        while not ((now := box()) and condition(now)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return now

    now = settled(lambda box: PASTE not in typed or bool(box.text))
    if PASTE in typed and now and now.text == command:
        terminal.press(_CONTROL_U)
        now = settled(lambda box: not box.text and (box.stashed or STASH not in typed))
    if STASH in typed and now and now.stashed and not now.text:
        terminal.press(_CONTROL_S)
        now = settled(lambda box: not box.stashed)
    chores = (
        [f"delete any {command} left in the prompt box"] if PASTE in typed and (not now or command in now.text) else []
    )
    chores += ["Ctrl+S brings your draft back"] if STASH in typed and (chores or not now or now.stashed) else []
    return "; ".join(chores)
