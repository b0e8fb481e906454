"""What every terminal offers, and reading its captured screen, in which dim text is marked by SGR sequences."""

import re
from typing import NamedTuple, Protocol

from pitboard.system import SYSTEM

FOREGROUND = "you to bring the agent back to the foreground"
FAINT = "\0"  # stands for a dim character
SGR_RESET = 0
SGR_DIM = 2
SGR_NOT_DIM = 22
_SGR_EXTENDED_COLOURS = (38, 48, 58)  # of the text, the background and the underline
_RGB_FORM = 2  # An extended colour in this form has three numbers, and in the other form one.
_SGR = re.compile(r"\x1b\[([\d;:]*)m")
_OTHER_ESCAPES = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


class View(NamedTuple):
    capture: str = ""  # the screen's lines, with SGR sequences for dim text
    obstacle: str = ""  # what to wait for, if keys would not reach the agent alone
    title: str = ""


class Terminal(Protocol):
    def view(self) -> View: ...

    def press(self, key: str) -> None: ...

    def paste(self, text: str) -> None: ...


def foreground_obstacle(pid: int, tty: str) -> str | None:
    """Return what keeps keys on this terminal from reaching the process, or "" if nothing does.

    Return None if the process is not on this terminal at all.
    """
    has_keyboard = SYSTEM.has_keyboard(pid, tty)
    if has_keyboard is None:
        return None
    return "" if has_keyboard else FOREGROUND


def sgr_codes(parameters: list[int]) -> list[int]:
    """Return an SGR sequence's codes without its extended colours, whose numbers would pass for attributes."""
    codes = []
    rest = iter(parameters or [SGR_RESET])
    for code in rest:
        if code in _SGR_EXTENDED_COLOURS:
            numbers = 3 if next(rest, 0) == _RGB_FORM else 1
            for _ in range(numbers):
                next(rest, 0)
        else:
            codes.append(code)
    return codes


def plain_and_solid(capture: str) -> tuple[list[str], list[str]]:
    """Return the lines as plain text, and again with each dim character replaced by FAINT."""
    plain = ""
    solid = ""
    is_dim = False
    # The pieces are by turns text and the parameters of an SGR sequence.
    for index, piece in enumerate(_SGR.split(_OTHER_ESCAPES.sub("", capture))):
        if index % 2:
            is_dim = _is_dim_after(piece, is_dim)
        else:
            plain += piece
            solid += re.sub(r"\S", FAINT, piece) if is_dim else piece
    return plain.split("\n"), solid.split("\n")


def _is_dim_after(parameters: str, is_dim: bool) -> bool:
    for code in sgr_codes([int(part or 0) for part in parameters.split(";") if ":" not in part]):
        if code == SGR_DIM:
            is_dim = True
        elif code in (SGR_RESET, SGR_NOT_DIM):
            is_dim = False
    return is_dim
