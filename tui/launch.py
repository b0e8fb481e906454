"""Running the monitor in this terminal, and leaving the terminal as it was found."""

import gc
import sys
from typing import NamedTuple

from pitboard.ledger.workspace import Workspace
from pitboard.support.errors import PitboardError

# With Python's own 700, each refresh of a long session would have all of that session searched for garbage again.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class Exit(NamedTuple):
    status: int
    wants_demo: bool


def require_terminal() -> None:
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise PitboardError("The monitor needs a terminal.", "`pitboard status` prints the board once.")


def watch(workspace: Workspace, title: str = "Pitboard") -> Exit:
    gc.disable()  # what the imports make lives as long as the process, and searching it takes a sixth of the start
    from pitboard.tui.app import Monitor

    monitor = Monitor(workspace, title)
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    monitor.run()
    return Exit(monitor.return_code or 0, monitor.wants_demo)
