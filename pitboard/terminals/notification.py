"""Asking a terminal to raise a notification, for where no desktop service can be reached, as over ssh."""

import os
import re
from contextlib import suppress

from pitboard.support.processes import terminal_of
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.tmux import TmuxPane


def sequence(title: str, program: str = "") -> str:
    """Only letters, digits and plain punctuation go in, so nothing can end the sequence or start another."""
    words = "Pitboard: " + re.sub(r"[^\w .,'%/·-]", "", title)[:120]
    if program == "vscode":
        return f"\x1b]99;;{words}\x07"
    return f"\x1b]777;notify;Pitboard;{words}\x07" if program.startswith(("foot", "rxvt")) else f"\x1b]9;{words}\x07"


def send(address: TerminalAddress, pid: int, title: str) -> bool:
    """To the terminal in which that process runs. tmux drops such sequences, so there it goes to tmux's own clients."""
    if address.tmux_pane:
        clients = TmuxPane(address.tmux_socket, address.tmux_pane, pid).clients()
        return bool(clients) and _write(clients[0].tty, sequence(title, clients[0].kind))
    if pid and (tty := terminal_of(pid)):
        words = sequence(title, address.program)
        return _write(tty, f"\x1bP{words}\x1b\\" if address.screen_session else words)
    return False


def _write(tty: str, words: str) -> bool:
    with suppress(OSError), open(os.open(tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb", 0) as terminal:
        return terminal.isatty() and bool(terminal.write(words.encode()))
    return False
