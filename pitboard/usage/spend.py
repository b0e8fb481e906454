"""Tokens and dollars, added up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

from pitboard.parsers.events import Call
from pitboard.support.text import dollars
from pitboard.usage.prices import Cost, Price, Prices


def _usage_of(call: Call) -> Sequence[Any]:
    tokens = call.input, call.output, call.cache_read, call.cache_write, call.write_1h
    return *tokens, call.context, call.fast, call.us_only, call.searches


def cost_of(call: Call, price: Price) -> Cost:
    return price.cost(*_usage_of(call))


@dataclass(slots=True)
class Spend:
    model_calls: int = 0
    tool_calls: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: Cost = Cost()  # noqa: RUF009
    estimated_calls: int = 0  # priced as their family
    unpriced_calls: int = 0
    unfinished_calls: int = 0  # never got their final usage, so output is a lower bound
    uncounted_calls: int = 0  # their logs lack their counts, so tokens and cost are lower bounds

    @classmethod
    def of(cls, call: Call, prices: Prices) -> "Spend":
        spend = cls(call.counts, 0, call.input, call.output, call.cache_read, call.cache_write)
        spend.unfinished_calls = int(call.counts and not call.stop)
        spend.uncounted_calls = int(call.is_uncounted)
        spend.charge(1, prices.of(call.model), _usage_of(call), call.stated_usd)
        return spend

    def times(self, factor: int) -> "Spend":
        counts = {name: getattr(self, name) * factor for name in self.__slots__ if name != "cost"}
        return Spend(**counts, cost=Cost._make(part * factor for part in self.cost))

    def charge(self, calls: int, price: Price | None, usage: Sequence[Any], stated_usd: float) -> None:
        """`usage` is what `Price.cost` takes. A tool's own figure stands in for a model that the table lacks."""
        if stated_usd and (not price or price.estimated):
            self.cost = Cost(fees=stated_usd)
        elif price:
            self.cost, self.estimated_calls = price.cost(*usage), calls * price.estimated
        else:
            self.unpriced_calls = calls

    def add(self, other: "Spend") -> None:
        self.model_calls += other.model_calls
        self.tool_calls += other.tool_calls
        self.input += other.input
        self.output += other.output
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.cost = Cost._make(map(add, self.cost, other.cost))
        self.estimated_calls += other.estimated_calls
        self.unpriced_calls += other.unpriced_calls
        self.unfinished_calls += other.unfinished_calls
        self.uncounted_calls += other.uncounted_calls

    @classmethod
    def sum(cls, parts: Iterable["Spend"]) -> "Spend":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def cost_is_partial(self) -> bool:
        return bool(self.unpriced_calls or self.uncounted_calls)

    @property
    def cost_usd(self) -> float | None:
        return None if self.cost_is_partial and not self.cost.total else self.cost.total

    @property
    def cost_text(self) -> str:
        """With ~ if part is estimated, and + if part is unpriced or uncounted."""
        more = "+" if self.cost_is_partial and self.cost.total else ""
        return dollars(self.cost_usd, bool(self.estimated_calls)) + more

    def as_json(self) -> dict[str, Any]:
        counts = ("model_calls", "tool_calls", "input", "output", "cache_read", "cache_write")
        caveats = ("estimated_calls", "unpriced_calls", "unfinished_calls", "uncounted_calls")
        cost = None if self.cost_usd is None else round(self.cost_usd, 8)
        return {k: getattr(self, k) for k in counts} | {"cost_usd": cost} | {k: getattr(self, k) for k in caveats}
