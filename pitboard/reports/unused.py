"""What a project loads on every call and never uses. Sizes come from the logs on disk, and uses from the ledger."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.analysis import carrying, uses_in
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.loaded import Loaded
from pitboard.providers.registry import PROVIDERS
from pitboard.support.text import CHARACTERS_PER_TOKEN

DAYS = 30
FEWEST_CALLS = 20  # fewer say nothing about what a project needs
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


def setting_for(items: Iterable[UnusedItem]) -> str:
    """As JSON, for all of them at once."""
    merged: dict[str, Any] = {}
    for item in items:
        merged = _merged(merged, item.loaded.setting)
    return json.dumps(merged, ensure_ascii=False)


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) else second


def unused_by_project(workspace: Workspace, active: Iterable[SessionRow], period: Scope) -> list[UnusedInProject]:
    """For the projects of these sessions, the dearest first."""
    wanted = {(row.provider, row.project) for row in active if _can_tell(row)}
    projects = defaultdict(list)
    for row in queries.sessions(workspace.ledger) if wanted else ():
        if (row.provider, row.project) in wanted:
            projects[row.provider, row.project].append(row)
    found = filter(None, (unused_in(workspace, rows, period) for rows in projects.values()))
    return sorted(found, key=lambda each: -each.cost_in_period)


def _can_tell(row: SessionRow) -> bool:
    return row.provider in PROVIDERS and PROVIDERS[row.provider].can(Ability.AUDIT)


def unused_in(workspace: Workspace, sessions: Sequence[SessionRow], period: Scope) -> UnusedInProject | None:
    """What the latest of one project's sessions loaded, and none has used since 30 days before it."""
    logged = (row for row in sessions if row.path and row.cwd and row.start_context and _can_tell(row))
    rows = sorted(logged, key=lambda row: -(row.started or 0))[:_LATEST_LOGS]
    if not rows or not (latest := _loaded(rows[0])):
        return None
    until = max(row.last_at or 0 for row in rows)
    since = until - DAYS * 86_400
    uses = uses_in(workspace.ledger, Scope(since, sessions=tuple(row.id for row in sessions)))
    unused = {(each.kind, each.name): each for each in latest if each.characters and not each.is_among(uses)}
    recent = {row.id: row for row in rows if (row.last_at or 0) >= since} if unused else {}
    sizes = {key: {(each.kind, each.name): each.characters for each in _loaded(row)} for key, row in recent.items()}
    asked = tuple(key for key in recent if period.sessions is None or key in period.sessions)
    month, own = (
        list(carrying(workspace.ledger, workspace.prices, scope))
        for scope in (
            Scope(since, sessions=tuple(recent)),
            Scope(max(since, period.since or 0), period.until, None, asked),
        )
    )
    items = []
    for key, loaded in unused.items():
        calls = sum(part.calls for session, part in month if key in sizes[session])
        costs = (
            sum(sizes[session].get(key, 0) * part.dollars_a_token for session, part in each) for each in (month, own)
        )
        if calls >= FEWEST_CALLS:
            items.append(UnusedItem(loaded, calls, *(cost / CHARACTERS_PER_TOKEN for cost in costs)))
    items.sort(key=lambda item: -item.cost)
    return UnusedInProject(rows[0].project, rows[0].cwd or "", until, items) if items else None


def _loaded(row: SessionRow) -> list[Loaded]:
    return PROVIDERS[row.provider].loaded_at_start(row.path or "", row.root)
