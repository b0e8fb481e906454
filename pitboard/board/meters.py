"""Each account's plan meters and burn, from the ledger."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from pitboard.board.model import Burn, Limit
from pitboard.ledger.queries import Scope, spend_by
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.usage import plan
from pitboard.usage.plan import PlanMeter
from pitboard.usage.spend import Spend

BURN_SECONDS = 1800
_SHORTEST_BURN = 300  # or the first call of a session would look like a fortune an hour
_FIT_SECONDS = 8 * 86_400
_REFIT_SECONDS = 60
_UNDATED_LIMIT_SECONDS = 5 * 3600
Owner = tuple[str, str]  # a tool and an account


class _Fit(NamedTuple):
    at: float
    scale: float | None
    foreign: list[tuple[float, float, float]]
    period: list[Reading]
    daily_rate: float


class Meters:
    """Fitting reads days of calls, so it is repeated at most once a minute; the latest reading always shows at once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.accounts = accounts_by_root(workspace.config)
        self._fits: dict[tuple[Owner, int], _Fit] = {}

    def owner(self, agent: str, root: str) -> Owner:
        return agent, self.accounts.get(root, "")

    def burns(self, now: float) -> dict[str, Burn]:
        """By session. All share one stretch of time, so that they add up."""
        scope = Scope(now - BURN_SECONDS, now + 60)
        where, parameters = scope.where()
        (first,) = self.workspace.ledger.execute(f"SELECT min(at) FROM calls WHERE {where}", parameters).fetchone()
        # In whole minutes, so that the figures hold still between calls.
        hours = max(_SHORTEST_BURN, -((first or now) - now) // 60 * 60) / 3600
        return {
            session: Burn(s.cost.total / hours, s.tokens / hours, bool(s.estimated_calls), bool(s.unpriced_calls))
            for session, s in spend_by(self.workspace.ledger, self.workspace.prices, "session", scope).items()
        }

    def _sessions(self, owner: Owner, since: float) -> tuple[str, ...]:
        rows = self.workspace.ledger.execute("SELECT id, agent, root FROM sessions WHERE last_at >= ?", (since,))
        return tuple(session for session, agent, root in rows if self.owner(agent, root) == owner)

    def _spent(self, owner: Owner, since: float, until: float) -> float:
        scope = Scope(since, until, sessions=self._sessions(owner, since))
        return Spend.sum(spend_by(self.workspace.ledger, self.workspace.prices, "''", scope).values()).cost.total

    def _cost_between(self, owner: Owner, since: float) -> plan.CostBetween:
        where, parameters = Scope(since, sessions=self._sessions(owner, since)).where()
        columns = "at, model, input, output, cache_read, cache_write, write_1h, context, fast, us_only"
        times, costs = [], []
        for at, model, *usage in self.workspace.ledger.execute(
            f"SELECT {columns} FROM calls WHERE {where} ORDER BY at", parameters
        ):
            price = self.workspace.prices.of(model)
            times.append(at)
            costs.append(price.cost(*usage).total if price else 1e-9)  # unpriced, but still not "elsewhere"
        running = [0.0, *accumulate(costs)]
        return lambda start, end: running[bisect_right(times, end)] - running[bisect_right(times, start)]

    def _readings(self, condition: str, *parameters: float) -> dict[tuple[Owner, int], list[Reading]]:
        grouped = defaultdict(list)
        query = f"SELECT agent, root, minutes, resets_at, percent, at FROM readings WHERE {condition}"
        for agent, root, *reading in self.workspace.ledger.execute(query, parameters):
            grouped[self.owner(agent, root), reading[0]].append(Reading(*reading))
        return grouped

    def _fit(self, key: tuple[Owner, int], period: list[Reading], now: float) -> _Fit:
        known = self._fits.get(key)
        if known and 0 <= now - known.at < (_REFIT_SECONDS if known.period != period else _REFIT_SECONDS * 10):
            settled = known.scale or known.period == period  # without a scale there are few readings, and it is quick
            if settled and known.period[0] == period[0]:
                return known
        history = plan.periods(self._readings("resets_at > ? AND minutes = ?", now - _FIT_SECONDS, key[1])[key])
        stretch = plan.lookback(key[1])
        cost = self._cost_between(key[0], min(history[0][0].at - 60, now - stretch))
        scale = plan.fit_scale(history, cost)
        fit = _Fit(now, scale, plan.unexplained(period, scale, cost), period, cost(now - stretch, now) * 3600 / stretch)
        self._fits[key] = fit
        return fit

    def meters(self, now: float, dollars_per_hour: dict[Owner, float]) -> list[PlanMeter]:
        meters = []
        # A reset further off than its window is long comes from a wrong clock, and would never expire.
        current = self._readings("resets_at > ? AND resets_at < ? + minutes * 60 + 86400", now, now)
        for (owner, minutes), readings in sorted(current.items()):
            period = plan.periods(readings)[-1]
            fit = self._fit((owner, minutes), period, now)
            since_reading = self._spent(owner, period[-1].at + 2, now + 60) if fit.scale else 0
            rate = dollars_per_hour.get(owner, 0) if plan.lookback(minutes) == BURN_SECONDS else fit.daily_rate
            if found := plan.meter(period, fit.scale, fit.foreign, since_reading, rate, now):
                meters.append(found._replace(provider=owner[0], account=owner[1]))
        return meters

    def limits(self, now: float) -> Iterable[Limit]:
        """Each lasts until its reset, or until a later call on that account goes through."""
        ledger, latest = self.workspace.ledger, {}
        rows = ledger.execute(
            """SELECT agent, root, detail, size, at FROM marks JOIN sessions ON sessions.id = session
               WHERE kind = 'limit' AND at > ? AND (size > ? OR size = 0 AND at > ?) ORDER BY at""",
            (now - _FIT_SECONDS, now, now - _UNDATED_LIMIT_SECONDS),
        )
        for agent, root, window, resets_at, at in rows:
            latest[self.owner(agent, root)] = window, resets_at, at
        for owner, (window, resets_at, at) in latest.items():
            if not self._spent(owner, at + 60, now + 60):
                yield Limit(*owner, window, resets_at or None)
