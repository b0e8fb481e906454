"""Spend by git branch."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import By, Scope, spend_by
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

_NAMED = "thread = '' AND branch != ''"


def spend_by_branch(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[tuple[str, str, Spend]]:
    """Session, branch and spend. Subagents and side calls count for the branch that the main thread was on."""
    where, parameters = Scope(provider=scope.provider, sessions=scope.sessions).where()
    query = f"SELECT session, min(branch), max(branch) FROM calls WHERE {where} AND {_NAMED} GROUP BY session"
    named = {session: (least, most) for session, least, most in ledger.execute(query, parameters)}
    latest = dict(ledger.execute("SELECT id, branch FROM sessions WHERE branch NOT NULL"))
    for session, spend in spend_by(ledger, prices, By.SESSION, scope, tools=True).items():
        least, most = named.get(session, (latest.get(session, ""),) * 2)
        if least == most:
            yield session, least, spend
            continue
        for branch, since, until in _stays(ledger, session):
            since, until = max(since, scope.since or 0), min(until, scope.until or until)
            for part in spend_by(ledger, prices, By.NOTHING, Scope(since, until, None, (session,)), True).values():
                yield session, branch, part


def _stays(ledger: Ledger, session: str) -> Iterator[tuple[str, float, float]]:
    calls = ledger.execute(f"SELECT branch, at FROM calls WHERE session = ? AND {_NAMED} ORDER BY at", (session,))
    branches, times = zip(*(next(run) for _, run in groupby(calls, itemgetter(0))), strict=True)
    return zip(branches, (0, *times[1:]), (*times[1:], float("inf")), strict=True)
