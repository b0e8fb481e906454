"""Asking a terminal to raise a notification, for where no desktop service can be reached, as over ssh."""

import os
import re
from contextlib import suppress

from pitboard.support.processes import terminal_of
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.tmux import TmuxPane

_LONGEST_TITLE = 120
_SHOWS_NONE = ("Apple_Terminal",)  # It ignores every such sequence.


def sequence(title: str, program: str = "") -> str:
    """Return the escape sequence that makes this terminal program show a notification.

    Only letters, digits and plain punctuation go in, so nothing can end the sequence or start another.
    """
    words = "Pitboard: " + re.sub(r"[^\w .,'%/·-]", "", title)[:_LONGEST_TITLE]
    if program == "vscode":
        return f"\x1b]99;;{words}\x07"
    if program.startswith(("foot", "rxvt")):
        return f"\x1b]777;notify;Pitboard;{words}\x07"
    return f"\x1b]9;{words}\x07"


def send(address: TerminalAddress, pid: int, title: str) -> bool:
    """Send a notification to the terminal in which that process runs, and say whether it was written."""
    if address.tmux_pane:
        # tmux drops such sequences, so this goes straight to the client that was used last.
        clients = TmuxPane(address.tmux_socket, address.tmux_pane, pid).clients()
        if not clients or _program_around(clients[0].tty) in _SHOWS_NONE:
            return False
        return _write(clients[0].tty, sequence(title, clients[0].kind))
    tty = terminal_of(pid) if pid else None
    if not tty or address.program in _SHOWS_NONE:
        return False
    words = sequence(title, address.program)
    if address.screen_session:
        words = f"\x1bP{words}\x1b\\"  # screen passes on what is wrapped like this.
    return _write(tty, words)


def _program_around(tty: str) -> str:
    """Return the terminal program in which a tmux client runs. Inside tmux, the variable names tmux itself."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().startswith("tmux") and terminal_of(process.pid) == tty:
                return process.environ().get("TERM_PROGRAM", "")
    return ""


def _write(tty: str, words: str) -> bool:
    flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
    with suppress(OSError), open(os.open(tty, flags), "wb", buffering=0) as terminal:
        return terminal.isatty() and bool(terminal.write(words.encode()))
    return False
