"""The plan's own windows, and how much of each a stretch of work took, from the official readings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from pitboard.ledger.read import plan_history, queries, rotations
from pitboard.ledger.read.queries import By, Scope
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.plans import Plans
from pitboard.reports.threads import AgentSpend, by_agent
from pitboard.support import text
from pitboard.usage.plan import READING_LAG, SAME_RESET, PlanAccount, accounts_by_root, by_reset, periods
from pitboard.usage.plan_change import weight_per_percent
from pitboard.usage.spend import Spend
from pitboard.usage.weight_fit import Loads, TimedLoad
from pitboard.usage.weights import PlanWeights

_WORK_SLICE = 300  # Working time is counted in slices of this many seconds that hold a call.
_FEWEST_HOURS = 0.25
_WINDOW_MINUTES = 300
_WINDOW_SECONDS = _WINDOW_MINUTES * 60
NO_READINGS = (
    "There are no plan readings in this period, so its windows are unknown. They come with a subscription: "
    "from the status line after `pitboard setup`, and from Codex's logs."
)

_Rise = tuple[Reading, Reading]


class PlanUse(NamedTuple):
    """What a stretch of work took from one meter."""

    provider: str
    account: str
    minutes: int
    points: float  # of the window, summed over its resets
    elsewhere: float  # further points that went while this machine made no call
    hours: float  # of work, while readings were coming in

    @property
    def name(self) -> str:
        return f"{PlanAccount(self.provider, self.account).label} {text.window(self.minutes)}"

    @property
    def per_hour(self) -> float | None:
        return self.points / self.hours if self.hours >= _FEWEST_HOURS else None

    def as_json(self) -> dict[str, Any]:
        names = {"agent": self.provider, "account": self.account, "window": text.window(self.minutes)}
        return names | {"percent": self.points, "percent_elsewhere": self.elsewhere, "percent_per_hour": self.per_hour}


def plan_use(workspace: Workspace, scope: Scope, plans: Plans) -> list[PlanUse]:
    """Return what the scope's calls took from each meter.

    A rise that calls outside the scope share in is split by weight. Accounts are never mixed.
    """
    ledger = workspace.ledger
    accounts = accounts_by_root(workspace.config)
    found = []
    for account, meters in _rises_in(workspace, scope).items():
        moments = [reading.at for rises in meters.values() for rise in rises for reading in rise]
        weights = plans.of_account(account)
        if not moments or not weights:
            continue
        watched = plan_history.scope_of_account(ledger, accounts, account, min(moments), max(moments) + 2 * READING_LAG)
        work = _Work(plan_history.call_loads(ledger, workspace.prices, watched), weights, scope)
        for minutes, rises in meters.items():
            points, elsewhere, hours = work.explain(rises)
            if points or (elsewhere and scope.sessions is None):
                found.append(PlanUse(account.provider, account.name, minutes, points, elsewhere, hours))
    return found


def _rises_in(workspace: Workspace, scope: Scope) -> dict[PlanAccount, dict[int, list[_Rise]]]:
    """Return the pairs of neighbouring readings that touch the period, by account and by the window's minutes."""
    since = scope.since or 0
    until = scope.until or float("inf")
    readings = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), since)
    rises: dict[PlanAccount, dict[int, list[_Rise]]] = defaultdict(dict)
    for (account, minutes), seen in sorted(readings.items()):
        if scope.provider in (None, account.provider):
            pairs = (pair for period in periods(seen) for pair in pairwise(period))
            rises[account][minutes] = [(start, end) for start, end in pairs if end.at >= since and start.at < until]
    return rises


class _Work:
    """One account's calls, as running sums of the weight of all of them and of those in the scope."""

    def __init__(self, calls: Iterable[tuple[str, TimedLoad]], weights: PlanWeights, scope: Scope) -> None:
        chosen = None if scope.sessions is None else set(scope.sessions)
        self.since = scope.since or 0
        self.until = scope.until or float("inf")
        self.times: list[float] = []
        self.sums = [0.0]
        self.own_sums = [0.0]
        self.own_seconds = [0.0]
        own_weight = own_seconds = last_slice = 0.0
        for session, load in calls:
            at, weight = load.at, weights.of(load)
            if (chosen is None or session in chosen) and self.since <= at < self.until:
                own_weight += weight
                if at // _WORK_SLICE != last_slice:
                    last_slice = at // _WORK_SLICE
                    own_seconds += _WORK_SLICE
            self.times.append(at)
            self.sums.append(self.sums[-1] + weight)
            self.own_sums.append(own_weight)
            self.own_seconds.append(own_seconds)

    def explain(self, rises: list[_Rise]) -> tuple[float, float, float]:
        """Return the points that the scope's calls took, the points that went with no call, and the hours of work."""
        points = elsewhere = hours = 0.0
        for start, end in rises:
            first = bisect_right(self.times, start.at + READING_LAG)
            last = bisect_right(self.times, end.at + READING_LAG)
            if self.sums[last] > self.sums[first]:
                hours += (self.own_seconds[last] - self.own_seconds[first]) / 3600
            else:
                # Calls that come faster than the lag were taken for the rise before.
                first = min(first, bisect_right(self.times, end.at - READING_LAG))
            weight = self.sums[last] - self.sums[first]
            if weight > 0:
                points += (end.percent - start.percent) * (self.own_sums[last] - self.own_sums[first]) / weight
            elif self.since <= end.at < self.until:
                elsewhere += end.percent - start.percent
        return points, elsewhere, hours


