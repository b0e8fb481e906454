"""Reading what came before and after a rotation, whether it was made in place or in a new session."""

from typing import NamedTuple

from pitboard.ledger import activity
from pitboard.ledger.database import Ledger
from pitboard.ledger.links import Link
from pitboard.parsers.events import HANDOFF_THREAD, Call

_COLUMNS = ", ".join(Call._fields)


class RotationEffects(NamedTuple):
    last_before: Call | None
    after: list[Call]  # of the main thread, up to the next rotation or compaction
    read_again: dict[str, int]  # by call: characters of files that it read, and that the old conversation had held
    writing: list[Call]  # the handoff, where that was done in a fork and reported


def effects_of(ledger: Ledger, link: Link) -> RotationEffects:
    before, began = _last_call_before(ledger, link), link.at if link.old == link.new else 0
    (following,) = ledger.execute(
        "SELECT min(at) FROM rotations WHERE old = ? AND at > ?", (link.new, link.at)
    ).fetchone()
    first = ledger.execute(
        "SELECT epoch FROM calls WHERE session = ? AND thread = '' AND counts AND at > ? ORDER BY at LIMIT 1",
        (link.new, began),
    ).fetchone()
    if not first or not before:
        return RotationEffects(before, [], {}, [])
    until = following or float("inf")
    after = [call for call in activity.main_calls(ledger, link.new, began, until) if call.epoch == first[0]]
    rows = ledger.execute(
        """SELECT min(at), call, result_size FROM all_tools
           WHERE session = :new AND thread = '' AND at > :began AND at < :until AND kind = 'read' AND NOT failed
           AND result_size AND target != '' AND target IN (
               SELECT target FROM all_tools WHERE session = :old AND thread = '' AND at <= :ended
               AND kind IN ('read', 'edit')
           ) GROUP BY target""",
        {"new": link.new, "old": link.old, "began": began, "until": until, "ended": link.at},
    )
    read_again = dict.fromkeys((call.id for call in after), 0)
    for _, call, size in rows:
        if call in read_again:
            read_again[call] += size
    query = f"SELECT {_COLUMNS} FROM calls WHERE session = ? AND thread = ? AND at BETWEEN ? AND ?"
    span = before.at, after[0].at if after else link.at
    writing = [Call(*row) for row in ledger.execute(query, (link.old, HANDOFF_THREAD, *span))]
    return RotationEffects(before, [call for call in after if call.context], read_again, writing)


def _last_call_before(ledger: Ledger, link: Link) -> Call | None:
    query = f"""SELECT {_COLUMNS} FROM calls WHERE session = ? AND thread = '' AND counts AND context AND at <= ?
                ORDER BY at DESC, rowid DESC LIMIT 1"""
    row = ledger.execute(query, (link.old, link.at)).fetchone()
    return Call(*row) if row else None
