"""Every metric that Pitboard exports. docs/metrics.md explains them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from pitboard import __version__
from pitboard.board.model import ENDED, AgentState, AgentView, Board
from pitboard.board.snapshot import Snapshots
from pitboard.control import upkeep
from pitboard.ledger.lifecycle.opening import explained
from pitboard.ledger.read import queries, rotations
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.read.rotations import Link
from pitboard.ledger.workspace import Workspace
from pitboard.network.metrics.counters import Series, counters, label
from pitboard.providers.hooks import Reason
from pitboard.reports.rotation_savings import RotationSaving, saving_of
from pitboard.support.errors import PitboardError

_TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


class Point(NamedTuple):
    labels: dict[str, str]
    value: float
    began: float = 0  # when a counter was 0


class Family(NamedTuple):
    """One metric with all its points. A counter's name ends in _total."""

    name: str
    meaning: str
    points: list[Point]

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")


class MetricSource:
    """Reads the logs anew each time that it is asked, from any thread."""

    def __init__(self, workspace: Workspace, most_projects: int) -> None:
        self._workspace = workspace
        self._most_projects = most_projects
        self._lock = threading.Lock()
        # The series and the rotations are worked out again only when the ledger or the config has changed.
        self._ledger_state: object = None
        self._series: tuple[Series, ...] = ()
        self._from_ledger: list[Family] = []
        self._savings: dict[object, RotationSaving | None] = {}

    def read(self) -> list[Family]:
        with self._lock, explained(self._workspace.home.ledger):
            with suppress(PitboardError):  # A bad edit leaves the last good config in force.
                self._workspace = self._workspace.reconfigured()
            workspace = self._workspace.refresh()
            upkeep.try_to_run(workspace)
            ledger = workspace.ledger
            state = ledger, queries.outside_writes(ledger), ledger.total_changes, workspace.config
            if state != self._ledger_state:
                self._series = counters(workspace, self._most_projects)
                self._from_ledger = [*_usage(self._series), *self._rotations(workspace)]
                self._ledger_state = state
            board = Snapshots(workspace).board()
            live = [agent for agent in board.agents if agent.state != ENDED]
            providers = sorted({series.key.provider for series in self._series} | {agent.provider for agent in live})
            return [
                *self._from_ledger,
                *_plans(board),
                _limits_reached(board),
                *_agents(live, providers),
                *_waits(board, providers),
                Family("pitboard_build_info", "Pitboard's version.", [Point({"version": __version__}, 1)]),
            ]

    def _rotations(self, workspace: Workspace) -> Iterator[Family]:
        links = rotations.links_in(workspace.ledger, Scope())
        counts = Counter((label(link.cause), "in_place" if link.in_place else "new_session") for link in links)
        points = [
            Point({"cause": cause, "method": method}, count, began=links[0].at)
            for (cause, method), count in counts.items()
        ]
        yield Family("pitboard_rotations_total", "Finished rotations.", points)
        saved = self._saved_by_provider(workspace, links)
        points = [Point({"provider": provider}, round(dollars, 8)) for provider, dollars in saved.items()]
        yield Family("pitboard_rotations_saved_usd", "An estimate of what they have saved, net of their cost.", points)

    def _saved_by_provider(self, workspace: Workspace, links: Iterable[Link]) -> dict[str, float]:
        """Add up what rotations have saved. A saving is worked out again only if its session or a price has changed."""
        rows = {row.id: row for row in queries.sessions(workspace.ledger)}
        known = self._savings
        self._savings = {}
        saved: dict[str, float] = defaultdict(float)
        for link in links:
            row = rows.get(link.new)
            if not row:
                continue
            basis = link, row.revision, rotations.is_undone(workspace.ledger, link), repr(workspace.config.prices)
            saving = known[basis] if basis in known else saving_of(workspace, link, row.provider)
            self._savings[basis] = saving
            if saving:
                saved[row.provider] += saving.net
        return saved


