"""Why history is not being kept, if it is not. The status line asks this on every run, so it only looks at files."""

import os
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pitboard.ledger.spool import SET_ASIDE
from pitboard.support.files import names_in
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

HURRY_AT = 100  # notes in the spool: the status line then starts an ingest early
_TOO_MANY = 500
_MOST_TOLD = 50


class Stoppage(NamedTuple):
    brief: str  # for the status line
    detail: str
    cure: str = ""


class FailedIngest(NamedTuple):
    """Of the one that hooks start, whose output nobody sees."""

    cause: str
    told: tuple[str, ...] = ()  # the latest sessions whose users have heard of it


_FAILURES = StateFiles("failures", FailedIngest)


def note_failure(home: Home, cause: str) -> None:
    with suppress(OSError):
        known = _FAILURES.load(home, "ingest")
        _FAILURES.save(home, "ingest", FailedIngest(cause, known.told if known else ()))


def note_success(home: Home) -> None:
    with suppress(OSError):
        _FAILURES.remove(home, "ingest")


def notes_waiting(home: Home) -> int:
    """Count the spool's notes, but no further than is needed to tell that they are too many."""
    try:
        with os.scandir(home.spool) as entries:
            return sum(1 for _ in islice(entries, _TOO_MANY))
    except OSError:
        return 0


def stoppages(home: Home) -> list[Stoppage]:
    found = []
    if failed := _FAILURES.load(home, "ingest"):
        cure = "Mend that, then run `pitboard ingest`."
        found.append(Stoppage("history has stopped", f"The last update of the ledger failed: {failed.cause}", cure))
    if notes_waiting(home) >= _TOO_MANY:
        detail = f"Over {_TOO_MANY} notes in the spool, {home.spool}, have not reached the ledger."
        found.append(Stoppage("the spool is growing", detail, "Run `pitboard ingest`, which says what stops it."))
    return found


def untold_to(home: Home, session: str) -> Stoppage | None:
    """Return the failure of the last ingest, the first time that this session asks."""
    failed = _FAILURES.load(home, "ingest")
    if not failed or session in failed.told:
        return None
    with suppress(OSError):
        _FAILURES.save(home, "ingest", failed._replace(told=(*failed.told, session)[-_MOST_TOLD:]))
    return stoppages(home)[0]


def unread_notes(home: Home) -> list[Stoppage]:
    if not (names := names_in(home.path(SET_ASIDE))):
        return []
    detail = f"Notes from hooks that were not understood are kept in {home.path(SET_ASIDE)}: {len(names)}."
    return [
        Stoppage("notes were set aside", detail, f"Upgrade Pitboard and move them to {home.spool}, or delete them.")
    ]
