"""Prices per token, for analyses that go through every call."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from pitboard.usage.prices import Prices


class Rates(NamedTuple):
    """Dollars per token, with every surcharge applied. All 0 for an unpriced model."""

    input: float = 0
    output: float = 0
    read: float = 0
    write_5m: float = 0
    write_1h: float = 0

    def of_sending(self, input: int, cache_write: int, write_1h: int) -> float:
        """The cost of the part of a prompt that was not read from the cache."""
        return input * self.input + (cache_write - write_1h) * self.write_5m + write_1h * self.write_1h


class RateCard(dict[tuple[str, bool, bool, int], Rates]):
    """Keyed by model, fast, US only and context. `of` rounds the context down to its tier, so there are few keys."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._lowest_tier = min(prices.thresholds, default=0)

    def of(self, model: str, fast: bool, us_only: bool, context: int) -> Rates:
        tier = 0
        if context > self._lowest_tier and (price := self.prices.of(model)) and price.long and context > price.long[0]:
            tier = price.long[0] + 1
        return self[model, fast, us_only, tier]

    def each(
        self, models: Sequence[str], fast: Sequence[bool], us_only: Sequence[bool], contexts: Sequence[int]
    ) -> list[Rates]:
        prices = filter(None, map(self.prices.of, set(models)))
        if any(price.long and max(contexts) > price.long[0] for price in prices):
            return list(map(self.of, models, fast, us_only, contexts))
        return list(map(self.__getitem__, zip(models, fast, us_only, repeat(0))))

    def __missing__(self, key: tuple[str, bool, bool, int]) -> Rates:
        model, fast, us_only, context = key
        self[key] = Rates()
        if price := self.prices.of(model):
            hour = price.cost(0, 0, 0, 1, 1, context, fast, us_only).cache_write
            self[key] = Rates(*price.cost(1, 1, 1, 1, 0, context, fast, us_only)[:4], hour)
        return self[key]
