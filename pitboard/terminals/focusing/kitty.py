"""Focusing a window of kitty, through its remote control."""

from contextlib import suppress

import orjson

from pitboard.support.programs import ask
from pitboard.terminals.seat import Seat


def focus(seat: Seat, socket: str) -> bool:
    """Focus the window whose first process shares the seat, and say whether that worked."""
    with suppress(ValueError, LookupError, TypeError):
        listing = orjson.loads(ask("kitty", "@", "--to", socket, "ls").output)
        windows = (window for os_window in listing for tab in os_window["tabs"] for window in tab["windows"])
        for window in windows:
            if window["pid"] in seat.pids:
                return ask("kitty", "@", "--to", socket, "focus-window", f"--match=id:{window['id']}").worked
    return False
