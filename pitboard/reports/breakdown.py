"""Usage by period, session, model, project, branch, plan window or tag."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.analysis import spend_by_branch
from pitboard.ledger.read.queries import By, Health, Scope
from pitboard.ledger.store.reconcile_totals import unseen_tokens
from pitboard.ledger.workspace import Workspace
from pitboard.reports.plan import NO_READINGS, UsedWindow, used_windows
from pitboard.reports.plans import Plans
from pitboard.reports.threads import moment
from pitboard.support.config import THIS_HOST
from pitboard.support.errors import PitboardError
from pitboard.support.periods import period_of
from pitboard.usage.plan import accounts_by_root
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
        found = {"key": self.key, "label": self.label, **self.spend.as_json()}
        if self.window:
            found |= self.window.as_json()
        elif self.project:
            found["project"] = self.project
        return found


class Breakdown(NamedTuple):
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


def breakdown(workspace: Workspace, by: str, scope: Scope) -> Breakdown:
    """Return the scope's usage in rows. `by` is one of `GROUPINGS`, or a tag."""
    ledger = workspace.ledger
    if by == "window":
        windows = used_windows(workspace, scope, Plans(workspace))
        rows = [Row(moment(each.starts_at), each.account.label, each.spend, window=each) for each in windows]
    elif by == "branch":
        rows = _by_branch(workspace, scope)
    else:
        rows = _grouped(workspace, by, scope)
    if by not in (*PERIODS, "window"):
        rows.sort(key=lambda row: (-row.spend.cost.total, -row.spend.tokens))
    first, last = queries.first_and_last(ledger, scope)
    totals = Spend.sum(row.spend for row in rows)
    health = queries.health(ledger)
    return Breakdown(by, rows, totals, first, last, health, unseen_tokens=unseen_tokens(ledger, scope))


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
    column, row_key, labels = _grouping(workspace, by)
    grouped: dict[str, Spend] = defaultdict(Spend)
    for key, spend in queries.spend_by(ledger, workspace.prices, column, scope, tools=True).items():
        grouped[row_key(key)].add(spend)
    return [Row(key, labels.get(key, key), spend) for key, spend in sorted(grouped.items())]


def _tag_values(workspace: Workspace, name: str) -> dict[str, str]:
    """Return each session's value of this resource attribute. Raise an error if no session has it."""
    ledger = workspace.ledger
    if values := queries.tag_values(ledger, name):
        return values
    names = ", ".join(queries.tag_names(ledger, most=30))
    cure = f"Received so far: {names}." if names else "Tags come with telemetry: run `pitboard setup --otel`."
    raise PitboardError(f"No session has the resource attribute {name!r}.", cure)


class _Grouping(NamedTuple):
    column: By  # what the ledger groups by
    row_key: Callable[[Any], str]  # gives the row that one of the ledger's groups belongs to
    labels: Mapping[str, str] = {}  # for rows whose keys are not words


def _grouping(workspace: Workspace, by: str) -> _Grouping:
    if by in PERIODS:
        return _Grouping(By.LOCAL_DAY, lambda day: period_of(date.fromisoformat(day), by) if day else UNDATED)
    if by == "host":
        return _Grouping(By.NOTHING, lambda _: THIS_HOST)
    if by == "model":
        return _Grouping(By.MODEL, lambda model: model or "unknown")
    if by.startswith(TAG):
        values = _tag_values(workspace, by.removeprefix(TAG))
        return _Grouping(By.SESSION, lambda session: values.get(session) or "untagged")
    sessions = queries.named_sessions(workspace.ledger)
    if by == "session":
        return _Grouping(By.SESSION, str, labels={row.id: row.name for row in sessions})
    if by == "project":
        keys = {row.id: row.project for row in sessions}
    elif by == "agent":
        keys = {row.id: row.provider for row in sessions}
    else:
        accounts = accounts_by_root(workspace.config)
        keys = {row.id: accounts.get(row.root, "default") for row in sessions}
    return _Grouping(By.SESSION, lambda session: keys.get(session, "unknown"))
