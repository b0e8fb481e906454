"""Counting a call once when a tool has it both in a log and in a database of calls, with no id in common.

A row of the database stands in as a call of its own until its reply turns up, which after a rewind is never. The two
are written moments apart, so they are paired by their thread, their time and whatever counts the log has.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from pitboard.ledger.database import Ledger
from pitboard.ledger.store import copies
from pitboard.ledger.store.merging import CALLS
from pitboard.parsers.events import STORED, TOTALS_THREAD, Call

_FURTHEST_SECONDS = 600
_LATE_ROW_SECONDS = 2  # a row is written before its reply, so one that comes after it is this much less likely
_ROUNDING_SECONDS = 1  # a row may have its time in whole seconds
_NEIGHBOURS = 3
_CALLS = f"SELECT {', '.join(Call._fields)} FROM calls WHERE"
_AMONG = "id IN (SELECT value FROM json_each(?))"


def settle(ledger: Ledger, session: str) -> None:
    """Merge each of the session's stand-ins whose reply is now known into that reply."""
    prefix = f"{STORED}{session}:"
    rows = [Call(*row) for row in ledger.execute(f"{_CALLS} id > ? AND id < ?", (prefix, prefix + "\U0010ffff"))]
    if rows:
        _match(ledger, session, rows)
        drop_covered_totals(ledger, session)


def _match(ledger: Ledger, session: str, rows: list[Call]) -> None:
    first, last = min(row.at for row in rows) - _FURTHEST_SECONDS, max(row.at for row in rows) + _FURTHEST_SECONDS
    nearby = ledger.execute(f"{_CALLS} session = ? AND counts AND at BETWEEN ? AND ?", (session, first, last))
    replies = [call for call in map(Call._make, nearby) if not call.id.startswith(STORED)]
    # A reply keeps its row's id, so that a database which is read again gives the same pairs.
    paired_before = {reply.request_id: reply.id for reply in replies if reply.request_id}
    pairs = {row.id: paired_before[row.id] for row in rows if row.id in paired_before}
    for row, reply in pairs.items():
        given_before = "id = :reply AND log = (SELECT log FROM calls WHERE id = :row)"
        copies.take_back(ledger, CALLS, given_before, {"reply": reply, "row": row})
    unpaired = [row for row in rows if row.id not in pairs]
    query = "SELECT at FROM marks WHERE session = ? AND kind = 'prompt' AND at BETWEEN ? AND ? ORDER BY at"
    prompts = [at for (at,) in ledger.execute(query, (session, first, last))]
    pairs.update(_pairs(unpaired, [reply for reply in replies if not reply.request_id], prompts))
    _merge(ledger, pairs)


def drop_covered_totals(ledger: Ledger, session: str) -> None:
    """Remove what a log stated for a whole run, where the database has that run's calls."""
    latest_request = """SELECT request_id FROM calls earlier WHERE session = :session AND counts AND at <= calls.at
                        ORDER BY at DESC LIMIT 1"""
    query = f"""SELECT id FROM calls WHERE session = :session AND thread = '{TOTALS_THREAD}' AND log != {copies.NO_LOG}
                AND ({latest_request}) GLOB '{STORED}*'"""
    remove(ledger, [key for (key,) in ledger.execute(query, {"session": session})])


def remove(ledger: Ledger, ids: list[str]) -> None:
    for table in ("calls", "calls_copies"):
        ledger.execute(f"DELETE FROM {table} WHERE {_AMONG}", (copies.listed(ids),))


def _pairs(rows: list[Call], replies: list[Call], prompts: list[float]) -> Iterator[tuple[str, str]]:
    """Pair them one to one, by their ids."""
    rows_by_thread, replies_by_thread = _by_thread(rows), _by_thread(replies)
    for thread, own_rows in rows_by_thread.items():
        own_replies = replies_by_thread[thread]
        while found := _closest_pairs(own_rows, own_replies, [] if thread else prompts):
            yield from found.items()
            taken = set(found.values())
            own_rows = [row for row in own_rows if row.id not in found]
            own_replies = [reply for reply in own_replies if reply.id not in taken]


def _by_thread(calls: list[Call]) -> dict[str, list[Call]]:
    grouped = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.at):
        grouped[call.thread].append(call)
    return grouped


def _closest_pairs(rows: list[Call], replies: list[Call], prompts: list[float]) -> dict[str, str]:
    """Leave out the rows from before a reply's prompt, which are those of a turn that was rewound."""
    times, candidates = [row.at for row in rows], []
    for reply in replies:
        place, turn = bisect_right(times, reply.at), bisect_right(prompts, reply.at)
        earliest = prompts[turn - 1] - _ROUNDING_SECONDS if turn else 0
        for row in rows[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]:
            distance = reply.at - row.at if row.at <= reply.at else row.at - reply.at + _LATE_ROW_SECONDS
            if distance <= _FURTHEST_SECONDS and row.at >= earliest and _agrees(row, reply):
                candidates.append((distance, row.id, reply.id))
    pairs: dict[str, str] = {}
    taken = set()
    for _, row_id, reply_id in sorted(candidates):
        if row_id not in pairs and reply_id not in taken:
            pairs[row_id] = reply_id
            taken.add(reply_id)
    return pairs


def _agrees(row: Call, reply: Call) -> bool:
    """Compare the counts that both have."""
    figures = (row.context, reply.context), (row.output, reply.output)
    return all(ours == theirs for ours, theirs in figures if ours and theirs)


def _merge(ledger: Ledger, pairs: dict[str, str]) -> None:
    if not pairs:
        return
    query = f"SELECT {', '.join(CALLS.columns)} FROM calls WHERE {_AMONG}"
    renamed = [(pairs[key], *rest) for key, *rest in ledger.execute(query, (copies.listed(pairs),))]
    remove(ledger, list(pairs))
    copies.add(ledger, CALLS, renamed)
