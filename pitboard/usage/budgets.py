"""How a conversation stands against its budgets. The board, `status` and the hooks all decide through here."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import lru_cache
from operator import sub
from typing import NamedTuple

from pitboard.parsers.events import Call
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Budget, Config
from pitboard.usage.cache_lifetime import is_long, lifetime_of_write
from pitboard.usage.payback import Payback, payback, with_dialogue
from pitboard.usage.prices import Prices, PriceSource, Rates
from pitboard.usage.weights import DOLLARS, PlanWeights, Unit

HORIZON = 50  # calls over which a saving is stated
RECENT_CALLS = 21
NEARLY_SPENT = 90  # percent of a plan's window
_FEWEST_GROWTHS = 3
# A quiet stretch must not promise a long life, so a context is taken to grow by at least this many tokens a call.
LEAST_GROWTH = 1000
# A conversation with fewer calls is never rotated automatically, so that rotations cannot loop.
_FEWEST_CALLS = 3
_USUAL_CALLS = 50  # within which a rotation must pay, where there is no budget of calls
_LONGEST_PAYBACK = 999  # calls
_SMALLEST_SAVING = 0.01  # dollars, or weight
# On a plan, an automatic rotation must be expected to gain this part of its cost, and risk no more than that part.
_CLEAR_GAIN = 0.25
SMALL_LOSS = 0.25
_BEFORE_A_PAUSE = 0.75  # the part of its calls that a conversation is taken to make before an idle compaction
# A rotation on a cold cache is worth losing the tool work for if it saves this much.
_LEAST_COLD_USD = 1.0
_LEAST_COLD_PERCENT = 0.5
_LEAST_COLD_WEIGHT = 0.25  # while no scale is known
_WARNING_FROM = 0.75  # of the saving that is critical
_LARGE_WINDOW = 1_000_000


class ContextUsage(NamedTuple):
    """A session's main thread since it began or was last compacted."""

    restart: int
    calls: int = 0
    tool_calls: int = 0
    output: int = 0
    cache_read: int = 0
    carried: int = 0  # cached tokens read above the restart size
    context: int | None = None
    model: str = ""
    effort: str = ""
    last_call_at: float | None = None
    cache_ttl: int | None = None
    provider: str = ""
    fast: bool = False
    us_only: bool = False
    first_call_at: float | None = None
    recent_contexts: tuple[int, ...] = ()  # the oldest first
    compacts_at: int | None = None  # the context at which its tool compacts it
    is_local: bool = False
    window: int | None = None  # its context window, if that was reported

    def after(self, calls: Iterable[Call], tool_calls: int) -> "ContextUsage":
        """Return the usage with these later calls and tool calls added."""
        usage = self._replace(tool_calls=self.tool_calls + tool_calls)
        for call in calls:
            written = lifetime_of_write(self.provider, call.write_1h > 0)
            usage = usage._replace(
                calls=usage.calls + 1,
                output=usage.output + call.output,
                cache_read=usage.cache_read + call.cache_read,
                carried=usage.carried + max(0, call.cache_read - usage.restart),
                context=call.context or usage.context,
                model=call.model,
                effort=call.effort,
                last_call_at=call.at,
                first_call_at=usage.first_call_at or call.at,
                cache_ttl=written if call.cache_write else usage.cache_ttl,
                fast=call.fast,
                us_only=call.us_only,
                is_local=call.is_local,
                recent_contexts=(*usage.recent_contexts, call.context)[-RECENT_CALLS:],
            )
        return usage

    def rates(self, prices: Prices, context: int) -> Rates:
        """Return what its next call would pay for each token, at that size."""
        if self.is_local:
            return Rates(source=PriceSource.LOCAL)
        return prices.rates(self.model, self.last_call_at or 0, context, self.fast, self.us_only)

    @property
    def calls_before_compaction(self) -> int | None:
        """Return how many more calls fit at its recent growth, or None if its tool is not known to compact."""
        if not self.compacts_at or not self.context:
            return None
        growths = sorted(map(sub, self.recent_contexts[1:], self.recent_contexts))
        median = growths[len(growths) // 2] if len(growths) >= _FEWEST_GROWTHS else 0
        return max(0, self.compacts_at - self.context) // max(median, LEAST_GROWTH)

    @property
    def cold_at(self) -> float | None:
        """Return when its cache expires if no call follows, or None if that is unknown."""
        if not self.last_call_at or not self.cache_ttl:
            return None
        return self.last_call_at + self.cache_ttl


def _whole_number(amount: float) -> str:
    return f"{amount:,.0f}"


def _one_decimal(amount: float) -> str:
    return f"{amount:.1f}"


class BudgetKind(StrEnum):
    """Every kind of budget. Warnings, alerts, automatic rotation and replay follow this list.

    A member gives its key in the config's `Budget`, the field or property of `ContextUsage` that it limits, and
    the function that writes an amount. The key is its value, and is recorded as the cause of its rotations.
    """

    MODEL_CALLS = "model_calls", "calls", _whole_number
    CACHED_INPUT = "cached_input_tokens", "cache_read", text.tokens
    CONTEXT = "context_tokens", "context", text.tokens
    TOOL_CALLS = "tool_calls", "tool_calls", _whole_number
    OUTPUT = "output_tokens", "output", text.tokens
    # Its limit is in rotations, so `assess` prices the tokens.
    PAYBACK = "payback", "carried", _one_decimal

    measure: str
    write_amount: Callable[[float], str]

    def __new__(cls, key: str, measure: str, write_amount: Callable[[float], str]) -> "BudgetKind":
        kind = str.__new__(cls, key)
        kind._value_ = key
        kind.measure = measure
        kind.write_amount = write_amount
        return kind

    @property
    def label(self) -> str:
        return self.removesuffix("_tokens").replace("_", " ")


@lru_cache
def limits_of(budget: Budget) -> tuple[tuple[BudgetKind, float], ...]:
    """Return each kind of budget that is switched on, with its limit."""
    return tuple((kind, getattr(budget, kind)) for kind in BudgetKind if getattr(budget, kind))


class Gauge(NamedTuple):
    budget: BudgetKind
    used: float
    limit: float

    @property
    def fraction(self) -> float:
        return self.used / self.limit

    @property
    def words(self) -> str:
        kind = self.budget
        used = kind.write_amount(self.used)
        if kind is BudgetKind.PAYBACK:
            amount = f"history has cost {used} rotations"
        else:
            amount = f"{used} of {kind.write_amount(self.limit)}"
        if self.fraction >= 1:
            return f"{kind.label} budget spent: {amount}"
        return f"near {kind.label} budget: {amount}"


class BudgetStatus(NamedTuple):
    warnings: tuple[Gauge, ...]  # the budgets that are near or spent, fullest first
    payback: Payback | None  # None while the context or the price is unknown
    pays: bool  # rotating would pay for itself within one more budget of calls
    horizon: int = HORIZON  # fewer where the tool will compact sooner, which ends the saving
    unit: Unit = DOLLARS  # of `payback`
    saves_usd: float | None = None  # over the horizon, at API prices

    @property
    def pays_on_cold_return(self) -> bool:
        if not self.payback:
            return False
        saved = self.payback.cold_call - self.payback.fresh_call
        if not self.unit.is_weight:
            return saved >= _LEAST_COLD_USD
        percent = self.unit.percent(saved)
        is_enough = saved >= _LEAST_COLD_WEIGHT if percent is None else percent >= _LEAST_COLD_PERCENT
        return is_enough and saved >= self.payback.fresh_call

    @property
    def spent(self) -> bool:
        return bool(self.warnings) and self.warnings[0].fraction >= 1

    @property
    def advice(self) -> str:
        if not self.payback:
            return ""
        if self.payback.calls is None or self.payback.calls > _LONGEST_PAYBACK:
            return "rotating would not pay yet"
        return f"rotating pays back in {text.count(self.payback.calls, 'call')}"


def assess(usage: ContextUsage, config: Config, prices: Prices, plan: PlanWeights | None = None) -> BudgetStatus:
    """Return which budgets are near or spent, and what a rotation would cost and save.

    With a plan all goes by weight, and without one by dollars.
    """
    left = usage.calls_before_compaction
    horizon = HORIZON if left is None else min(HORIZON, left)
    context = usage.context or 0
    old = usage.rates(prices, context)
    if not old.is_known or not context:
        return BudgetStatus(_warnings(usage, config.budget, 0), None, pays=False, horizon=horizon)
    restart = with_dialogue(usage.restart, context)
    fresh = usage.rates(prices, restart)
    long_cache = is_long(usage.provider, usage.cache_ttl)
    handoff_tokens = config.rotation.handoff_tokens

    def by_weight(read: float) -> Payback:
        return payback(old.weighed(read), fresh.weighed(read), context, restart, long_cache, handoff_tokens)

    in_dollars = payback(old, fresh, context, restart, long_cache, handoff_tokens)
    calls = calls_allowed_to_pay(config.budget, usage.calls)
    if plan:
        outlook = by_weight(plan.read.value)
        read_rate = old.input * plan.read.value
        pays = _is_safe_gain(outlook, by_weight(plan.read.low), _calls_to_gain(usage, calls, left, long_cache))
    else:
        outlook = in_dollars
        read_rate = old.read
        pays = outlook.calls is not None and outlook.calls <= calls
    carried_rotations = usage.carried * read_rate / outlook.cost if outlook.cost > 0 else 0
    warnings = _warnings(usage, config.budget, carried_rotations)
    unit = plan.unit(old.input) if plan else DOLLARS
    return BudgetStatus(warnings, outlook, pays, horizon, unit, saves_usd=in_dollars.gain(horizon))


def _calls_to_gain(usage: ContextUsage, allowed: int, left: int | None, long_cache: bool) -> int:
    """Return the calls over which a rotation can gain before the tool would have compacted anyway, after `left`."""
    calls = allowed if left is None else min(allowed, left)
    provider = PROVIDERS.get(usage.provider)
    compaction = provider and provider.auto_compaction
    if compaction and left is not None and long_cache and (usage.context or 0) >= compaction.idle_from:
        return int(calls * _BEFORE_A_PAUSE)
    return calls


def _is_safe_gain(expected: Payback, at_lowest: Payback, calls: int) -> bool:
    """Return whether the expected gain is clear, and the loss is small even if reads weigh the least that they may."""
    is_clear = expected.gain(calls) > _CLEAR_GAIN * expected.cost
    return is_clear and at_lowest.gain(calls) >= -SMALL_LOSS * at_lowest.cost


def _warnings(usage: ContextUsage, budget: Budget, carried_rotations: float) -> tuple[Gauge, ...]:
    """Return a gauge for each budget that is near or spent, the fullest first."""
    near = []
    for kind, limit in limits_of(budget):
        used = getattr(usage, kind.measure) or 0
        if kind is BudgetKind.PAYBACK:
            used = carried_rotations
        if used / limit >= budget.warn_at:
            near.append(Gauge(kind, used, limit))
    return tuple(sorted(near, key=lambda gauge: -gauge.fraction))


def calls_allowed_to_pay(budget: Budget, calls_so_far: int) -> int:
    """Return the number of calls within which a rotation must pay for itself to be made automatically."""
    return budget.model_calls or max(calls_so_far, _USUAL_CALLS)


def automatic_cause(usage: ContextUsage, status: BudgetStatus, task_ended: bool, early_cause: str = "") -> str | None:
    """Return the reason to rotate now without being asked, or None if there is none."""
    if why_too_soon(usage, status):
        return None
    if status.spent:
        return status.warnings[0].budget
    if task_ended and status.warnings:
        return "task_end"
    return early_cause or None


def why_too_soon(usage: ContextUsage, status: BudgetStatus) -> str:
    """Return why a spent budget does not call for an automatic rotation, or "" if it does."""
    if usage.calls < _FEWEST_CALLS:
        return f"its conversation has had fewer than {_FEWEST_CALLS} calls"
    if not status.payback:
        return "its price or its context is unknown"
    if status.pays:
        return ""
    return "rotating would not clearly save the plan yet" if status.unit.is_weight else "rotating would not pay yet"


class Severity(StrEnum):
    NONE = "none"
    NOTICE = "notice"  # a budget is near or spent, but rotating would save little
    WARNING = "warning"
    CRITICAL = "critical"


def worth(status: BudgetStatus) -> float | None:
    """Return what rotating would save over the horizon, less its own cost, or None if that is unknown."""
    return status.payback.gain(status.horizon) if status.payback else None


def _worth_a_warning(status: BudgetStatus, budget: Budget) -> float:
    """Return the saving from which a spent budget is critical."""
    if status.unit.scale:
        return budget.worth_percent / status.unit.scale.points
    if status.unit.is_weight and status.payback:
        return status.payback.cost  # The plan's size is unknown, so the rotation must pay for itself twice.
    return budget.worth_usd


def severity(status: BudgetStatus, budget: Budget) -> Severity:
    """Return how loudly to warn. A spent budget is critical only if rotating would save enough."""
    if not status.warnings:
        return Severity.NONE
    saved = worth(status)
    if saved is None:
        return Severity.WARNING if status.spent else Severity.NOTICE
    enough = _worth_a_warning(status, budget)
    if status.spent and saved >= enough:
        return Severity.CRITICAL
    if saved >= enough * _WARNING_FROM:
        return Severity.WARNING
    return Severity.NOTICE


def saving_words(status: BudgetStatus) -> str:
    """Return a clause that says what rotating would save, or "" if that is unknown."""
    saved = worth(status)
    if saved is None:
        return ""
    if saved >= _SMALLEST_SAVING:
        return f"rotating saves {status.unit.words(saved)} in {text.count(status.horizon, 'call')}"
    if status.horizon < HORIZON:
        return f"it compacts by itself in ~{text.count(max(1, status.horizon), 'call')}"
    return "rotating would not pay"


def alert_words(status: BudgetStatus) -> str:
    """Return one sentence about the fullest budget and the saving. The status must have a warning."""
    words = f"{status.warnings[0].words}, and {saving_words(status)}."
    return words[0].upper() + words[1:]


class ContextWindow(NamedTuple):
    tokens: int | None
    is_guess: bool


def context_window(reported: int | None, context: int | None, usual: int | None = None, peak: int = 0) -> ContextWindow:
    """Return the size of a session's context window.

    A provider can report the small window for a session that has the large one, which a larger context proves.
    Where nothing was reported, the model's `usual` window is checked against `peak`, the largest recent context.
    """
    if reported:
        size = reported
        largest = context or 0
    elif usual:
        size = usual
        largest = peak
    else:
        return ContextWindow(None, is_guess=True)
    if largest <= size:
        return ContextWindow(size, is_guess=not reported)
    if largest <= _LARGE_WINDOW:
        return ContextWindow(_LARGE_WINDOW, is_guess=True)
    return ContextWindow(None, is_guess=True)
