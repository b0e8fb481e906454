"""Calls added up by session, quarter of an hour and all that a price depends on.

A report on the whole history reads these, and not every call. They hold no dollars and no local time, so a new price
or time zone applies to them too. A session's sums count only while its revision is the one that they were made at.
"""

import time

from pitboard.ledger.database import Ledger, transaction
from pitboard.parsers.events import REPORTED
from pitboard.support.periods import SLICE_SECONDS
from pitboard.usage.prices import Prices

UNCOUNTED = f"(counts AND NOT context AND stop != '{REPORTED}')"  # `Call.is_uncounted`, for a row of calls
_TALLIES = "model, sum(counts), count(*), sum(stop = '' AND counts), sum(tool_count), sum(stated_usd)"
_TOKENS = "sum(input), sum(output), sum(cache_read), sum(cache_write), sum(write_1h)"
_EXTRAS = "fast, us_only, sum(searches)"
# After the key of a group. The part from `input` on is what `Price.cost` takes.
OF_CALLS = f"sum({UNCOUNTED}), {_TALLIES}, {_TOKENS}, max(context), {_EXTRAS}"
OF_SUMS = f"""sum(CASE WHEN context IS NULL THEN calls ELSE 0 END), model, sum(calls), sum(entries), sum(unfinished),
    sum(tool_count), sum(stated_usd), {_TOKENS}, ifnull(max(context), 0), {_EXTRAS}"""
# Uncounted calls have rows of their own in `sums`, whose context is NULL because it is unknown.
_AS_STORED = f"{_TALLIES}, {_TOKENS}, CASE WHEN NOT {UNCOUNTED} THEN max(context) END, {_EXTRAS}"
_LAYOUT = "b"  # is part of the stamp, so that sums which an older release made are made again
_SLICE = f"CAST(at / {SLICE_SECONDS} AS INTEGER) * {SLICE_SECONDS}"
_SETTLED_SECONDS = 600  # a session that is still at work would outdate its sums at once
_SESSIONS_A_COMMIT = 100


def priced_alike(prices: Prices) -> str:
    """What to group by, so that a group's sums cost what its calls do."""
    tier = " + ".join(f"(ifnull(context, 0) > {threshold})" for threshold in prices.thresholds)
    return f"model, ({tier}) * 8 + fast * 4 + us_only * 2 + (stated_usd > 0)"


def _stamp(prices: Prices) -> str:
    return f"revision || ' {_LAYOUT} {' '.join(map(str, prices.thresholds))}'"


def is_summed(prices: Prices) -> str:
    """A condition on a row of sessions."""
    return f"summed IS {_stamp(prices)}"


def update(ledger: Ledger, prices: Prices, backwards: bool = False) -> None:
    """Two processes share the work if one goes `backwards`."""
    outdated = f"""SELECT id, {_stamp(prices)} FROM sessions WHERE NOT {is_summed(prices)} AND last_at < ?
                   ORDER BY rowid {"DESC" if backwards else ""} LIMIT {_SESSIONS_A_COMMIT}"""
    query = f"""SELECT session, {_SLICE}, {_AS_STORED} FROM calls WHERE session = :id
                GROUP BY 2, {priced_alike(prices)}, {UNCOUNTED}
                UNION ALL SELECT session, {_SLICE}, model, 0, 0, 0, count(*), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
                FROM tools WHERE session = :id GROUP BY 2, model"""
    settled = time.time() - _SETTLED_SECONDS
    # A stamp is read before its calls, so sums that a writer overtakes are merely outdated.
    while sessions := ledger.execute(outdated, (settled,)).fetchall():
        rows = [row for session, _ in sessions for row in ledger.execute(query, {"id": session})]
        with transaction(ledger):
            ledger.executemany("DELETE FROM sums WHERE session = ?", [(session,) for session, _ in sessions])
            ledger.executemany(f"INSERT INTO sums VALUES ({', '.join('?' * 17)})", rows)
            ledger.executemany("UPDATE sessions SET summed = ? WHERE id = ?", [each[::-1] for each in sessions])
