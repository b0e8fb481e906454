"""Raising the window of VS Code that an agent runs in.

VS Code does not list its windows, but Claude Code's extension writes `ide/PORT.lock` for each, with its folders.
Opening a folder that is open already raises its window. Opening any other would make a new one, so nothing is guessed.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil

from pitboard.support.programs import ask
from pitboard.terminals.seat import Host, Seat

_COMMANDS = {"Visual Studio Code": "code", "Visual Studio Code - Insiders": "code-insiders", "Cursor": "cursor"}
_OPEN_SECONDS = 15


class _Window(NamedTuple):
    port: str
    editor_pid: int
    command: str
    folders: list[str]


def focus(seat: Seat, folder: str) -> bool:
    """Raise the seat's window, and say whether that worked. `folder` is the one in which the agent works."""
    windows = _windows(seat)
    port = seat.environment.get("CLAUDE_CODE_SSE_PORT")
    matches = [window for window in windows if window.port == port]
    if not matches and not seat.tty:
        # An extension starts its agent in the window's folder, whereas a terminal may have moved to any other.
        matches = [window for window in windows if folder in window.folders]
    if len(matches) != 1:
        return False
    window = matches[0]
    if len(window.folders) != 1 or not os.path.isabs(window.folders[0]) or not os.path.isdir(window.folders[0]):
        return False
    command = [window.command]
    with suppress(psutil.Error):
        if bundle := Host.of(psutil.Process(window.editor_pid)).bundle:
            command = ["open", "-a", bundle]  # On macOS `code` is on PATH only if the user has put it there.
    return ask(*command, window.folders[0], seconds=_OPEN_SECONDS).worked


def _windows(seat: Seat) -> list[_Window]:
    """Return the windows of the editor from which the seat's process descends."""
    # The extension may not know of the agent's own config folder.
    roots = {os.path.expanduser("~/.claude"), seat.environment.get("CLAUDE_CONFIG_DIR", "")} - {""}
    windows = {}
    for root in roots:
        for path in Path(root, "ide").glob("*.lock"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                lock = orjson.loads(path.read_bytes())
                folders = [os.fspath(folder) for folder in lock["workspaceFolders"]]
                if lock["pid"] in seat.ancestors:
                    windows[path.stem] = _Window(path.stem, lock["pid"], _COMMANDS[lock["ideName"]], folders)
    return list(windows.values())
