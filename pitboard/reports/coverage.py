"""Which calls an analysis covers, and what to bear in mind about them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.queries import Health, Scope, SessionRow
from pitboard.text import count
from pitboard.usage.spend import Spend
from pitboard.workspace import Workspace

NOTHING = "No model calls in this period. `pitboard doctor` shows where it looks."


class Coverage(NamedTuple):
    sessions: list[tuple[SessionRow, Spend]]  # dearest first
    totals: Spend
    first: float | None
    last: float | None
    health: Health

    @property
    def period(self) -> str:
        return f"{moment(self.first)} to {moment(self.last)}" if self.first and self.last else "undated calls"

    def notes(self) -> list[str]:
        totals, notes = self.totals, []
        if totals.estimated_calls:
            notes.append(f"An unknown model is priced as its family in {count(totals.estimated_calls, 'call')}.")
        if totals.unpriced_calls:
            left_out = count(totals.unpriced_calls, "unpriced call")
            notes.append(f"Costs leave out {left_out}: add the model under [prices] in config.toml.")
        if totals.unfinished_calls:
            notes.append(f"Output is a lower bound: {count(totals.unfinished_calls, 'call')} never got final usage.")
        return notes + self.health.notes()

    def as_json(self) -> dict[str, Any]:
        return {"first_call_at": self.first, "last_call_at": self.last, "notes": self.notes()}


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def coverage(workspace: Workspace, scope: Scope) -> Coverage:
    ledger, (where, parameters) = workspace.ledger, scope.where()
    spent = queries.spend_by(ledger, workspace.prices, "session", scope, tools=True)
    sessions = [(row, spent[row.id]) for row in queries.sessions(ledger) if row.id in spent]
    sessions = [(row, spend) for row, spend in sessions if spend.model_calls or spend.tokens]
    sessions.sort(key=lambda pair: (-pair[1].cost.total, -pair[1].tokens, pair[0].id))
    first, last = ledger.execute(f"SELECT min(nullif(at, 0)), max(at) FROM calls WHERE {where}", parameters).fetchone()
    return Coverage(sessions, Spend.sum(spent.values()), first, last, queries.health(ledger))


@contextmanager
def steady(workspace: Workspace) -> Iterator[None]:
    """One view of the ledger for many queries, so that figures add up while agents keep working."""
    if workspace.detached or workspace.ledger.in_transaction:  # a detached ledger's connection is shared by threads
        yield
        return
    workspace.ledger.execute("BEGIN")
    try:
        yield
    finally:
        workspace.ledger.rollback()
