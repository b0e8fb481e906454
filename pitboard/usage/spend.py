"""Tokens and dollars, added up."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import add
from typing import Any

from pitboard.parsers.events import Call
from pitboard.support.text import dollars
from pitboard.usage.prices import Cost, Prices, PriceSource

_NEARLY_NONE = 0.05


@dataclass(slots=True)
class Spend:
    model_calls: int = 0
    tool_calls: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: Cost = Cost()  # noqa: RUF009
    estimated_calls: int = 0  # priced as an earlier version of their model
    unpriced_calls: int = 0
    unfinished_calls: int = 0  # never got their final usage, so output is a lower bound
    uncounted_calls: int = 0  # their logs lack their counts, so tokens and cost are lower bounds
    fresh: float = 0  # With `cached`, this gives the weight on a plan: see weights.py.
    cached: float = 0

    @classmethod
    def of(cls, call: Call, prices: Prices, entries: int = 1) -> "Spend":
        """Return what a call used and cost. It may be the sum of several `entries` that are priced alike."""
        rates = prices.rates_of(call)
        fresh, cached = rates.load(call)
        return cls(
            model_calls=call.counts,
            input=call.input,
            output=call.output,
            cache_read=call.cache_read,
            cache_write=call.cache_write,
            cost=rates.cost(call),
            estimated_calls=entries if rates.source is PriceSource.GUESSED else 0,
            unpriced_calls=0 if rates.is_known else entries,
            unfinished_calls=int(call.counts and not call.stop),
            uncounted_calls=int(call.is_uncounted),
            fresh=fresh,
            cached=cached,
        )

    def times(self, factor: int) -> "Spend":
        counts = {name: getattr(self, name) * factor for name in self.__slots__ if name != "cost"}
        return Spend(**counts, cost=Cost._make(part * factor for part in self.cost))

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
        self.fresh += other.fresh
        self.cached += other.cached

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
    def can_be_weighed(self) -> bool:
        """Return whether it has calls, and nearly all of them have a price and counts."""
        return bool(self.fresh) and self.unpriced_calls + self.uncounted_calls <= _NEARLY_NONE * self.model_calls

    @property
    def cost_usd(self) -> float | None:
        """Return the known part of the cost, or None if no part of it is known."""
        if self.cost_is_partial and not self.cost.total:
            return None
        return self.cost.total

    @property
    def cost_text(self) -> str:
        """Return the cost as text, with ~ if part is estimated, and + if part is unpriced or uncounted."""
        words = dollars(self.cost_usd, estimated=bool(self.estimated_calls))
        if self.cost_is_partial and self.cost.total:
            words += "+"
        return words

    def as_json(self) -> dict[str, Any]:
        return {
            "model_calls": self.model_calls,
            "tool_calls": self.tool_calls,
            "input": self.input,
            "output": self.output,
            "cache_read": self.cache_read,
            "cache_write": self.cache_write,
            "cost_usd": None if self.cost_usd is None else round(self.cost_usd, 8),
            "estimated_calls": self.estimated_calls,
            "unpriced_calls": self.unpriced_calls,
            "unfinished_calls": self.unfinished_calls,
            "uncounted_calls": self.uncounted_calls,
        }
