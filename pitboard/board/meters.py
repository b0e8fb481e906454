"""Each account's plan meters and burn, from the ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.board.model import Burn, Limit, OtherMeter
from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import plan_history
from pitboard.ledger.read.changes import RunningSpend
from pitboard.ledger.read.queries import By, Scope, SessionRow, first_and_last
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.usage import plan
from pitboard.usage.plan import PlanAccount, PlanMeter

BURN_SECONDS = 1800
_SHORTEST_BURN = 300  # or the first call of a session would look like a fortune an hour
FIT_SECONDS = 8 * 86_400
_REFIT_SECONDS = 60
_REFIT_UNCHANGED_SECONDS = 600  # while no new reading has come
_UNDATED_LIMIT_SECONDS = 5 * 3600


class _Fit(NamedTuple):
    at: float
    scale: float | None
    foreign: list[tuple[float, float, float]]
    period: list[Reading]
    daily_rate: float

    def still_serves(self, period: list[Reading], now: float) -> bool:
        if self.period == period:
            return 0 <= now - self.at < _REFIT_UNCHANGED_SECONDS
        # Without a scale there are few readings, so fitting again is quick.
        return bool(self.scale) and self.period[0] == period[0] and 0 <= now - self.at < _REFIT_SECONDS


def _next_minute(now: float) -> float:
    """Round up to a minute. A stretch of time that moves only that often can be kept up to date in between."""
    return (now // 60 + 1) * 60


def burn_hours(first_call_at: float, now: float) -> float:
    """Return the time that a burn is taken over, in whole minutes, so that the figures hold still between calls."""
    return max(_SHORTEST_BURN, (now - first_call_at) // 60 * 60) / 3600


class Meters:
    """Each account's meters. Fitting reads days of calls, so it is repeated at most once a minute.

    The latest reading always shows at once.
    """

    def __init__(self, workspace: Workspace, spend: RunningSpend) -> None:
        self.workspace, self._spend = workspace, spend
        self.accounts = accounts_by_root(workspace.config)
        self._fits: dict[tuple[PlanAccount, int], _Fit] = {}

    def account(self, session: SessionRow) -> PlanAccount:
        return PlanAccount(session.provider, self.accounts.get(session.root, ""))

    def burns(self, now: float) -> dict[str, Burn]:
        """Return each session's burn. All share one stretch of time, so that they add up."""
        scope = Scope(_next_minute(now) - BURN_SECONDS, _next_minute(now) + 60)
        first, _ = first_and_last(self.workspace.ledger, scope)
        hours = burn_hours(first or now, now)
        return {
            session: Burn(s.cost.total / hours, s.tokens / hours, bool(s.estimated_calls), s.cost_is_partial)
            for session, s in self._spend.by(self.workspace.ledger, By.SESSION, scope).items()
        }

    def _spent(self, account: PlanAccount, since: float, now: float) -> float:
        ledger = self.workspace.ledger
        scope = plan_history.scope_of_account(ledger, self.accounts, account, since, _next_minute(now) + 60)
        return self._spend.total(ledger, scope).cost.total

    def _cost_between(self, account: PlanAccount, since: float) -> plan.CostBetween:
        ledger = self.workspace.ledger
        scope = plan_history.scope_of_account(ledger, self.accounts, account, since)
        calls = plan_history.call_costs(ledger, self.workspace.prices, scope)
        return plan.cost_between([(call.at, call.dollars) for call in calls])

    def _readings(self, resets_after: float) -> dict[tuple[PlanAccount, int], list[Reading]]:
        return plan_history.readings(self.workspace.ledger, self.accounts, resets_after)

    def _fit(self, key: tuple[PlanAccount, int], period: list[Reading], now: float) -> _Fit:
        known = self._fits.get(key)
        if known and known.still_serves(period, now):
            return known
        account, minutes = key
        periods = plan.periods(self._readings(now - FIT_SECONDS)[key])
        stretch = plan.lookback(minutes)
        cost = self._cost_between(account, min(periods[0][0].at - 60, now - stretch))
        scale = plan.fit_scale(periods, cost)
        daily_rate = cost(now - stretch, now) * 3600 / stretch
        fit = _Fit(now, scale, plan.unexplained(period, scale, cost), period, daily_rate)
        self._fits[key] = fit
        return fit

    def meters(self, now: float, dollars_per_hour: dict[PlanAccount, float]) -> list[PlanMeter]:
        meters = []
        for (owner, minutes), period in plan.current_periods(self._readings(now - plan.LONGEST_WINDOW), now).items():
            fit = self._fit((owner, minutes), period, now)
            since_reading = self._spent(owner, period[-1].at + plan.READING_LAG, now) if fit.scale else 0
            rate = dollars_per_hour.get(owner, 0) if plan.lookback(minutes) == BURN_SECONDS else fit.daily_rate
            if found := plan.meter(period, fit.scale, fit.foreign, since_reading, rate, now):
                meters.append(found._replace(provider=owner.provider, account=owner.name))
        return meters

    def limits(self, now: float) -> Iterable[Limit]:
        """Yield the limits in force. Each lasts until its reset, or until a call that it would stop goes through."""
        ledger = self.workspace.ledger
        latest = {
            (refusal.account, refusal.model): refusal
            for refusal in plan_history.refusals(ledger, self.accounts, now - FIT_SECONDS)
            if (refusal.resets_at or refusal.at + _UNDATED_LIMIT_SECONDS) > now
        }
        for refusal in latest.values():
            if not plan_history.has_succeeded_since(ledger, self.accounts, refusal):
                yield Limit(*refusal.account, refusal.window, refusal.resets_at, refusal.at, refusal.model)

    def other_meters(self, now: float) -> list[OtherMeter]:
        found = plan_history.other_readings(self.workspace.ledger, self.accounts, now)
        return [OtherMeter(account.provider, account.name, reading) for account, reading in found]
