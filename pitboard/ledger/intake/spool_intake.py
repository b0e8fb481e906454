"""Taking the spool's notes into the ledger."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from pitboard.ledger import ingest_health
from pitboard.ledger.database import Ledger, all_or_nothing, transaction
from pitboard.ledger.happenings import Happening
from pitboard.ledger.spool import SET_ASIDE, SUFFIXES
from pitboard.ledger.store import writing
from pitboard.ledger.store.writing import confirmed_readings
from pitboard.parsers.base import MALFORMED, load
from pitboard.parsers.events import Call, Events, OtherReading, Reading, Session, TimelineEvent
from pitboard.support import background
from pitboard.support.files import names_in, remove
from pitboard.support.home import Home


def take_up_spool(ledger: Ledger, home: Home) -> bool:
    """Store the spool's notes, and tell whether there were any. A note is deleted only once its rows are committed."""
    paths = (os.path.join(home.spool, name) for name in names_in(home.spool) if name.endswith(SUFFIXES))
    found = False
    while group := list(islice(paths, 500)):
        with transaction(ledger):
            for path in group:
                _take_up(ledger, home, path)
        for path in group:
            remove(path)
        found = True
    ingest_health.note_success(home)  # every round of reading ends here
    return found


def read_spool(ledger: Ledger, home: Home) -> None:
    """Add the notes to a ledger that is not kept, and leave them where they are."""
    for name in names_in(home.spool):
        with suppress(OSError, sqlite3.Error, *MALFORMED), open(os.path.join(home.spool, name), "rb") as file:
            _store(ledger, file.read())


def _take_up(ledger: Ledger, home: Home, path: str) -> None:
    try:
        with open(path, "rb") as file, all_or_nothing(ledger):
            _store(ledger, file.read())
    except FileNotFoundError:
        pass  # another process has taken it
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError, *MALFORMED) as error:
        kept = os.path.join(home.make(SET_ASIDE), os.path.basename(path))
        with suppress(FileNotFoundError):
            os.replace(path, kept)
        background.log(home, f"a note in the spool was not understood, and is kept as {kept}: {error!r}")


def _known_fields(row: Sequence[Any], fields: Sequence[str]) -> dict[str, Any]:
    """Name a row's values.

    A later Pitboard only adds fields at the end of a row, and an earlier one leaves them out.
    """
    return dict(zip(fields, row, strict=False))


def _store(ledger: Ledger, data: bytes) -> None:
    note, events = load(data), Events()
    events.readings = [Reading(**_known_fields(row, Reading._fields)) for row in note.get("readings", ())]
    events.other_readings = [OtherReading(*row) for row in note.get("other_readings", ())]
    events.sessions = [Session(**_known_fields(row, Session._fields)) for row in note.get("sessions", ())]
    events.timeline = [TimelineEvent(**_known_fields(row, TimelineEvent._fields)) for row in note.get("marks", ())]
    for row in note.get("calls", ()):
        events.add_call(Call(**_known_fields(row, Call._fields)))
    if len(events.sessions) == 1:
        events.readings = [confirmed_readings(ledger, events.sessions[0].id, reading) for reading in events.readings]
    writing.write(ledger, writing.as_rows(events, note["agent"], note["root"]))
    for row in note.get("happenings", ()):
        happening = Happening(**_known_fields(row, Happening._fields))
        ledger.execute(
            "INSERT OR REPLACE INTO happenings VALUES (?, ?, ?, ?, ?, ?)", happening._replace(at=float(happening.at))
        )
    for row in note.get("rotations", ()):
        link = _known_fields(
            row, [name for (name,) in ledger.execute("SELECT name FROM pragma_table_info('rotations')")]
        )
        if len(link) < 3:
            raise ValueError("a rotation without its sessions and its time")
        values = ", ".join(f":{column}" for column in link)
        ledger.execute(f"INSERT OR REPLACE INTO rotations ({', '.join(link)}) VALUES ({values})", link)
