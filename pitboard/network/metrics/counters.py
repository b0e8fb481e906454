"""The ledger's totals as a bounded set of series, none of which ever falls.

Prometheus takes a fall for a restart from zero, and would count the whole history again as new use. So when a total
is corrected downwards, its series ends, and one with the next `generation` takes over.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import By, Scope
from pitboard.ledger.workspace import Workspace
from pitboard.support.masking import mask
from pitboard.support.state_files import StateFiles
from pitboard.support.text import one_line
from pitboard.usage.spend import Spend

OTHER = "(other)"
MOST_MODELS = 20
_IN_USE_SECONDS = 7 * 86_400
_ROUNDING = 1e-6  # of dollars that were added up in another order
_PATIENCE = 120


class SeriesKey(NamedTuple):
    provider: str
    account: str
    project: str  # "" where projects are left out
    model: str


class Series(NamedTuple):
    key: SeriesKey
    generation: int
    began: float
    calls: int
    unpriced_calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    dollars: float

    @property
    def counts(self) -> tuple[float, ...]:
        return self[3:]


class Exported(NamedTuple):
    """What the last export said."""

    generation: int = 0
    projects: tuple[str, ...] = ()  # those with a series of their own
    models: tuple[str, ...] = ()
    series: tuple[Series, ...] = ()


_EXPORTS = StateFiles("metrics", Exported)


def label(name: str) -> str:
    """Only the last part of a path, or of a cloud's resource name."""
    return one_line(mask(name.replace("\\", "/").rstrip("/").rpartition("/")[2]), 60) or "unknown"


def counters(workspace: Workspace, most_projects: int) -> tuple[Series, ...]:
    """With 0 for `most_projects`, series have no project."""
    if workspace.detached:
        return _next(workspace, Exported(), most_projects).series
    home, name = workspace.home, f"projects-{most_projects}"
    # The ledger is read under the lock, or the slower of two exporters would take its older figures for a fall.
    with _EXPORTS.lock(home, _PATIENCE), queries.one_view(workspace.ledger):
        before = _EXPORTS.load(home, name) or Exported()
        if (after := _next(workspace, before, most_projects)) != before:
            _EXPORTS.save(home, name, after)
    return after.series


def _next(workspace: Workspace, before: Exported, most_projects: int) -> Exported:
    now = workspace.clock()
    totals, recent = _totals(workspace, None), _totals(workspace, now - _IN_USE_SECONDS)
    projects = _named(before.projects, _dearest(recent, "project"), _dearest(totals, "project"), most_projects)
    models = _named(before.models, _dearest(recent, "model"), _dearest(totals, "model"), MOST_MODELS)
    grouped: dict[SeriesKey, Spend] = defaultdict(Spend)
    for key, spend in totals.items():
        project = key.project if key.project in projects else OTHER if most_projects else ""
        grouped[key._replace(project=project, model=key.model if key.model in models else OTHER)].add(spend)
    # A name that has lost its place brings its history into "other", and that is no new use either.
    folded = not {*before.projects} <= {*projects} or not {*before.models} <= {*models}
    known = {series.key: series for series in before.series}
    first_call = queries.first_and_last(workspace.ledger, Scope())[0] or now
    current, corrected = [], bool(known.keys() - grouped.keys())
    for key, spend in sorted(grouped.items()):
        tokens = spend.input, spend.output, spend.cache_read, spend.cache_write
        counts = spend.model_calls, spend.unpriced_calls, *tokens, round(spend.cost.total, 8)
        series = Series(key, before.generation, min(first_call, now), *counts)
        if old := known.get(key):
            fell = any(new < was - _ROUNDING for new, was in zip(counts, old.counts, strict=True))
            if fell or (folded and OTHER in key):
                series, corrected = series._replace(generation=before.generation + 1), True
            else:
                dollars = max(series.dollars, old.dollars)
                series = series._replace(generation=old.generation, began=old.began, dollars=dollars)
        current.append(series)
    return Exported(before.generation + corrected, projects, models, tuple(current))


def _totals(workspace: Workspace, since: float | None) -> dict[SeriesKey, Spend]:
    ledger, accounts = workspace.ledger, accounts_by_root(workspace.config)
    rows = {row.id: row for row in queries.sessions(ledger, since)}
    owners = defaultdict(list)
    for session in rows if since else queries.sessions_with_calls(ledger, Scope()):
        row = rows.get(session)
        owner = (row.provider, accounts.get(row.root, "default"), row.project) if row else ("", "default", "")
        owners[owner].append(session)
    totals: dict[SeriesKey, Spend] = defaultdict(Spend)
    for owner, sessions in owners.items():
        scope = Scope(since, sessions=tuple(sessions))
        for model, spend in queries.spend_by(ledger, workspace.prices, By.MODEL, scope).items():
            totals[SeriesKey(*map(label, (*owner, model or "")))].add(spend)
    return totals


def _dearest(totals: dict[SeriesKey, Spend], field: str) -> list[str]:
    dollars: dict[str, float] = defaultdict(float)
    for key, spend in totals.items():
        dollars[getattr(key, field)] += spend.cost.total
    return sorted(dollars, key=lambda name: (-dollars[name], name))


def _named(named: Iterable[str], in_use: list[str], every: list[str], most: int) -> tuple[str, ...]:
    """A name keeps its place until it has gone out of use and another needs it."""
    kept = [name for name in every if name in named]
    return tuple(sorted([*dict.fromkeys([*(name for name in kept if name in in_use), *in_use, *kept, *every])][:most]))
