"""Usage by period, session, model, project or tag."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.queries import By, Health, Scope
from pitboard.ledger.reconcile_totals import unseen_tokens
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.support.errors import PitboardError
from pitboard.support.periods import SLICE_SECONDS, period_of
from pitboard.usage.spend import Spend

PERIODS = ("day", "week", "month")
GROUPINGS = (*PERIODS, "session", "model", "project", "agent", "account")
UNDATED = "undated"
TAG = "tag:"  # followed by the name of a resource attribute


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
    unseen_tokens: int  # known only from SDK totals, so their calls are not counted

    def as_json(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "totals": self.totals.as_json(),
            "rows": [{"key": row.key, "label": row.label, **row.spend.as_json()} for row in self.rows],
            "first_call_at": self.first,
            "last_call_at": self.last,
            "unseen_tokens": self.unseen_tokens,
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
    totals, unseen = Spend.sum(grouped.values()), unseen_tokens(ledger, scope)
    return History(by, rows, totals, *queries.first_and_last(ledger, scope), queries.health(ledger), unseen)


def _tag_values(workspace: Workspace, name: str) -> dict[str, str]:
    ledger = workspace.ledger
    if values := queries.tag_values(ledger, name):
        return values
    names = ", ".join(queries.tag_names(ledger, most=30))
    cure = f"Received so far: {names}." if names else "Tags come with telemetry: run `pitboard setup --otel`."
    raise PitboardError(f"No session has the resource attribute {name!r}. {cure}")


def _grouping(workspace: Workspace, by: str) -> tuple[By, Callable[[Any], str], dict[str, str]]:
    """What the ledger groups by, how those groups merge into rows, and labels for rows whose keys are not words."""
    if by in PERIODS:
        return By.TIME_SLICE, lambda n: period_of(n * SLICE_SECONDS, by) if n else UNDATED, {}
    if by == "model":
        return By.MODEL, lambda model: model or "unknown", {}
    if by.startswith(TAG):
        values = _tag_values(workspace, by.removeprefix(TAG))
        return By.SESSION, lambda session: values.get(session) or "untagged", {}
    sessions = queries.named_sessions(workspace.ledger)
    if by == "session":
        return By.SESSION, str, {row.id: row.name for row in sessions}
    accounts = accounts_by_root(workspace.config)
    keys = {
        row.id: {"project": row.project, "agent": row.provider, "account": accounts.get(row.root, "default")}[by]
        for row in sessions
    }
    return By.SESSION, lambda session: keys.get(session, "unknown"), {}
