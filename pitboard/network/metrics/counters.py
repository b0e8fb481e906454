"""The ledger's totals as a bounded set of series, none of which ever falls.

Prometheus takes a fall for a restart from zero, and would count the whole history again as new use. So when a total
is corrected downwards, its series ends, and one with the next `generation` takes over.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import By, Scope
from pitboard.ledger.workspace import Workspace
from pitboard.support.masking import mask
from pitboard.support.state_files import StateFiles
from pitboard.support.text import one_line
from pitboard.usage.plan import accounts_by_root
from pitboard.usage.spend import Spend

OTHER = "(other)"
MOST_MODELS = 20
_IN_USE_SECONDS = 7 * 86_400
_ROUNDING = 1e-6  # Dollars that are added up in another order differ by less than this.
_LOCK_SECONDS = 120
_LONGEST_LABEL = 60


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
        return self.calls, self.unpriced_calls, self.input, self.output, self.cache_read, self.cache_write, self.dollars


class Exported(NamedTuple):
    """What the last export said."""

    generation: int = 0
    projects: tuple[str, ...] = ()  # those with a series of their own
    models: tuple[str, ...] = ()
    series: tuple[Series, ...] = ()


_EXPORTS = StateFiles("metrics", Exported)


def label(name: str) -> str:
    """Return a name as a label's value. Of a path or a cloud's resource name, only the last part is kept."""
    last_part = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return one_line(mask(last_part), _LONGEST_LABEL) or "unknown"


def counters(workspace: Workspace, most_projects: int) -> tuple[Series, ...]:
    """Return the series to export, and remember them for next time. With `most_projects` 0, none has a project."""
    if workspace.detached:
        return _next_export(workspace, Exported(), most_projects).series
    home = workspace.home
    name = f"projects-{most_projects}"
    # The ledger is read under the lock, or the slower of two exporters would take its older figures for a fall.
    with _EXPORTS.lock(home, _LOCK_SECONDS), queries.one_view(workspace.ledger):
        before = _EXPORTS.load(home, name) or Exported()
        after = _next_export(workspace, before, most_projects)
        if after != before:
            _EXPORTS.save(home, name, after)
    return after.series


def _next_export(workspace: Workspace, before: Exported, most_projects: int) -> Exported:
    """Work out the export that follows `before`. A series that would fall moves on to the next generation."""
    now = workspace.clock()
    totals = _totals(workspace, since=None)
    recent = _totals(workspace, since=now - _IN_USE_SECONDS)
    projects = _choose_names(before.projects, _by_cost(recent, "project"), _by_cost(totals, "project"), most_projects)
    models = _choose_names(before.models, _by_cost(recent, "model"), _by_cost(totals, "model"), MOST_MODELS)
    grouped = _fold_others(totals, projects, models, other_project=OTHER if most_projects else "")
    # A name that has lost its place brings its past use into "other", and that is no new use either.
    has_lost_name = bool(set(before.projects) - set(projects) or set(before.models) - set(models))
    known = {series.key: series for series in before.series}
    first_call, _ = queries.first_and_last(workspace.ledger, Scope())
    began = min(first_call or now, now)
    is_corrected = bool(known.keys() - grouped.keys())
    current = []
    for key, spend in sorted(grouped.items()):
        series = _series(key, spend, before.generation, began)
        if old := known.get(key):
            if _has_fallen(old, series) or (has_lost_name and OTHER in key):
                series = series._replace(generation=before.generation + 1)
                is_corrected = True
            else:
                dollars = max(series.dollars, old.dollars)
                series = series._replace(generation=old.generation, began=old.began, dollars=dollars)
        current.append(series)
    generation = before.generation + 1 if is_corrected else before.generation
    return Exported(generation, projects, models, tuple(current))


def _series(key: SeriesKey, spend: Spend, generation: int, began: float) -> Series:
    return Series(
        key=key,
        generation=generation,
        began=began,
        calls=spend.model_calls,
        unpriced_calls=spend.unpriced_calls,
        input=spend.input,
        output=spend.output,
        cache_read=spend.cache_read,
        cache_write=spend.cache_write,
        dollars=round(spend.cost.total, 8),
    )


def _has_fallen(old: Series, new: Series) -> bool:
    return any(now < before - _ROUNDING for now, before in zip(new.counts, old.counts, strict=True))


def _totals(workspace: Workspace, since: float | None) -> dict[SeriesKey, Spend]:
    """Add up the calls since a time, or all of them, with every project and model apart."""
    ledger = workspace.ledger
    accounts = accounts_by_root(workspace.config)
    rows = {row.id: row for row in queries.sessions(ledger, since)}
    every_session = rows if since else queries.sessions_with_calls(ledger, Scope())
    by_owner = defaultdict(list)
    for session in every_session:
        if row := rows.get(session):
            by_owner[row.provider, accounts.get(row.root, "default"), row.project].append(session)
        else:
            by_owner["", "default", ""].append(session)
    totals: dict[SeriesKey, Spend] = defaultdict(Spend)
    for (provider, account, project), sessions in by_owner.items():
        scope = Scope(since, sessions=tuple(sessions))
        for model, spend in queries.spend_by(ledger, workspace.prices, By.MODEL, scope).items():
            key = SeriesKey(label(provider), label(account), label(project), label(model or ""))
            totals[key].add(spend)
    return totals


def _by_cost(totals: dict[SeriesKey, Spend], field: str) -> list[str]:
    """Return the names that one field of the keys holds, the most costly first."""
    dollars: dict[str, float] = defaultdict(float)
    for key, spend in totals.items():
        dollars[getattr(key, field)] += spend.cost.total
    return sorted(dollars, key=lambda name: (-dollars[name], name))


def _choose_names(chosen_before: Collection[str], in_use: list[str], every: list[str], most: int) -> tuple[str, ...]:
    """Choose the names that get a series of their own.

    A name keeps its place until it has gone out of use and another needs it.
    """
    kept = [name for name in every if name in chosen_before]
    kept_and_in_use = [name for name in kept if name in in_use]
    ranked = list(dict.fromkeys([*kept_and_in_use, *in_use, *kept, *every]))
    return tuple(sorted(ranked[:most]))


def _fold_others(
    totals: dict[SeriesKey, Spend], projects: Collection[str], models: Collection[str], other_project: str
) -> dict[SeriesKey, Spend]:
    """Add together the totals of the projects and models that have no series of their own."""
    grouped: dict[SeriesKey, Spend] = defaultdict(Spend)
    for key, spend in totals.items():
        if key.project not in projects:
            key = key._replace(project=other_project)
        if key.model not in models:
            key = key._replace(model=OTHER)
        grouped[key].add(spend)
    return grouped
