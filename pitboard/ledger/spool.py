"""Notes that hooks and the status line leave for the ledger, because they must never wait for its one writer."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from pitboard.support.files import write_atomically
from pitboard.support.home import Home


def leave(home: Home, root: str, agent: str, **events: Iterable[Sequence[Any]]) -> None:
    """`events` may hold lists of readings, sessions and marks (see parsers/events.py), and of rotations."""
    note = {"root": root, "agent": agent} | {kind: [tuple(row) for row in rows] for kind, rows in events.items()}
    name = f"{time.time_ns()}-{os.getpid()}.json"
    write_atomically(os.path.join(home.make("spool"), name), orjson.dumps(note))
