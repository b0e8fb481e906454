"""How much of each plan window a stretch of work took, from the official readings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from pitboard.ledger import plan_history
from pitboard.ledger.plan_history import CallCost
from pitboard.ledger.queries import Scope
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.support import text
from pitboard.usage.plan import READING_LAG, PlanAccount, periods

_SPELL = 300  # working time is counted in slices this long that hold a call
_FEWEST_HOURS = 0.25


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
