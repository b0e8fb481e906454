"""Notes that hooks and the status line leave for the ledger, because they must never wait for its one writer."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import orjson

from pitboard.parsers.events import Reading
from pitboard.providers.hooks import AgentProcess
from pitboard.support.files import names_in, write_atomically
from pitboard.support.home import Home
from pitboard.support.text import CHARACTERS_PER_TOKEN

SUFFIXES = (".json", ".json2")  # format 2 gave some notes the second, and they may still be on disk
SET_ASIDE = "unread-notes"  # the folder for notes that were not understood


def leave(home: Home, root: str, agent: str, **events: Iterable[Sequence[Any]]) -> None:
    """Leave a note for the ledger to take up.

    `events` may hold lists of readings, sessions and marks (see parsers/events.py), of rotations and of happenings.
    """
    lists = {kind: [list(row) for row in rows] for kind, rows in events.items()}
    name = f"{time.time_ns()}-{os.getpid()}.json"
    write_atomically(os.path.join(home.make("spool"), name), orjson.dumps({"root": root, "agent": agent} | lists))


def latest_readings(home: Home, notes: int = 40) -> list[tuple[str, str, Reading]]:
    """Return the readings in the newest notes that the ledger has yet to take up, each with its provider and home
    folder.
    """
    found = []
    for name in [name for name in names_in(home.spool) if name.endswith(SUFFIXES)][-notes:]:
        with suppress(OSError, ValueError, LookupError, TypeError), open(os.path.join(home.spool, name), "rb") as file:
            note = orjson.loads(file.read())
            found += [(note["agent"], note["root"], Reading(*row[: len(Reading._fields)])) for row in note["readings"]]
    return found


def tokens_in(characters: float) -> int:
    return round(characters / CHARACTERS_PER_TOKEN)


def leave_guard_event(home: Home, process: AgentProcess, words: str, kept_out: int = 0, call: str = "") -> None:
    """Leave a note that a guard acted. For a tool's `call`, it counts once however often the event is handled.

    `kept_out` is in characters. A row is a `TimelineEvent`, whose module a hook can do without.
    """
    key = f"{process.session}-{call}-{kept_out}" if call else os.urandom(8).hex()
    mark = (f"guard-{key}", process.session, "", time.time(), 0, "guard", words, tokens_in(kept_out))
    with suppress(OSError):  # the act matters more than the record of it
        leave(home, process.root, process.provider, marks=[mark])
