"""What a call costs. Every command asks `Prices`, so that all of them give one price for one call."""

import os
import time
from bisect import bisect_right
from copy import copy
from datetime import UTC, datetime
from enum import Enum, auto
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from pitboard.parsers.events import Call
from pitboard.support.config import PriceOverride
from pitboard.support.errors import PitboardError
from pitboard.usage.model_names import US_ONLY_FACTOR, canonical, earlier_version, newest_version, surcharge
from pitboard.usage.weights import Load

TABLE = os.path.join(os.path.dirname(__file__), "prices.json")
_SEARCH_FEE = 0.01  # dollars for a search of the web, at Anthropic and at OpenAI
_DAY = 86_400


class PriceSource(Enum):
    UNKNOWN = auto()
    LISTED = auto()  # in the table or the config
    GUESSED = auto()  # from an earlier version of the model
    STATED = auto()  # by the tool that made the call
    LOCAL = auto()  # the model runs on the user's own machine


class Cost(NamedTuple):
    """Dollars, by kind of token, and for what is not known by the token."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    fees: float = 0

    @property
    def total(self) -> float:
        return self.input + self.output + self.cache_read + self.cache_write + self.fees


class Rates(NamedTuple):
    """Dollars for one token of each kind, with every surcharge applied. All are 0 if the price is unknown."""

    input: float = 0
    output: float = 0
    read: float = 0
    write_5m: float = 0
    write_1h: float = 0
    search: float = 0
    flat: float = 0  # for a row that states a cost and has no tokens
    source: PriceSource = PriceSource.UNKNOWN

    @property
    def is_known(self) -> bool:
        return self.source is not PriceSource.UNKNOWN

    def write(self, long_cache: bool | None) -> float:
        return self.write_1h if long_cache else self.write_5m

    def weighed(self, read_weight: float, scale: float = 1) -> "Rates":
        """Return what each token takes from a plan, which counts a written token as a fresh one."""
        fresh = self.input * scale
        return Rates(fresh, self.output * scale, fresh * read_weight, fresh, fresh, 0, self.flat * scale, self.source)

    def load(self, call: Call) -> Load:
        """Return the call's weight in its two parts. Under any read weight it equals its cost at `weighed` rates."""
        fresh = (call.input + call.cache_write) * self.input + call.output * self.output + self.flat
        return Load(fresh, call.cache_read * self.input)

    def of_sending(self, input: int, cache_write: int, write_1h: int) -> float:
        """Return the cost of the part of a prompt that was not read from the cache."""
        return input * self.input + (cache_write - write_1h) * self.write_5m + write_1h * self.write_1h

    def cost(self, call: Call) -> Cost:
        return Cost(
            input=call.input * self.input,
            output=call.output * self.output,
            cache_read=call.cache_read * self.read,
            cache_write=self.of_sending(0, call.cache_write, call.write_1h),
            fees=call.searches * self.search + self.flat,
        )


class LongContext(NamedTuple):
    above: int  # tokens of context
    input_factor: float
    output_factor: float


