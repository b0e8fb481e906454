"""Usage by period, session, model, project, branch, plan window or tag."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import queries
from pitboard.ledger.read.analysis import spend_by_branch
from pitboard.ledger.read.queries import By, Health, Scope
from pitboard.ledger.store.reconcile_totals import unseen_tokens
from pitboard.ledger.workspace import Workspace
from pitboard.reports.plan import NO_READINGS, UsedWindow, used_windows
from pitboard.reports.threads import moment
from pitboard.support.config import THIS_HOST
from pitboard.support.errors import PitboardError
from pitboard.support.periods import SLICE_SECONDS, period_of
from pitboard.usage.spend import Spend

PERIODS = ("day", "week", "month")
GROUPINGS = (*PERIODS, "session", "model", "project", "agent", "account", "branch", "window", "host")
UNDATED = "undated"
TAG = "tag:"  # followed by the name of a resource attribute


class Row(NamedTuple):
    key: str
    label: str
    spend: Spend
    project: str = ""  # of a branch, whose name other projects may use too
    window: UsedWindow | None = None

    def as_json(self) -> dict[str, Any]:
        more = self.window.as_json() if self.window else {"project": self.project} if self.project else {}
        return {"key": self.key, "label": self.label, **self.spend.as_json(), **more}


class History(NamedTuple):
    by: str
    rows: list[Row]
    totals: Spend
    first: float | None
    last: float | None
    health: Health
    unseen_tokens: int  # known only from SDK totals, so their calls are not counted
    stale_hosts: Mapping[str, str] | None = None  # each with why; None unless other hosts were asked

    def problems(self) -> list[str]:
        stale = (self.stale_hosts or {}).items()
        return self.health.notes() + [f"{host} counts only as far as it was last read: {why}" for host, why in stale]

    def notes(self) -> list[str]:
        return [NO_READINGS] if self.by == "window" and not self.rows else []

    def as_json(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "totals": self.totals.as_json(),
            "rows": [row.as_json() for row in self.rows],
            "notes": self.notes(),
            "first_call_at": self.first,
            "last_call_at": self.last,
            "unseen_tokens": self.unseen_tokens,
            "skipped_lines": self.health.skipped_lines,
            "stale_hosts": dict(self.stale_hosts or {}),
            "unreadable_files": [path for path, _ in self.health.unreadable],
        }


def history(workspace: Workspace, by: str, scope: Scope) -> History:
    ledger = workspace.ledger
    if by == "window":
        windows = used_windows(workspace, scope)
        rows = [Row(moment(each.starts_at), each.account.label, each.spend, window=each) for each in windows]
    else:
        rows = _by_branch(workspace, scope) if by == "branch" else _grouped(workspace, by, scope)
    if by not in (*PERIODS, "window"):
        rows.sort(key=lambda row: (-row.spend.cost.total, -row.spend.tokens))
    totals, unseen = Spend.sum(row.spend for row in rows), unseen_tokens(ledger, scope)
    return History(by, rows, totals, *queries.first_and_last(ledger, scope), queries.health(ledger), unseen)


def _by_branch(workspace: Workspace, scope: Scope) -> list[Row]:
    projects = {row.id: row.project for row in queries.sessions(workspace.ledger)}
    grouped: dict[tuple[str, str], Spend] = defaultdict(Spend)
    for session, branch, spend in spend_by_branch(workspace.ledger, workspace.prices, scope):
        grouped[projects.get(session, "unknown"), branch or "no branch"].add(spend)
    return [
        Row(branch, f"{project} · {branch}", spend, project) for (project, branch), spend in sorted(grouped.items())
    ]


def _grouped(workspace: Workspace, by: str, scope: Scope) -> list[Row]:
    ledger = workspace.ledger
    column, regroup, labels = _grouping(workspace, by)
    grouped: dict[str, Spend] = defaultdict(Spend)
    for key, spend in queries.spend_by(ledger, workspace.prices, column, scope, tools=True).items():
        grouped[regroup(key)].add(spend)
    return [Row(key, labels.get(key, key), spend) for key, spend in sorted(grouped.items())]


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
    if by == "host":
        return By.NOTHING, lambda _: THIS_HOST, {}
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
