"""Which calls an analysis covers, and what to bear in mind about them."""

import time
from typing import Any

from pitboard.ledger import links, queries
from pitboard.ledger.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.reports.agents import AgentSpend, by_agent
from pitboard.reports.threads import Thread
from pitboard.support.text import count
from pitboard.usage.spend import Spend

NOTHING = "No model calls in this period. `pitboard doctor` shows where it looks."


class Coverage:
    def __init__(self, workspace: Workspace) -> None:
        self.sessions: list[tuple[SessionRow, Spend]] = []
        self.totals = Spend()
        self.first: float | None = None
        self.last: float | None = None
        self.health = queries.health(workspace.ledger)
        self._first_sessions = links.first_sessions(workspace.ledger)

    def add(self, session: SessionRow, threads: list[Thread]) -> None:
        self.sessions.append((session, Spend.sum(thread.spend() for thread in threads)))
        self.totals.add(self.sessions[-1][1])
        ends = [thread.calls.at[index] for thread in threads for index in (thread.first, -1)]
        if dated := [at for at in (self.first, self.last, *ends) if at]:
            self.first, self.last = min(dated), max(dated)

    def dearest(self) -> list[tuple[SessionRow, Spend]]:
        return sorted(self.sessions, key=lambda pair: (-pair[1].cost.total, -pair[1].tokens))

    def dearest_agents(self) -> list[AgentSpend]:
        return by_agent((AgentSpend(row.id, row.name, spend) for row, spend in self.sessions), self._first_sessions)

    @property
    def period(self) -> str:
        return f"{moment(self.first)} to {moment(self.last)}" if self.first and self.last else "undated calls"

    def notes(self) -> list[str]:
        return caveats(self.totals) + self.health.notes()

    def as_json(self) -> dict[str, Any]:
        return {"first_call_at": self.first, "last_call_at": self.last, "notes": self.notes()}


def caveats(totals: Spend) -> list[str]:
    notes = []
    if totals.estimated_calls:
        notes.append(f"An unknown model has an earlier one's price (~) in {count(totals.estimated_calls, 'call')}.")
    if totals.unpriced_calls:
        left_out = count(totals.unpriced_calls, "unpriced call")
        notes.append(f"Costs leave out {left_out}: add the model under [prices] in config.toml.")
    if totals.uncounted_calls:
        calls = count(totals.uncounted_calls, "call")
        notes.append(f"The logs have no counts for {calls}, so tokens and costs are too low: see `pitboard doctor`.")
    if totals.unfinished_calls:
        notes.append(f"Output is a lower bound: {count(totals.unfinished_calls, 'call')} never got final usage.")
    return notes


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