class WindowUser(NamedTuple):
    session: str
    name: str
    spend: Spend
    share: float  # of the window's cost on this machine


class UsedWindow(NamedTuple):
    account: PlanAccount
    starts_at: float
    resets_at: float
    peak: float  # percent
    limit_hit: bool
    users: list[WindowUser]  # the dearest first
    agents: list[WindowUser]  # the same, with the sessions of a chain as one
    weight_per_percent: float | None

    @property
    def spend(self) -> Spend:
        return Spend.sum(user.spend for user in self.users)

    def as_json(self) -> dict[str, Any]:
        return {
            "agent": self.account.provider,
            "account": self.account.name or "default",
            "starts_at": self.starts_at,
            "resets_at": self.resets_at,
            "peak_percent": self.peak,
            "limit_hit": self.limit_hit,
            "weight_per_percent": self.weight_per_percent,
            "sessions": [
                {"id": user.session, "name": user.name, "share": user.share, **user.spend.as_json()}
                for user in self.users
            ],
        }


def used_windows(workspace: Workspace, scope: Scope, plans: Plans) -> list[UsedWindow]:
    """Return the whole five-hour windows that touch the period, the oldest first."""
    ledger = workspace.ledger
    accounts = accounts_by_root(workspace.config)
    earliest = (scope.since or 0) - _WINDOW_SECONDS
    names = {row.id: row.name for row in queries.named_sessions(ledger, earliest)}
    first_sessions = rotations.first_sessions(ledger)
    refusals = defaultdict(list)
    for refusal in plan_history.refusals(ledger, accounts, earliest):
        refusals[refusal.account].append(refusal)
    loads: dict[PlanAccount, Loads] = {}
    found = []
    for account, start, reset, readings in _windows(workspace, scope):
        peak = max(each.percent for each in readings)
        if account not in loads:
            loads[account] = plans.loads(account, start)
        calls = plan_history.scope_of_account(ledger, accounts, account, start, reset)
        spent = queries.spend_by(ledger, workspace.prices, By.SESSION, calls, tools=True)
        whole = Spend.sum(spent.values())
        bought = None
        if whole.can_be_weighed and (weights := plans.of_account(account)):
            bought = weight_per_percent(periods(readings), loads[account], weights.read.value)
        sessions = [AgentSpend(key, names.get(key, key), spend) for key, spend in spent.items()]
        users = _ranked(sessions, whole)
        agents = _ranked(by_agent(sessions, first_sessions), whole)
        limit_hit = peak >= 100 or any(_is_of_window(refusal, start, reset) for refusal in refusals[account])
        if peak or users or limit_hit:
            found.append(UsedWindow(account, start, reset, peak, limit_hit, users, agents, bought))
    return sorted(found, key=lambda window: (window.starts_at, window.account))


def _is_of_window(refusal: plan_history.Refusal, start: float, reset: float) -> bool:
    if refusal.resets_at:
        return abs(refusal.resets_at - reset) <= SAME_RESET
    return refusal.window == "five_hour" and start <= refusal.at < reset


def _windows(workspace: Workspace, scope: Scope) -> Iterator[tuple[PlanAccount, float, float, list[Reading]]]:
    """Yield each window's account, start, reset and readings.

    A window starts five hours before its reset, and never before the last one's reset.
    """
    since = scope.since or 0
    every = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), since - _WINDOW_SECONDS)
    for (account, minutes), readings in every.items():
        if minutes != _WINDOW_MINUTES or scope.provider not in (None, account.provider):
            continue
        # A reset further off than the window is long comes from a wrong clock.
        credible = [each for each in readings if each.resets_at - each.at <= _WINDOW_SECONDS + SAME_RESET]
        last_reset = 0.0
        for group in by_reset(credible):
            start = max(last_reset, group[0].resets_at - _WINDOW_SECONDS)
            reset = group[-1].resets_at
            if reset > since and (scope.until is None or start < scope.until):
                yield account, start, reset, group
            last_reset = reset


def _ranked(spenders: list[AgentSpend], whole: Spend) -> list[WindowUser]:
    users = [WindowUser(each.session, each.name, each.spend, _share(each.spend, whole)) for each in spenders]
    return sorted(users, key=lambda user: -user.share)


def _share(part: Spend, whole: Spend) -> float:
    """Return the part's share of the cost, or of the tokens where nothing has a price."""
    if whole.cost.total:
        return part.cost.total / whole.cost.total
    return part.tokens / (whole.tokens or 1)
