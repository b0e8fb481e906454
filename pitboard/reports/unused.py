"""What a project loads on every call and never uses. Sizes come from the logs on disk, and uses from the ledger."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.analysis import start_token_costs, uses_in
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.loaded import Loaded
from pitboard.providers.registry import PROVIDERS
from pitboard.support.checkouts import project_folder
from pitboard.support.text import CHARACTERS_PER_TOKEN

DAYS = 30
FEWEST_CALLS = 20  # Fewer say nothing about what a project needs.
_LATEST_LOGS = 200  # of one project


class UnusedItem(NamedTuple):
    loaded: Loaded
    calls: int  # that carried it, in the 30 days
    cost: float  # in the 30 days
    cost_in_period: float  # of the report

    @property
    def tokens(self) -> int:
        return round(self.loaded.characters / CHARACTERS_PER_TOKEN)

    def as_json(self) -> dict[str, Any]:
        loaded = self.loaded
        figures = {"tokens": self.tokens, "calls": self.calls, "cost_usd_30_days": self.cost}
        return {"kind": loaded.kind, "name": loaded.name, **figures, "setting": loaded.setting}


class UnusedInProject(NamedTuple):
    project: str
    folder: str
    until: float  # the end of the 30 days: its latest activity
    items: list[UnusedItem]  # the dearest first

    @property
    def cost(self) -> float:
        return sum(item.cost for item in self.items)

    @property
    def cost_in_period(self) -> float:
        return sum(item.cost_in_period for item in self.items)

    @property
    def settings_file(self) -> str:
        return f"{self.folder.rstrip('/')}/{self.items[0].loaded.settings_file}"

    def as_json(self) -> dict[str, Any]:
        return {
            "project": self.project,
            "until": self.until,
            "cost_usd": self.cost_in_period,
            "cost_usd_30_days": self.cost,
            "settings_file": self.settings_file,
            "items": [item.as_json() for item in self.items],
        }


def setting_for(items: Iterable[UnusedItem]) -> dict[str, Any]:
    """Return one setting that switches all of these items off."""
    merged: dict[str, Any] = {}
    for item in items:
        merged = _merged(merged, item.loaded.setting)
    return merged


def setting_text(items: Iterable[UnusedItem]) -> str:
    return json.dumps(setting_for(items), ensure_ascii=False)


def _merged(first: Any, second: Any) -> Any:
    """Merge two settings. Objects are merged by key, lists are joined, and otherwise the second wins."""
    if isinstance(first, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) else second


def unused_by_project(workspace: Workspace, active: Iterable[SessionRow], period: Scope) -> list[UnusedInProject]:
    """Return what goes unused in the projects of these sessions, the dearest project first."""
    active_projects = {(row.provider, row.project) for row in active if _can_tell(row)}
    if not active_projects:
        return []
    projects = defaultdict(list)
    for row in queries.sessions(workspace.ledger):
        if (row.provider, row.project) in active_projects:
            projects[row.provider, row.project].append(row)
    found = filter(None, (unused_in(workspace, rows, period) for rows in projects.values()))
    return sorted(found, key=lambda each: -each.cost_in_period)


def _can_tell(row: SessionRow) -> bool:
    """Return whether the session's provider logs what it loads."""
    return row.provider in PROVIDERS and PROVIDERS[row.provider].can(Ability.AUDIT)


def unused_in(workspace: Workspace, sessions: Sequence[SessionRow], period: Scope) -> UnusedInProject | None:
    """Return what the latest of one project's sessions loaded, and none has used in the 30 days up to it."""
    logged = (row for row in sessions if row.path and row.cwd and row.start_context and _can_tell(row))
    rows = sorted(logged, key=lambda row: -(row.started or 0))[:_LATEST_LOGS]
    if not rows:
        return None
    latest = _loaded(rows[0])
    if not latest:
        return None
    until = max(row.last_at or 0 for row in rows)
    since = until - DAYS * 86_400
    uses = uses_in(workspace.ledger, Scope(since, sessions=tuple(row.id for row in sessions)))
    unused = {(each.kind, each.name): each for each in latest if each.characters and not each.is_among(uses)}
    if not unused:
        return None
    recent = [row for row in rows if (row.last_at or 0) >= since]
    items = _priced(workspace, unused.values(), recent, since, period)
    if not items:
        return None
    return UnusedInProject(rows[0].project, project_folder(rows[0].cwd or ""), until, items)


def _priced(
    workspace: Workspace, unused: Iterable[Loaded], recent: list[SessionRow], since: float, period: Scope
) -> list[UnusedItem]:
    """Return the items that enough calls of the recent sessions carried, with their costs, the dearest first."""
    sizes = {row.id: {(each.kind, each.name): each.characters for each in _loaded(row)} for row in recent}
    in_scope = tuple(session for session in sizes if period.sessions is None or session in period.sessions)
    month_scope = Scope(since, sessions=tuple(sizes))
    period_scope = Scope(max(since, period.since or 0), period.until, sessions=in_scope)
    in_month = list(start_token_costs(workspace.ledger, workspace.prices, month_scope))
    in_period = list(start_token_costs(workspace.ledger, workspace.prices, period_scope))
    items = []
    for loaded in unused:
        key = loaded.kind, loaded.name
        calls = sum(part.calls for session, part in in_month if key in sizes[session])
        if calls < FEWEST_CALLS:
            continue
        month_cost = sum(sizes[session].get(key, 0) * part.dollars_a_token for session, part in in_month)
        period_cost = sum(sizes[session].get(key, 0) * part.dollars_a_token for session, part in in_period)
        items.append(UnusedItem(loaded, calls, month_cost / CHARACTERS_PER_TOKEN, period_cost / CHARACTERS_PER_TOKEN))
    return sorted(items, key=lambda item: -item.cost)


def _loaded(row: SessionRow) -> list[Loaded]:
    return PROVIDERS[row.provider].loaded_at_start(row.path or "", row.root)
