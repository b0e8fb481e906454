"""Proof that a session's plugin is alive: its bridge listens at a bell, by which it can also be called."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from pitboard.providers.plugin import PROTOCOL, Audience
from pitboard.support.files import remove
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.support.state_files import StateFiles
from pitboard.system import SYSTEM
from pitboard.system.interface import Bell


class BridgeRecord(NamedTuple):
    pid: int  # of the agent's process
    audience: Audience
    protocol: int = PROTOCOL  # the plugin's


_FILES = StateFiles("bridges", BridgeRecord)
FOLDER = _FILES.folder
_REQUESTS = ".requests"


def _pipe(home: Home, pid: int) -> str:
    return _FILES.path(home, pid, ".pipe")


def _listens(home: Home, pid: int) -> bool:
    return SYSTEM.reach_bell(_pipe(home, pid), ring=False)


def alive(home: Home, pid: int) -> BridgeRecord | None:
    return _FILES.load(home, pid) if _listens(home, pid) else None


def last_seen(home: Home, pid: int) -> BridgeRecord | None:
    """Return the record of an agent's bridge, even if it has died or could not serve its plugin."""
    return _FILES.load(home, pid)


def call(home: Home, pid: int) -> None:
    """Have an idle agent's plugin ask for orders."""
    SYSTEM.reach_bell(_pipe(home, pid), ring=True)


def record(home: Home, bridge: BridgeRecord) -> None:
    for pid in map(int, filter(str.isdecimal, _FILES.keys(home))):
        if not pid_exists(pid) and not _listens(home, pid):
            _FILES.remove(home, pid)
            remove(_pipe(home, pid))
            remove(_FILES.path(home, pid, _REQUESTS))
    _FILES.save(home, bridge.pid, bridge)


@contextmanager
def announced(home: Home, bridge: BridgeRecord) -> Iterator[Bell]:
    """Announce the bridge, and give the bell by which it is called."""
    home.make(FOLDER)
    with closing(SYSTEM.hang_bell(_pipe(home, bridge.pid))) as bell:
        record(home, bridge)
        yield bell


def pipe_for_requests(home: Home, pid: int) -> tuple[str, int]:
    """Return the path and the reading end of a pipe, for a plugin that cannot write to standard input."""
    path = _FILES.path(home, pid, _REQUESTS)
    remove(path)  # a write to the pipe of a bridge that died may have left a plain file
    home.make(FOLDER)
    return path, SYSTEM.open_named_pipe(path)