class Price(NamedTuple):
    """A model's entry in the table, in dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    fast: float = 1
    window: int | None = None
    min_cacheable: int | None = None
    long: LongContext | None = None
    estimated: bool = False  # the model is unknown, and this is the price of an earlier version
    surcharge: float = 1  # for the region or the tier that the model's id names

    def rates(self, context: int = 0, fast: bool = False, us_only: bool = False) -> Rates:
        """Return the dollars for one token of each kind, in a call with a context of that size."""
        scale = self.surcharge / 1e6
        if fast:
            scale *= self.fast
        if us_only:
            scale *= US_ONLY_FACTOR
        prompt = scale
        output = scale
        if self.long and context > self.long.above:
            prompt *= self.long.input_factor
            output *= self.long.output_factor
        return Rates(
            input=self.input * prompt,
            output=self.output * output,
            read=self.cache_read * prompt,
            write_5m=self.cache_write_5m * prompt,
            write_1h=self.cache_write_1h * prompt,
            search=_SEARCH_FEE,
            source=PriceSource.GUESSED if self.estimated else PriceSource.LISTED,
        )


# A stated cost is one figure. It is split among the kinds of token in the proportions that most models charge.
_USUAL_PROPORTIONS = Rates(input=1, output=5, read=0.1, write_5m=1.25, write_1h=2)


class Prices:
    def __init__(self, overrides: dict[str, PriceOverride] | None = None) -> None:
        with open(TABLE, "rb") as file:
            self._rows: dict[str, dict[str, Any]] = orjson.loads(file.read())["models"]
        self._overrides: dict[str, dict[str, float]] = {}
        for model, override in (overrides or {}).items():
            given = {key: value for key, value in override._asdict().items() if value >= 0}
            name = canonical(model)
            self._overrides[name] = given
            row = self._rows.setdefault(name, {}) | given
            if "input" not in row or "output" not in row:
                raise PitboardError(f'config.toml: prices."{model}" is a new model.', "Give it both input and output.")
        self._set_by_user = set(overrides or ())
        versions = [version for row in self._rows.values() for version in (row, *row.get("changes", {}).values())]
        self.thresholds = sorted({version["long"][0] for version in versions if version.get("long")})
        self._dated: dict[str, list[tuple[float, Price]]] = {}
        self._rates: dict[tuple[str, int, int, bool, bool], Rates] = {}
        self._read_weight: float | None = None
        self._scale = 1.0
        self._is_of_today = False

    def weighed(self, read_weight: float, scale: float = 1) -> "Prices":
        """Return these prices as a plan counts them: a cost is then a weight, or with a meter's scale a percent."""
        other = copy(self)
        other._rates = {}
        other._read_weight = read_weight
        other._scale = scale
        return other

    def of_todays_models(self) -> "Prices":
        """Return prices under which each call pays what the newest version of its model costs today."""
        other = copy(self)
        other._rates = {}
        other._dated = {}
        other._is_of_today = True
        return other

    def _as_counted(self, rates: Rates) -> Rates:
        return rates if self._read_weight is None else rates.weighed(self._read_weight, self._scale)

    def cost(self, call: Call) -> Cost:
        return self.rates_of(call).cost(call)

    def rates_of(self, call: Call) -> Rates:
        """Return what this call paid for each token. Its tool's figure stands in if the table lacks its model."""
        if call.is_local:
            return Rates(source=PriceSource.LOCAL)
        listed = self.rates(call.model, call.at, call.context, call.fast, call.us_only)
        if call.stated_usd and listed.source is not PriceSource.LISTED:
            price = self.of(call.model, call.at)
            proportions = price.rates(call.context, call.fast, call.us_only) if price else _USUAL_PROPORTIONS
            return self._as_counted(_split(call, proportions))
        return listed

    def rates(self, model: str, at: float = 0, context: int = 0, fast: bool = False, us_only: bool = False) -> Rates:
        """Return the table's rates at that time, or today's for 0."""
        at = at or time.time()
        key = model, int(at // _DAY), bisect_right(self.thresholds, context - 1), fast, us_only
        if key not in self._rates:
            price = self.of(model, at)
            self._rates[key] = self._as_counted(price.rates(context, fast, us_only)) if price else Rates()
        return self._rates[key]

    def of(self, model: str, at: float = 0) -> Price | None:
        """Return the model's entry at that time, or today's for 0. Return None if there is none to go by."""
        dated = self._prices_over_time(model)
        if not dated:
            return None
        _, price = dated[bisect_right(dated, at or time.time(), key=itemgetter(0)) - 1]
        return price

    def is_steady(self, model: str, first: float, last: float, largest_context: int) -> bool:
        """Return whether its rates were the same between those times for every context up to that size."""
        price = self.of(model, first)
        if not price:
            return True
        if price.long and largest_context > price.long.above:
            return False
        return price is self.of(model, last)

    def _prices_over_time(self, model: str) -> list[tuple[float, Price]]:
        """Return each price that the model has had, with the time from which it applies."""
        if model not in self._dated:
            # A price that the user set for this very id already includes the surcharge.
            factor = 1 if model in self._set_by_user else surcharge(model)
            name = canonical(model)
            dated = self._look_up(name)
            if self._is_of_today:
                newest = self._look_up(newest_version(name, self._rows) or name)
                dated = [(float("-inf"), price) for since, price in newest if since <= time.time()][-1:]
            self._dated[model] = [(since, price._replace(surcharge=price.surcharge * factor)) for since, price in dated]
        return self._dated[model]

    def _look_up(self, name: str) -> list[tuple[float, Price]]:
        """Return the dated prices of a canonical name, or those of an earlier version if the table lacks it."""
        if name in self._rows:
            return _dated_prices(self._rows[name], self._overrides.get(name, {}))
        if name.endswith("-fast"):  # Gateways name fast mode in this way.
            usual = self._look_up(canonical(name.removesuffix("-fast")))
            return [(since, price._replace(surcharge=price.fast, fast=1)) for since, price in usual]
        if earlier := earlier_version(name, self._rows):
            known = self._look_up(earlier)
            return [(since, price._replace(estimated=True, min_cacheable=None)) for since, price in known]
        return []


def _dated_prices(row: dict[str, Any], override: dict[str, float]) -> list[tuple[float, Price]]:
    """Return the row's first price and each change to it, with the time from which it applies."""
    first = {key: value for key, value in row.items() if key != "changes"}
    dated = [(float("-inf"), _price(first | override))]
    for day, change in sorted(row.get("changes", {}).items()):
        since = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        dated.append((since, _price(first | change | override)))
    return dated


def _price(row: dict[str, Any]) -> Price:
    """Return the row as a price. Cache rates that it leaves out are the usual parts of its input rate."""
    given = row["input"]
    usual: dict[str, Any] = {"cache_read": given / 10, "cache_write_5m": given * 1.25, "cache_write_1h": given * 2}
    long = LongContext(*row["long"]) if row.get("long") else None
    return Price(**usual | row)._replace(long=long)


def _split(call: Call, proportions: Rates) -> Rates:
    """Return rates in those proportions that add up to the cost which the call's tool stated."""
    by_token = proportions._replace(search=0).cost(call).total
    if not by_token:
        return Rates(flat=call.stated_usd, source=PriceSource.STATED)
    scale = call.stated_usd / by_token
    return Rates(
        input=proportions.input * scale,
        output=proportions.output * scale,
        read=proportions.read * scale,
        write_5m=proportions.write_5m * scale,
        write_1h=proportions.write_1h * scale,
        source=PriceSource.STATED,
    )
