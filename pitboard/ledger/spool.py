"""Notes that hooks and the status line leave for the ledger, because they must never wait for its one writer."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import orjson

from pitboard.parsers.events import Reading
from pitboard.support.files import names_in, write_atomically
from pitboard.support.home import Home

# A monitor of format 1 deletes a note with more fields than these, so such a note gets a name that it overlooks.
_FIELDS_OF_FORMAT_1 = {"readings": 4, "sessions": 13, "marks": 8, "rotations": 6}
SUFFIXES = (".json", ".json2")
SET_ASIDE = "unread-notes"  # the folder for notes that were not understood


def _without_trailing_blanks(row: Sequence[Any], least: int) -> list[Any]:
    values = list(row)
    while len(values) > least and values[-1] is None:
        values.pop()
    return values


def leave(home: Home, root: str, agent: str, **events: Iterable[Sequence[Any]]) -> None:
    """`events` may hold lists of readings, sessions and marks (see parsers/events.py), and of rotations."""
    widths = {kind: _FIELDS_OF_FORMAT_1.get(kind, 0) for kind in events}
    lists = {kind: [_without_trailing_blanks(row, widths[kind]) for row in rows] for kind, rows in events.items()}
    is_newer = any(len(row) > widths[kind] for kind, rows in lists.items() for row in rows)
    name = f"{time.time_ns()}-{os.getpid()}{SUFFIXES[is_newer]}"
    write_atomically(os.path.join(home.make("spool"), name), orjson.dumps({"root": root, "agent": agent} | lists))


def latest_readings(home: Home, notes: int = 40) -> list[tuple[str, str, Reading]]:
    """Those in the newest notes that the ledger has yet to take up, each with its provider and home folder."""
    found = []
    for name in [name for name in names_in(home.spool) if name.endswith(SUFFIXES)][-notes:]:
        with suppress(OSError, ValueError, LookupError, TypeError), open(os.path.join(home.spool, name), "rb") as file:
            note = orjson.loads(file.read())
            found += [(note["agent"], note["root"], Reading(*row[: len(Reading._fields)])) for row in note["readings"]]
    return found
