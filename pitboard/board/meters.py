"""Each account's plan meters and burn, from the ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.board.model import Burn, Limit, OtherMeter
from pitboard.ledger import plan_weights
from pitboard.ledger.read import plan_history
from pitboard.ledger.read.changes import RunningSpend
from pitboard.ledger.read.queries import By, Scope, SessionRow, first_and_last
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.usage import plan, weight_fit
from pitboard.usage.plan import PlanAccount, PlanMeter, accounts_by_root
from pitboard.usage.weight_fit import Loads, TimedLoad
from pitboard.usage.weights import PlanWeights, Weighable

BURN_SECONDS = 1800
_SHORTEST_BURN = 300  # or the first call of a session would look like a fortune an hour
FIT_SECONDS = 8 * 86_400
_DAY_SECONDS = 86_400
_HISTORY_SECONDS = 60 * _DAY_SECONDS  # in which a light user's latest windows are looked for
_REFIT_SECONDS = 60
_REFIT_UNCHANGED_SECONDS = 600  # while no new reading has come
_UNDATED_LIMIT_SECONDS = 5 * 3600


class _Fit(NamedTuple):
    """One account's weights, and what follows from them for each open meter, by the window's minutes."""

    at: float
    weights: PlanWeights
    current: dict[int, list[Reading]]
    foreign: dict[int, list[tuple[float, float, float]]]
    daily_rate: float
    is_fitted: bool = True

    def still_serves(self, current: dict[int, list[Reading]], now: float) -> bool:
        if not self.is_fitted:
            return False
        if self.current == current:
            return 0 <= now - self.at < _REFIT_UNCHANGED_SECONDS
        is_same_period = _first_readings(self.current) == _first_readings(current)
        # Without a scale there are few readings, so fitting again is quick.
        return bool(self.weights.scales) and is_same_period and 0 <= now - self.at < _REFIT_SECONDS


def _first_readings(current: dict[int, list[Reading]]) -> dict[int, Reading]:
    return {minutes: period[0] for minutes, period in current.items()}


def _next_minute(now: float) -> float:
    """Round up to a minute. A stretch of time that moves only that often can be kept up to date in between."""
    return (now // 60 + 1) * 60


def burn_scope(now: float) -> Scope:
    """Return the stretch of time that every burn is taken over."""
    return Scope(_next_minute(now) - BURN_SECONDS, _next_minute(now) + 60)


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
        self._fits: dict[PlanAccount, _Fit] = {}
        self._current: dict[tuple[PlanAccount, int], list[Reading]] = {}

    def account(self, session: SessionRow) -> PlanAccount:
        return PlanAccount(session.provider, self.accounts.get(session.root, ""))

    def burns(self, now: float) -> dict[str, Burn]:
        """Return each session's burn. All share one stretch of time, so that they add up."""
        scope = burn_scope(now)
        first, _ = first_and_last(self.workspace.ledger, scope)
        hours = burn_hours(first or now, now)
        return {
            session: Burn.of(spend, hours)
            for session, spend in self._spend.by(self.workspace.ledger, By.SESSION, scope).items()
        }

    def _spent(self, account: PlanAccount, since: float, now: float) -> float:
        ledger = self.workspace.ledger
        scope = plan_history.scope_of_account(ledger, self.accounts, account, since, _next_minute(now) + 60)
        return self.weight(account, self._spend.total(ledger, scope))

    def _loads(self, account: PlanAccount, since: float) -> list[TimedLoad]:
        return plan_history.account_loads(self.workspace.ledger, self.workspace.prices, self.accounts, account, since)

    def _readings(self, resets_after: float) -> dict[tuple[PlanAccount, int], list[Reading]]:
        return plan_history.readings(self.workspace.ledger, self.accounts, resets_after)

    def weights(self, account: PlanAccount) -> PlanWeights | None:
        """Return how the account's plan counts as of the last `refit`, or None if it has no plan."""
        fit = self._fits.get(account)
        return fit.weights if fit and (fit.current or fit.weights.covers(fit.at)) else None

    def weights_of(self, session: SessionRow) -> PlanWeights | None:
        """Return the weights of the plan that pays for the session, or None if none is known to."""
        weights = self.weights(self.account(session))
        return None if weights and plan_weights.is_paid_by_key(self.workspace.home, session.id) else weights

    def read_weights(self) -> dict[PlanAccount, float]:
        return {account: fit.weights.read.value for account, fit in self._fits.items()}

    def weight(self, account: PlanAccount, calls: Weighable) -> float:
        weights = self.weights(account)
        return weights.of(calls) if weights else 0

    def refit(self, now: float) -> None:
        """Take in the latest readings, and fit again each account whose fit no longer serves."""
        recent = self._readings(now - FIT_SECONDS)
        self._current = plan.current_periods(recent, now)
        fits = {}
        is_partial = self.workspace.is_partial
        for account in {owner for owner, _ in recent}:
            current = {minutes: period for (owner, minutes), period in self._current.items() if owner == account}
            known = self._fits.get(account)
            if is_partial:
                fits[account] = self._without_fitting(account, current, now)
            elif known and known.still_serves(current, now):
                fits[account] = known
            else:
                fits[account] = self._fit(account, current, now)
        self._fits = fits

    def _without_fitting(self, account: PlanAccount, current: dict[int, list[Reading]], now: float) -> _Fit:
        """Return the last saved weights. Calls that are still unread would pass for use of the plan elsewhere."""
        weights = plan_weights.without_fitting(self.workspace.home, self.workspace.config, account, now)
        return _Fit(now, weights, current, {minutes: [] for minutes in current}, daily_rate=0, is_fitted=False)

    def _fit(self, account: PlanAccount, current: dict[int, list[Reading]], now: float) -> _Fit:
        periods = weight_fit.periods_to_fit(self._readings(now - _HISTORY_SECONDS), account)
        loads = Loads(self._loads(account, min(weight_fit.first_moment(periods), now - _DAY_SECONDS)))
        weights = weight_fit.fit(account.provider, periods, loads, self.workspace.config.plan)
        if not self.workspace.detached:
            plan_weights.save(self.workspace.home, account, weights)
        weight = loads.weighed(weights.read.value)
        foreign = {
            minutes: plan.unexplained(period, weights.scale(minutes), weight) for minutes, period in current.items()
        }
        return _Fit(now, weights, current, foreign, daily_rate=weight(now - _DAY_SECONDS, now) / 24)

    def meters(self, now: float, weight_per_hour: dict[PlanAccount, float]) -> list[PlanMeter]:
        """Return the open meters as of the last `refit`."""
        meters = []
        for (owner, minutes), period in self._current.items():
            fit = self._fits[owner]
            scale = fit.weights.scale(minutes)
            since_reading = self._spent(owner, period[-1].at + plan.READING_LAG, now) if scale else 0
            rate = weight_per_hour.get(owner, 0) if plan.lookback(minutes) == BURN_SECONDS else fit.daily_rate
            if found := plan.meter(period, scale, fit.foreign[minutes], since_reading, rate, now):
                meters.append(found._replace(provider=owner.provider, account=owner.name, read_weight=fit.weights.read))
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
