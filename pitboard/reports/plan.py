"""The plan's own windows, and how much of each a stretch of work took, from the official readings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import plan_history, queries, rotations
from pitboard.ledger.read.plan_history import CallCost
from pitboard.ledger.read.queries import By, Scope
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.agents import AgentSpend, by_agent
from pitboard.support import text
from pitboard.usage.plan import READING_LAG, SAME_RESET, PlanAccount, by_reset, periods
from pitboard.usage.spend import Spend

_SPELL = 300  # working time is counted in slices this long that hold a call
_FEWEST_HOURS = 0.25
MINUTES = 300
NO_READINGS = (
    "There are no plan readings in this period, so its windows are unknown. They come with a subscription: "
    "from the status line after `pitboard setup`, and from Codex's logs."
)


class PlanUse(NamedTuple):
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


def plan_use(workspace: Workspace, scope: Scope) -> list[PlanUse]:
    """A rise that calls outside the scope share in is split by cost. Accounts are never mixed."""
    ledger, accounts = workspace.ledger, accounts_by_root(workspace.config)
    since, until, found = scope.since or 0, scope.until or float("inf"), []
    rises: dict[PlanAccount, dict[int, list[tuple[Reading, Reading]]]] = defaultdict(dict)
    for (account, minutes), seen in sorted(plan_history.readings(ledger, accounts, since).items()):
        if scope.provider in (None, account.provider):
            pairs = (pair for period in periods(seen) for pair in pairwise(period))
            rises[account][minutes] = [(a, b) for a, b in pairs if b.at >= since and a.at < until]
    for account, windows in rises.items():
        if moments := [reading.at for pairs in windows.values() for pair in pairs for reading in pair]:
            watched = plan_history.scope_of_account(
                ledger, accounts, account, min(moments), max(moments) + 2 * READING_LAG
            )
            work = _Work(plan_history.call_costs(ledger, workspace.prices, watched), scope)
            for minutes, rising in windows.items():
                points, elsewhere, hours = work.explain(rising, since, until)
                if points or (elsewhere and scope.sessions is None):
                    found.append(PlanUse(account.provider, account.name, minutes, points, elsewhere, hours))
    return found


class _Work:
    """One account's calls, as running sums of all of them and of those in the scope."""

    def __init__(self, calls: Iterable[CallCost], scope: Scope) -> None:
        chosen = None if scope.sessions is None else set(scope.sessions)
        since, until, previous = scope.since or 0, scope.until or float("inf"), 0.0
        self.times: list[float] = []
        costs, own_costs, seconds = [0.0], [0.0], [0.0]
        for at, session, cost in calls:
            own = (chosen is None or session in chosen) and since <= at < until
            self.times.append(at)
            costs.append(cost)
            own_costs.append(cost * own)
            seconds.append(_SPELL if own and at // _SPELL != previous // _SPELL else 0)
            previous = at if own else previous
        self.sums = [list(accumulate(values)) for values in (costs, own_costs, seconds)]

    def explain(self, rises: list[tuple[Reading, Reading]], since: float, until: float) -> tuple[float, float, float]:
        points = elsewhere = hours = 0.0
        for start, end in rises:
            first, last = (bisect_right(self.times, reading.at + READING_LAG) for reading in (start, end))
            cost, own_cost, seconds = (running[last] - running[first] for running in self.sums)
            hours += seconds / 3600 if cost > 0 else 0
            if cost <= 0:  # calls that come faster than the lag were taken for the rise before
                first = min(first, bisect_right(self.times, end.at - READING_LAG))
                cost, own_cost, _ = (running[last] - running[first] for running in self.sums)
            if cost > 0:
                points += (end.percent - start.percent) * own_cost / cost
            elif since <= end.at < until:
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
            "sessions": [
                {"id": user.session, "name": user.name, "share": user.share, **user.spend.as_json()}
                for user in self.users
            ],
        }


def used_windows(workspace: Workspace, scope: Scope) -> list[UsedWindow]:
    """Whole windows that touch the period, the oldest first."""
    ledger, accounts, since = workspace.ledger, accounts_by_root(workspace.config), scope.since or 0
    names = {row.id: row.name for row in queries.named_sessions(ledger, since - MINUTES * 60)}
    refused = defaultdict(list)
    for refusal in plan_history.refusals(ledger, accounts, since - MINUTES * 60):
        refused[refusal.account].append(refusal)
    found, first_sessions = [], rotations.first_sessions(ledger)
    for account, start, reset, peak in _windows(workspace, scope):
        calls = plan_history.scope_of_account(ledger, accounts, account, start, reset)
        spent = queries.spend_by(ledger, workspace.prices, By.SESSION, calls, tools=True)
        whole = Spend.sum(spent.values())
        sessions = [AgentSpend(key, names.get(key, key), spend) for key, spend in spent.items()]
        users, agents = (_ranked(each, whole) for each in (sessions, by_agent(sessions, first_sessions)))
        hit = peak >= 100 or any(
            abs(each.resets_at - reset) <= SAME_RESET
            if each.resets_at
            else each.window == "five_hour" and start <= each.at < reset
            for each in refused[account]
        )
        if peak or users or hit:
            found.append(UsedWindow(account, start, reset, peak, hit, users, agents))
    return sorted(found, key=lambda window: (window.starts_at, window.account))


def _windows(workspace: Workspace, scope: Scope) -> Iterator[tuple[PlanAccount, float, float, float]]:
    """A window starts five hours before its reset, and never before the last one's reset."""
    since, length = scope.since or 0, MINUTES * 60
    every = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), since - length)
    for (account, minutes), readings in every.items():
        if minutes != MINUTES or scope.provider not in (None, account.provider):
            continue
        ended = 0.0
        # A reset further off than the window is long comes from a wrong clock.
        for group in by_reset(each for each in readings if each.resets_at - each.at <= length + SAME_RESET):
            reset = group[-1].resets_at
            start, ended = max(ended, group[0].resets_at - length), reset
            if reset > since and (scope.until is None or start < scope.until):
                yield account, start, reset, max(each.percent for each in group)


def _ranked(spenders: list[AgentSpend], whole: Spend) -> list[WindowUser]:
    return sorted((WindowUser(*each, _share(each.spend, whole)) for each in spenders), key=lambda user: -user.share)


def _share(part: Spend, whole: Spend) -> float:
    return part.cost.total / whole.cost.total if whole.cost.total else part.tokens / (whole.tokens or 1)