def _usage(every: Sequence[Series]) -> Iterator[Family]:
    def point(series: Series, value: float, **more: str) -> Point:
        names = {name: text for name, text in series.key._asdict().items() if text}
        return Point(names | more | {"generation": str(series.generation)}, value, series.began)

    tokens = [point(series, getattr(series, kind), kind=kind) for series in every for kind in _TOKEN_KINDS]
    yield Family("pitboard_tokens_total", "Tokens. Input is without cached tokens.", tokens)
    yield Family("pitboard_calls_total", "Model responses.", [point(series, series.calls) for series in every])
    costs = [point(series, series.dollars) for series in every if series.dollars or not series.unpriced_calls]
    yield Family("pitboard_cost_usd_total", "Dollars at API prices.", costs)
    unpriced = [point(series, series.unpriced_calls) for series in every if series.unpriced_calls]
    yield Family("pitboard_unpriced_calls_total", "Calls that the cost leaves out, for want of a price.", unpriced)


def _account_labels(provider: str, account: str) -> dict[str, str]:
    return {"provider": provider, "account": label(account or "default")}


def _plans(board: Board) -> Iterator[Family]:
    gauges: dict[tuple[str, str], list[Point]] = defaultdict(list)
    for meter in board.meters:
        labels = _account_labels(meter.provider, meter.account) | {"window": meter.window}
        forecast = None
        if meter.per_hour is not None:
            hours_left = (meter.resets_at - board.now) / 3600
            forecast = (meter.percent + meter.per_hour * hours_left) / 100
        for name, value, meaning in (
            ("used_ratio", meter.percent / 100, "The part of the plan's window that is used."),
            ("estimated", meter.estimated, "1 if calls since the last official reading were added to it."),
            ("used_elsewhere_ratio", meter.elsewhere / 100, "The part that no call on this machine explains."),
            ("forecast_ratio", forecast, "The part that would be used by the reset, at the present pace."),
            ("reset_timestamp_seconds", meter.resets_at, "When the window resets."),
            ("full_timestamp_seconds", meter.full_at, "When the window will be full, if that is before its reset."),
        ):
            if value is not None:
                gauges[name, meaning].append(Point(labels, float(value)))
    for (name, meaning), points in gauges.items():
        yield Family(f"pitboard_plan_{name}", meaning, points)


def _limits_reached(board: Board) -> Family:
    stopped = {(limit.provider, limit.account) for limit in board.limits if not limit.model}
    metered = {(meter.provider, meter.account) for meter in board.meters}
    points = [Point(_account_labels(*account), int(account in stopped)) for account in sorted(stopped | metered)]
    return Family("pitboard_plan_limit_reached", "1 while the plan refuses calls.", points)


def _agents(live: list[AgentView], providers: list[str]) -> Iterator[Family]:
    in_state = Counter((agent.provider, agent.state) for agent in live)
    points = [
        Point({"provider": provider, "state": state.name.lower()}, in_state[provider, state])
        for provider, state in product(providers, AgentState)
        if state != ENDED
    ]
    yield Family("pitboard_agents", "Running agents.", points)
    held = Counter(agent.provider for agent in live if agent.held)
    points = [Point({"provider": provider}, held[provider]) for provider in providers]
    yield Family("pitboard_agents_held", "Agents that Pitboard makes wait before their next call.", points)


def _waits(board: Board, providers: list[str]) -> Iterator[Family]:
    seconds_waited = defaultdict(list)
    for agent in board.current:
        if agent.attention:
            seconds_waited[agent.provider, agent.attention.reason].append(board.now - agent.attention.since)
    waiting = []
    longest = []
    for provider, reason in product(providers, Reason):
        waits = seconds_waited[provider, reason]
        labels = {"provider": provider, "reason": reason.value}
        waiting.append(Point(labels, len(waits)))
        if waits:
            longest.append(Point(labels, round(max(0, *waits))))
    yield Family("pitboard_agents_waiting", "Agents that wait for the user.", waiting)
    yield Family("pitboard_longest_wait_seconds", "How long the first of them has waited.", longest)
