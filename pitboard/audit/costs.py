"""What a finding costs at API prices: a week where its agents have history, and a launch where they have none."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pitboard.audit.evidence import Load
from pitboard.audit.launches import Launch, LaunchHistory
from pitboard.parsers.events import Call
from pitboard.providers.definitions.findings import Charge, Finding
from pitboard.providers.definitions.project import MAIN
from pitboard.usage.prices import Prices, Rates

ASSUMED_CALLS = 10
Per = Literal["week", "launch"]


class Expense(NamedTuple):
    tokens: float
    usd: float | None  # None if no model involved has a price
    per: Per
    is_own: bool = True  # False if the finding adds no tokens, and this is what its agent spends in all


class _TokenCosts(NamedTuple):
    """For some launches: their calls, and the dollars for carrying one more token through all of them."""

    calls: int
    in_prefix: float
    in_messages: float
    first_context: int
    extra_call: float


class Tariff:
    def __init__(self, loads: dict[str, Load], history: LaunchHistory, prices: Prices) -> None:
        self.loads, self.weeks, self.prices = loads, history.weeks, prices
        self._rates: dict[tuple[str, object], _TokenCosts] = {}

    def of(self, finding: Finding) -> Expense | None:
        load = self.loads.get(finding.agent)
        if finding.spent:
            return Expense(finding.spent[0] / self.weeks, finding.spent[1] / self.weeks, "week")
        if load and finding.lighter_model:
            now, lighter = self.spend(load), self.spend(load, finding.lighter_model)
            return now._replace(usd=None if now.usd is None else max(0, now.usd - (lighter.usd or 0)))
        if not finding.charges:
            return self.spend(load)._replace(is_own=False) if load else None
        by_type: dict[str, list[Expense]] = {}
        for charge in finding.charges:
            by_type.setdefault(charge.agent, []).append(self._charge(charge))
        costs = {name: _sum(parts, parts[0].per) for name, parts in by_type.items()}
        if weekly := [cost for cost in costs.values() if cost.per == "week"]:
            return _sum(weekly, "week")
        subagents = [cost for name, cost in costs.items() if name != MAIN] or costs.values()
        return max(subagents, key=lambda cost: (cost.usd or 0, cost.tokens))

    def spend(self, load: Load, model: str = "") -> Expense:
        """Return the cost of everything that this type sends and gets, on its own model or on another."""
        calls = [call for launch in self._launches(load) for call in launch.calls]
        if model:
            calls = [call._replace(model=model, stated_usd=0, is_local=False) for call in calls]
        amounts = [rates.cost(call).total for call in calls if (rates := self.prices.rates_of(call)).is_known]
        sent = sum(call.input + call.output + call.cache_read + call.cache_write for call in calls)
        return self._scaled(load, sent, sum(amounts) if amounts else None)

    def _launches(self, load: Load) -> list[Launch]:
        if load.usage:
            return load.usage.launches
        size = load.tokens()
        first = Call(
            "", "", "", 0, 0, load.model, input=0, output=0, cache_read=0, cache_write=size, write_1h=0, context=size
        )
        return [Launch([first, *[first._replace(cache_read=size, cache_write=0)] * (ASSUMED_CALLS - 1)])]

    def _scaled(self, load: Load, tokens: float, usd: float | None) -> Expense:
        weeks = self.weeks if load.usage else 1
        return Expense(tokens / weeks, None if usd is None else usd / weeks, "week" if load.usage else "launch")

    def _charge(self, charge: Charge) -> Expense:
        load = self.loads[charge.agent]
        if (key := (charge.agent, charge.read)) not in self._rates:
            launches = self._launches(load)
            if charge.read and load.usage:
                launches = [launch for launch in launches if charge.read in launch.start_up_reads]
            self._rates[key] = self._measure(launches, skip=1 if charge.read else 0)
        rates = self._rates[key]
        tokens = charge.tokens * rates.calls + charge.extra_calls * rates.first_context
        usd = charge.tokens * (rates.in_prefix if charge.in_prefix else rates.in_messages)
        is_priced = self.prices.of(load.usage.model if load.usage else load.model)
        return self._scaled(load, tokens, usd + charge.extra_calls * rates.extra_call if is_priced else None)

    def _measure(self, launches: list[Launch], skip: int) -> _TokenCosts:
        """Measure what these launches paid to carry a token.

        A file that is read joins the context after the first call, hence `skip`.
        """
        calls, first_context, in_prefix, in_messages, extra_call = 0, 0, 0.0, 0.0, 0.0
        for launch in launches:
            first_context += launch.calls[0].context
            for number, call in enumerate(launch.calls[skip:]):
                calls += 1
                rates = self.prices.rates_of(call)
                fresh, cached = _fresh(rates, call), rates.read
                in_prefix += cached if call.cache_read else fresh
                in_messages += cached if call.cache_read and number else fresh
                extra_call += 0 if number else launch.calls[0].context * cached
        return _TokenCosts(calls, in_prefix, in_messages, first_context, extra_call)


def _fresh(rates: Rates, call: Call) -> float:
    """Return the price of a token that this call did not find in the cache."""
    if call.write_1h:
        return rates.write_1h
    return rates.write_5m if call.cache_write else rates.input


def _sum(costs: Iterable[Expense], per: Per) -> Expense:
    tokens, amounts = zip(*((cost.tokens, cost.usd) for cost in costs), strict=True)
    known = [amount for amount in amounts if amount is not None]
    return Expense(sum(tokens), sum(known) if known else None, per)
