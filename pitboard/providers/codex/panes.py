"""Which terminal shows a thread.

Under the shared daemon a hook inherits the variables of whichever terminal started the daemon. So a terminal counts
only while a Codex runs in it and its title has the thread's id, which set-up asks Codex to put there.
"""

import re
from contextlib import suppress

from pitboard.providers.codex import host
from pitboard.providers.codex.threads import ThreadRecord
from pitboard.support.errors import PitboardError
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.base import Terminal

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{5,12}")  # a title has its first 29 characters


def id_in(title: str) -> str:
    """The start of a thread's id, or "". Ours is the last part, after a name that could hold any text."""
    return "".join(_ID.findall(title)[-1:])


def shows(title: str, thread: str) -> bool:
    return bool(start := id_in(title)) and thread.startswith(start)


def title_of(terminal: Terminal | None) -> str:
    with suppress(PitboardError):
        return terminal.view().title if terminal else ""
    return ""


def find(thread: ThreadRecord) -> tuple[TerminalAddress, int]:
    """The terminal that shows it now, and the pid of the Codex in that. Neither, if none is proven."""
    if thread.terminal_pid and shows(title_of(thread.terminal.open(thread.terminal_pid)), thread.id):
        return thread.terminal, thread.terminal_pid
    for pid, environment in host.in_terminals():
        if shows(title_of((address := TerminalAddress.of(environment)).open(pid)), thread.id):
            return address, pid
    return TerminalAddress(), 0
