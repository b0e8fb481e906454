"""How much of each plan window a stretch of work took, from the official readings."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from pitboard.ledger.queries import Scope
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.rates import RateCard
from pitboard.support import text
from pitboard.usage.plan import owner_name, periods

_SPELL = 300  # working time is counted in slices this long that hold a call
_FEWEST_HOURS = 0.25
_LAG = 2  # a call's line can be dated just after the reading that it caused
_Owner = tuple[str, str]  # a tool and an account


class PlanUse(NamedTuple):
    provider: str
    account: str
    minutes: int
    points: float  # of the window, summed over its resets
    elsewhere: float  # further points that went while this machine made no call
    hours: float  # of work, while readings were coming in

    @property
    def name(self) -> str:
        return f"{owner_name(self.provider, self.account)} {text.window(self.minutes)}"

    @property
    def per_hour(self) -> float | None:
        return self.points / self.hours if self.hours >= _FEWEST_HOURS else None

    def as_json(self) -> dict[str, Any]:
        names = {"agent": self.provider, "account": self.account, "window": text.window(self.minutes)}
        return names | {"percent": self.points, "percent_elsewhere": self.elsewhere, "percent_per_hour": self.per_hour}


def plan_use(workspace: Workspace, scope: Scope) -> list[PlanUse]:
    """A rise that calls outside the scope share in is split by cost. Accounts are never mixed."""
    accounts = accounts_by_root(workspace.config)
    readings: dict[_Owner, dict[int, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    query = "SELECT agent, root, minutes, resets_at, percent, at FROM readings WHERE resets_at > ?"
    for agent, root, *reading in workspace.ledger.execute(query, (scope.since or 0,)):
        if scope.provider in (None, agent):
            readings[agent, accounts.get(root, "")][reading[0]].append(Reading(*reading))
    everyone = workspace.ledger.execute("SELECT id, agent, root FROM sessions").fetchall() if readings else []
    since, until, found = scope.since or 0, scope.until or float("inf"), []
    for owner, windows in sorted(readings.items()):
        rises = {
            minutes: [(a, b) for period in periods(seen) for a, b in pairwise(period) if b.at >= since and a.at < until]
            for minutes, seen in sorted(windows.items())
        }
        if moments := [reading.at for pairs in rises.values() for pair in pairs for reading in pair]:
            sessions = {session for session, agent, root in everyone if (agent, accounts.get(root, "")) == owner}
            work = _Work(workspace, sessions, Scope(min(moments), max(moments) + 2 * _LAG), scope)
            uses = (PlanUse(*owner, minutes, *work.explain(pairs, since, until)) for minutes, pairs in rises.items())
            found += [use for use in uses if use.points or (use.elsewhere and scope.sessions is None)]
    return found


class _Work:
    """One account's calls over `watched`, as running sums."""

    def __init__(self, workspace: Workspace, sessions: set[str], watched: Scope, scope: Scope) -> None:
        card, (where, parameters) = RateCard(workspace.prices), watched.where()
        columns = "at, session, model, fast, us_only, context, output, cache_read, input, cache_write, write_1h"
        chosen = sessions if scope.sessions is None else set(scope.sessions)
        since, until, previous = scope.since or 0, scope.until or float("inf"), 0.0
        self.times: list[float] = []
        costs, own_costs, seconds = [0.0], [0.0], [0.0]
        rows = workspace.ledger.execute(f"SELECT {columns} FROM calls WHERE {where} ORDER BY at", parameters)
        for at, session, model, fast, us_only, context, output, read, *sent in rows:
            if session in sessions:
                rates = card.of(model, fast, us_only, context)
                cost = (output * rates.output + read * rates.read + rates.of_sending(*sent)) or 1e-6  # if unpriced
                own = session in chosen and since <= at < until
                self.times.append(at)
                costs.append(cost)
                own_costs.append(cost * own)
                seconds.append(_SPELL if own and at // _SPELL != previous // _SPELL else 0)
                previous = at if own else previous
        self.sums = [list(accumulate(values)) for values in (costs, own_costs, seconds)]

    def explain(self, rises: list[tuple[Reading, Reading]], since: float, until: float) -> tuple[float, float, float]:
        points = elsewhere = hours = 0.0
        for start, end in rises:
            first, last = (bisect_right(self.times, reading.at + _LAG) for reading in (start, end))
            cost, own_cost, seconds = (running[last] - running[first] for running in self.sums)
            if cost > 0:
                points += (end.percent - start.percent) * own_cost / cost
                hours += seconds / 3600
            elif since <= end.at < until:
                elsewhere += end.percent - start.percent
        return points, elsewhere, hours
