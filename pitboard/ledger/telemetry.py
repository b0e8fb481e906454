"""Telemetry knows a call by its request, and a transcript by its message. This finds where the two are one call.

Until its line turns up, which for a side call is never, a call from telemetry stands in under an id of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import REQUEST, Call

_REQUEST_ID = Call._fields.index("request_id")
_STANDS_IN = f"id GLOB '{REQUEST}*'"


def take_matches(ledger: Ledger, written: Sequence[Sequence[Any]], sessions: Iterable[str]) -> list[Sequence[Any]]:
    """Remove the stand-ins whose calls are now known, and give their rows back under those calls' ids."""
    if not ledger.execute(f"SELECT 1 FROM calls WHERE {_STANDS_IN} LIMIT 1").fetchone():
        return []
    # Made on first need: it would slow the first scan of everyone who has no telemetry.
    ledger.execute("CREATE INDEX IF NOT EXISTS calls_by_request ON calls (request_id)")
    matches = dict(_by_request(ledger, {row[_REQUEST_ID] for row in written} - {""}))
    for session in sessions:
        matches = dict(_by_usage(ledger, session)) | matches
    rows: list[Sequence[Any]] = []
    for stand_in, call in matches.items():
        rows.append((call, *ledger.execute("SELECT * FROM calls WHERE id = ?", (stand_in,)).fetchone()[1:]))
        ledger.execute("DELETE FROM calls WHERE id = ?", (stand_in,))
    return rows


def _by_request(ledger: Ledger, requests: Iterable[str]) -> Iterator[tuple[str, str]]:
    query = """SELECT stand_in.id, call.id FROM calls stand_in JOIN calls call USING (request_id)
               WHERE stand_in.id = ? AND call.id != stand_in.id ORDER BY call.rank, call.id LIMIT 1"""
    for request in requests:
        yield from ledger.execute(query, (REQUEST + request,))


def _by_usage(ledger: Ledger, session: str) -> Iterator[tuple[str, str]]:
    """Some gateways send no request id. Within a session, a call's three input figures tell it from the others."""
    rows = ledger.execute(
        f"""SELECT id, {_STANDS_IN}, request_id, input, cache_read, cache_write FROM calls
            WHERE session = ? AND counts ORDER BY at""",
        (session,),
    ).fetchall()
    calls = {row[3:]: row[0] for row in rows if not row[1]}
    without_request = {row[3:]: row[0] for row in rows if not row[1] and not row[2]}
    for row in rows:
        if row[1] and (call := (without_request if row[2] else calls).get(row[3:])):
            yield row[0], call
