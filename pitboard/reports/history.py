"""Usage by period, session, model or project."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.queries import Health, Scope
from pitboard.ledger.sources import accounts_by_root
from pitboard.periods import SLICE_SECONDS, period_of
from pitboard.usage.spend import Spend
from pitboard.workspace import Workspace

PERIODS = ("day", "week", "month")
GROUPINGS = (*PERIODS, "session", "model", "project", "agent", "account")


class Row(NamedTuple):
    key: str
    label: str
    spend: Spend


class History(NamedTuple):
    by: str
    rows: list[Row]
    totals: Spend
    first: float | None
    last: float | None
    health: Health

    def as_json(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "totals": self.totals.as_json(),
            "rows": [{"key": row.key, "label": row.label, **row.spend.as_json()} for row in self.rows],
            "first_call_at": self.first,
            "last_call_at": self.last,
            "skipped_lines": self.health.skipped_lines,
            "unreadable_files": [path for path, _ in self.health.unreadable],
        }


def history(workspace: Workspace, by: str, scope: Scope) -> History:
    ledger = workspace.ledger
    column, regroup, labels = _grouping(workspace, by)
    grouped: dict[str, Spend] = defaultdict(Spend)
    for key, spend in queries.spend_by(ledger, workspace.prices, column, scope, tools=True).items():
        grouped[regroup(key)].add(spend)
    rows = [Row(key, labels.get(key, key), spend) for key, spend in sorted(grouped.items())]
    if by not in PERIODS:
        rows.sort(key=lambda row: (-row.spend.cost.total, -row.spend.tokens))
    where, parameters = scope.where()
    covered = ledger.execute(f"SELECT min(nullif(at, 0)), max(at) FROM calls WHERE {where}", parameters).fetchone()
    return History(by, rows, Spend.sum(grouped.values()), covered[0], covered[1], queries.health(ledger))


def _grouping(workspace: Workspace, by: str) -> tuple[str, Callable[[Any], str], dict[str, str]]:
    """What SQL groups by, how those groups merge into rows, and labels for rows whose keys are not words."""
    if by in PERIODS:
        return (
            f"CAST(at / {SLICE_SECONDS} AS INTEGER)",
            lambda n: period_of(n * SLICE_SECONDS, by) if n else "undated",
            {},
        )
    if by == "model":
        return "model", lambda model: model or "unknown", {}
    sessions = queries.sessions(workspace.ledger)
    if by == "session":
        return "session", str, {row.id: row.name for row in sessions}
    accounts = accounts_by_root(workspace.config)
    keys = {
        row.id: {"project": row.project, "agent": row.agent, "account": accounts.get(row.root, "default")}[by]
        for row in sessions
    }
    return "session", lambda session: keys.get(session, "unknown"), {}
