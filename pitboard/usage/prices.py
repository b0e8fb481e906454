"""What a model charges."""

import os
import re
from typing import Any, NamedTuple

import orjson

from pitboard.parsers.events import FLEX
from pitboard.support.config import PriceOverride
from pitboard.support.errors import PitboardError

US_ONLY_FACTOR = 1.1  # also what Bedrock adds for keeping a call in any one region
SEARCH_FEE = 0.01  # dollars for a search of the web, at Anthropic and at OpenAI
_FLEX_FACTOR = 0.5
_FIRST_WITH_REGIONAL_PRICE = 4.5
_FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos")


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


class Price(NamedTuple):
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    fast: float = 1
    window: int | None = None
    min_cacheable: int | None = None
    long: tuple[int, float, float] | None = None  # above this context: the input and the output factor
    estimated: bool = False  # the model is unknown, and this is its family's price
    surcharge: float = 1  # for the region or the tier that the model's id names

    def cost(
        self,
        input: int,
        output: int,
        cache_read: int,
        cache_write: int,
        write_1h: int,
        context: int = 0,
        fast: bool = False,
        us_only: bool = False,
        searches: int = 0,
    ) -> Cost:
        scale = out_scale = self.surcharge * (self.fast if fast else 1) * (US_ONLY_FACTOR if us_only else 1) / 1e6
        if self.long and context > self.long[0]:
            scale, out_scale = scale * self.long[1], scale * self.long[2]
        written = (cache_write - write_1h) * self.cache_write_5m + write_1h * self.cache_write_1h
        read = cache_read * self.cache_read
        tokens = input * self.input * scale, output * self.output * out_scale, read * scale, written * scale
        return Cost(*tokens, searches * SEARCH_FEE)


def canonical(model: str) -> str:
    """The table's name for a model, without its date, `[1m]`, or a cloud's or a gateway's additions."""
    name = re.sub(r"^.*(?:anthropic[./]|openai/|[-./:_](?=claude-|gpt-\d))", "", model[:300].lower())
    name = re.sub(r"\[.*|@.*|(?:-v\d+)?:(?:\d|flex|thinking|beta|nitro|floor).*|-v\d+$|-thinking$", "", name)
    name = re.sub(r"-(?:\d{8}|\d{4}-\d\d-\d\d|latest)$", "", name).replace(".", "-")
    return re.sub(r"^claude-([\d-]+)-([a-z]+)$", r"claude-\2-\1", name).removesuffix("-0")


def family(model: str) -> str:
    """opus, sonnet, gpt, gpt-mini and so on; "" if the name says nothing."""
    name = canonical(model)
    if name.startswith("gpt-"):
        return "-".join(["gpt", *(word for word in name.split("-")[1:] if word.isalpha() and word != "codex")])
    return next((word for word in _FAMILIES if word in name), "")


def _version(name: str) -> float:
    major, minor, *_ = (*re.findall(r"\d{1,4}", name), "0", "0")
    return int(major) + int(minor) / 10 if major != "0" else 1e9  # an alias means the newest


def _surcharge(model: str) -> float:
    """Bedrock's `global.` profiles are at the list price, and so are models from before it had two prices."""
    if model.endswith(FLEX):
        return _FLEX_FACTOR
    is_regional = re.search(r"(?:^|/)(?!global\.)[a-z-]{2,6}\.anthropic\.", model[:300].lower())
    return US_ONLY_FACTOR if is_regional and _version(canonical(model)) >= _FIRST_WITH_REGIONAL_PRICE else 1


def _price(row: dict[str, Any]) -> Price:
    given = row["input"]
    usual: dict[str, Any] = {"cache_read": given / 10, "cache_write_5m": given * 1.25, "cache_write_1h": given * 2}
    return Price(**usual | row)._replace(long=tuple(row["long"]) if "long" in row else None)


class Prices:
    def __init__(self, overrides: dict[str, PriceOverride] | None = None) -> None:
        with open(os.path.join(os.path.dirname(__file__), "prices.json"), "rb") as file:
            self._rows: dict[str, dict[str, Any]] = orjson.loads(file.read())["models"]
        for model, override in (overrides or {}).items():
            given = {key: value for key, value in override._asdict().items() if value >= 0}
            row = self._rows[canonical(model)] = self._rows.get(canonical(model), {}) | given
            if "input" not in row or "output" not in row:
                raise PitboardError(f'config.toml: prices."{model}" is a new model. Give it both input and output.')
        self.thresholds = sorted({row["long"][0] for row in self._rows.values() if "long" in row})
        self._found: dict[str, Price | None] = {}
        self._set_by_user = set(overrides or ())

    def of(self, model: str) -> Price | None:
        """None if neither the model nor its family is known."""
        if model not in self._found:
            price = self._look_up(canonical(model))
            if price and model not in self._set_by_user:  # a price given for this very id includes any surcharge
                price = price._replace(surcharge=price.surcharge * _surcharge(model))
            self._found[model] = price
        return self._found[model]

    def _look_up(self, name: str) -> Price | None:
        if name in self._rows:
            return _price(self._rows[name])
        if name.endswith("-fast") and (usual := self._look_up(canonical(name.removesuffix("-fast")))):
            return usual._replace(surcharge=usual.fast, fast=1)  # a gateway's name for fast mode
        kin = family(name)
        relatives = [known for known in self._rows if kin and family(known) == kin]
        if not relatives and kin.startswith("gpt"):
            relatives = [known for known in self._rows if family(known) == "gpt"]
        if not relatives:
            return None
        nearest = min(relatives, key=lambda known: abs(_version(known) - _version(name)))
        return _price(self._rows[nearest])._replace(estimated=True, min_cacheable=None)
