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
    """Also of one that has died, or that could not serve its plugin."""
    return _FILES.load(home, pid)


def call(home: Home, pid: int) -> None:
    """Have an idle agent's plugin ask for orders."""
    _write(home, pid, b".")


def record(home: Home, bridge: BridgeRecord) -> None:
    for pid in map(int, filter(str.isdecimal, _FILES.keys(home))):
        if not pid_exists(pid) and not _write(home, pid, b""):
            _FILES.remove(home, pid)
            remove(_pipe(home, pid))
    _FILES.save(home, bridge.pid, bridge)


@contextmanager
def announced(home: Home, bridge: BridgeRecord) -> Iterator[int]:
    """Gives the pipe's reading end."""
    home.make(FOLDER)
    with suppress(FileExistsError):
        os.mkfifo(_pipe(home, bridge.pid), 0o600)
    descriptor = os.open(_pipe(home, bridge.pid), os.O_RDWR | os.O_NONBLOCK)  # as a writer too, so that it never ends
    try:
        record(home, bridge)
        yield descriptor
    finally:
        os.close(descriptor)
