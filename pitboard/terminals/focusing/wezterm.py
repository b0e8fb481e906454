"""Focusing a pane of WezTerm by its tty."""

import os
import shutil

import orjson

from pitboard.support.errors import PitboardError
from pitboard.support.programs import ask
from pitboard.terminals.seat import Seat

_SOCKET = "WEZTERM_UNIX_SOCKET"


def focus(seat: Seat, own_tty: str) -> bool:
    """Focus the seat's pane, and say whether that worked.

    WezTerm has no command that raises one of its windows, so this raises PitboardError if the pane may stay hidden.
    """
    if not seat.host.name.startswith("wezterm") or not seat.tty:
        return False
    # On macOS the tool is beside the terminal's executable, and often not on PATH.
    tool = shutil.which("wezterm", path=os.path.dirname(seat.host.executable)) or "wezterm"
    cli = (tool, "cli", "--no-auto-start")
    environment = os.environ | {name: value for name, value in seat.environment.items() if name == _SOCKET}
    try:
        listing = orjson.loads(ask(*cli, "list", "--format", "json", environment=environment).output)
        panes = {pane["tty_name"]: pane for pane in listing}
        pane = panes[seat.tty]
        windows = {each["window_id"] for each in listing}
        pane_id = str(pane["pane_id"])
    except (ValueError, LookupError, TypeError):
        return False
    if not ask(*cli, "activate-pane", "--pane-id", pane_id, environment=environment).worked:
        return False
    if own_tty in panes and panes[own_tty]["window_id"] == pane["window_id"]:
        return True
    if len(windows) == 1 and seat.host.bundle and ask("open", "-a", seat.host.bundle).worked:
        return True
    raise PitboardError("Its pane is now the active one of its window, which WezTerm cannot be asked to raise.")
