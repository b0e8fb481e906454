"""Proof that a session's plugin is alive: its bridge holds a named pipe open, through which it can also be called."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pitboard.providers.plugin import PROTOCOL, Audience
from pitboard.support.files import remove
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.support.state_files import StateFiles


class BridgeRecord(NamedTuple):
    pid: int  # of the agent's process
    audience: Audience
    protocol: int = PROTOCOL  # the plugin's


_FILES = StateFiles("bridges", BridgeRecord)
FOLDER = _FILES.folder
_REQUESTS = ".requests"


def _pipe(home: Home, pid: int) -> str:
    return _FILES.path(home, pid, ".pipe")


def _write(home: Home, pid: int, data: bytes) -> bool:
    try:
        descriptor = os.open(_pipe(home, pid), os.O_WRONLY | os.O_NONBLOCK)  # fails unless someone reads it
    except OSError:
        return False
    with suppress(OSError):
        os.write(descriptor, data)
    os.close(descriptor)
    return True


def alive(home: Home, pid: int) -> BridgeRecord | None:
    return _FILES.load(home, pid) if _write(home, pid, b"") else None


def last_seen(home: Home, pid: int) -> BridgeRecord | None:
    """Return the record of an agent's bridge, even if it has died or could not serve its plugin."""
    return _FILES.load(home, pid)


def call(home: Home, pid: int) -> None:
    """Have an idle agent's plugin ask for orders."""
    _write(home, pid, b".")


def record(home: Home, bridge: BridgeRecord) -> None:
    for pid in map(int, filter(str.isdecimal, _FILES.keys(home))):
        if not pid_exists(pid) and not _write(home, pid, b""):
            _FILES.remove(home, pid)
            remove(_pipe(home, pid))
            remove(_FILES.path(home, pid, _REQUESTS))
    _FILES.save(home, bridge.pid, bridge)


@contextmanager
def announced(home: Home, bridge: BridgeRecord) -> Iterator[int]:
    """Announce the bridge, and give the reading end of the pipe through which it is called."""
    descriptor = _open_pipe(home, _pipe(home, bridge.pid))
    try:
        record(home, bridge)
        yield descriptor
    finally:
        os.close(descriptor)


def pipe_for_requests(home: Home, pid: int) -> tuple[str, int]:
    """Return the path and the reading end of a pipe, for a plugin that cannot write to standard input."""
    path = _FILES.path(home, pid, _REQUESTS)
    remove(path)  # a write to the pipe of a bridge that died may have left a plain file
    return path, _open_pipe(home, path)


def _open_pipe(home: Home, path: str) -> int:
    home.make(FOLDER)
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, so that it never ends
