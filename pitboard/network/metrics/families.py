"""Every metric that Pitboard exports. docs/metrics.md explains them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from pitboard import __version__
from pitboard.board.model import ENDED, AgentState, Board
from pitboard.board.snapshot import Snapshots
from pitboard.control import upkeep
from pitboard.ledger.lifecycle.opening import explained
from pitboard.ledger.read import queries, rotations
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.network.metrics.counters import Series, counters, label
from pitboard.providers.hooks import Reason
from pitboard.reports.rotation_savings import RotationSaving, saving_of
from pitboard.support.errors import PitboardError

_KINDS = ("input", "output", "cache_read", "cache_write")


class Point(NamedTuple):
    labels: dict[str, str]
    value: float
    began: float = 0  # when a counter was 0


class Family(NamedTuple):
    """A counter's name ends in _total."""

    name: str
    meaning: str
    points: list[Point]

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")


class MetricSource:
    """Reads the logs anew each time that it is asked, from any thread."""

    def __init__(self, workspace: Workspace, most_projects: int) -> None:
        self._workspace, self._most_projects = workspace, most_projects
        self._lock = threading.Lock()
        self._counted: tuple[object, list[Family]] = None, []
        self._savings: dict[object, RotationSaving | None] = {}

    def read(self) -> list[Family]:
        with self._lock, explained(self._workspace.home.ledger):
            with suppress(PitboardError):  # a bad edit leaves the last good config in force
                self._workspace = self._workspace.reconfigured()
            workspace = self._workspace.refresh()
            upkeep.try_to_run(workspace)
            ledger = workspace.ledger
            state = ledger, queries.outside_writes(ledger), ledger.total_changes, workspace.config
            if state != self._counted[0]:
                self._counted = state, [*_usage(counters(workspace, self._most_projects)), *self._rotations(workspace)]
            board = Snapshots(workspace).board()
            providers = {point.labels["provider"] for point in self._counted[1][0].points}
            build = Family("pitboard_build_info", "Pitboard's version.", [Point({"version": __version__}, 1)])
            return [*self._counted[1], *_plans(board), *_agents(board, providers), build]

    def _rotations(self, workspace: Workspace) -> Iterator[Family]:
        done, rows = (
            rotations.links_in(workspace.ledger, Scope()),
            {row.id: row for row in queries.sessions(workspace.ledger)},
        )
        counts, saved, known = Counter[tuple[str, str]](), defaultdict[str, float](float), self._savings
        self._savings = {}
        for link in done:
            counts[label(link.cause), "in_place" if link.in_place else "new_session"] += 1
            if row := rows.get(link.new):
                basis = link, row.revision, repr(workspace.config.prices)
                self._savings[basis] = known[basis] if basis in known else saving_of(workspace, link, row.provider)
                if saving := self._savings[basis]:
                    saved[row.provider] += saving.net
        points = [Point({"cause": cause, "method": method}, n, done[0].at) for (cause, method), n in counts.items()]
        yield Family("pitboard_rotations_total", "Finished rotations.", points)
        points = [Point({"provider": provider}, round(dollars, 8)) for provider, dollars in saved.items()]
        yield Family("pitboard_rotations_saved_usd", "An estimate of what they have saved, net of their cost.", points)


def _usage(every: Iterable[Series]) -> Iterator[Family]:
    def point(series: Series, value: float, **more: str) -> Point:
        names = {name: text for name, text in series.key._asdict().items() if text}
        return Point(names | more | {"generation": str(series.generation)}, value, series.began)

    tokens = [point(series, getattr(series, kind), kind=kind) for series in every for kind in _KINDS]
    yield Family("pitboard_tokens_total", "Tokens. Input is without cached tokens.", tokens)
    yield Family("pitboard_calls_total", "Model responses.", [point(series, series.calls) for series in every])
    costs = [point(series, series.dollars) for series in every if series.dollars or not series.unpriced_calls]
    yield Family("pitboard_cost_usd_total", "Dollars at API prices.", costs)
    unpriced = [point(series, series.unpriced_calls) for series in every if series.unpriced_calls]
    yield Family("pitboard_unpriced_calls_total", "Calls that the cost leaves out, for want of a price.", unpriced)


def _owner(provider: str, account: str) -> dict[str, str]:
    return {"provider": provider, "account": label(account or "default")}


def _plans(board: Board) -> Iterator[Family]:
    gauges: dict[tuple[str, str], list[Point]] = {}
    for meter in board.meters:
        hours_left = (meter.resets_at - board.now) / 3600
        forecast = None if meter.per_hour is None else (meter.percent + meter.per_hour * hours_left) / 100
        for name, value, meaning in (
            ("used_ratio", meter.percent / 100, "The part of the plan's window that is used."),
            ("estimated", meter.estimated, "1 if calls since the last official reading were added to it."),
            ("used_elsewhere_ratio", meter.elsewhere / 100, "The part that no call on this machine explains."),
            ("forecast_ratio", forecast, "The part that would be used by the reset, at the present pace."),
            ("reset_timestamp_seconds", meter.resets_at, "When the window resets."),
            ("full_timestamp_seconds", meter.full_at, "When the window will be full, if that is before its reset."),
        ):
            if value is not None:
                labels = _owner(meter.provider, meter.account) | {"window": meter.window}
                gauges.setdefault((f"pitboard_plan_{name}", meaning), []).append(Point(labels, float(value)))
    yield from (Family(*names, points) for names, points in gauges.items())
    stopped = {(limit.provider, limit.account) for limit in board.limits if not limit.model}
    owners = sorted(stopped | {(meter.provider, meter.account) for meter in board.meters})
    points = [Point(_owner(*owner), int(owner in stopped)) for owner in owners]
    yield Family("pitboard_plan_limit_reached", "1 while the plan refuses calls.", points)


def _agents(board: Board, providers: set[str]) -> Iterator[Family]:
    live = [agent for agent in board.agents if agent.state != ENDED]
    names = sorted(providers | {agent.provider for agent in live})
    by_provider = {name: [agent for agent in live if agent.provider == name] for name in names}
    states = [
        Point({"provider": name, "state": state.name.lower()}, sum(agent.state == state for agent in own))
        for name, own in by_provider.items()
        for state in AgentState
        if state != ENDED
    ]
    yield Family("pitboard_agents", "Running agents.", states)
    held = [Point({"provider": name}, sum(bool(agent.held) for agent in own)) for name, own in by_provider.items()]
    yield Family("pitboard_agents_held", "Agents that Pitboard makes wait before their next call.", held)
    waiting, longest = [], []
    for name, reason in product(names, Reason):
        own = [agent for agent in board.current if agent.provider == name]
        waits = [board.now - wants.since for agent in own if (wants := agent.attention) and wants.reason is reason]
        labels = {"provider": name, "reason": reason.value}
        waiting.append(Point(labels, len(waits)))
        longest += [Point(labels, round(max(0, *waits)))] if waits else []
    yield Family("pitboard_agents_waiting", "Agents that wait for the user.", waiting)
    yield Family("pitboard_longest_wait_seconds", "How long the first of them has waited.", longest)
