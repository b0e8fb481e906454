"""What a call takes from a plan. Its weight is to a plan what its cost is to an API key.

A weight is counted in dollars of fresh input at the model's own price, so that models compare as their prices do.
"""

from enum import StrEnum
from typing import NamedTuple, Protocol

from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Plan

LOWEST_ASSUMED = 0.004  # the least that anyone has fitted
LIST_READ_WEIGHT = 0.1  # what most price lists charge for a cache read, as a part of fresh input
PLAN_SECONDS = 8 * 86_400  # An account that has had no reading for this long has no plan.
_DAY_MINUTES = 1440


class WeightSource(StrEnum):
    ASSUMED = "assumed"
    FITTED = "fitted"
    CONFIG = "config"


class ReadWeight(NamedTuple):
    """What a cached token weighs, as a part of a fresh input token."""

    value: float
    low: float
    high: float
    source: WeightSource

    @classmethod
    def assumed(cls, provider: str) -> "ReadWeight":
        known = PROVIDERS.get(provider)
        value = LIST_READ_WEIGHT
        if known and known.assumed_read_weight:
            value = known.assumed_read_weight
        return cls(value, LOWEST_ASSUMED, LIST_READ_WEIGHT, WeightSource.ASSUMED)

    @classmethod
    def from_config(cls, plan: Plan) -> "ReadWeight | None":
        given = plan.cache_read_weight
        return cls(given, given, given, WeightSource.CONFIG) if given >= 0 else None


class Weighable(Protocol):
    """Calls, split so that they can be weighed under any read weight."""

    @property
    def fresh(self) -> float:
        """Return the weight of all but the cache reads."""

    @property
    def cached(self) -> float:
        """Return what the cache reads would weigh if they were fresh input."""


class Load(NamedTuple):
    fresh: float = 0
    cached: float = 0


def weight(calls: Weighable, read_weight: float) -> float:
    return calls.fresh + read_weight * calls.cached


class Scale(NamedTuple):
    minutes: int  # of the meter's window
    points: float  # that one unit of weight takes from it


class PlanWeights(NamedTuple):
    """What is known of how one account's plan counts."""

    read: ReadWeight
    scales: tuple[Scale, ...] = ()  # the shortest window first
    read_at: float = 0  # the account's latest reading

    @classmethod
    def unfitted(cls, provider: str, plan: Plan) -> "PlanWeights":
        return cls(ReadWeight.from_config(plan) or ReadWeight.assumed(provider))

    def covers(self, at: float) -> bool:
        """Return whether the account still had its plan at that time."""
        return at < self.read_at + PLAN_SECONDS

    def of(self, calls: Weighable) -> float:
        return weight(calls, self.read.value)

    def scale(self, minutes: int) -> float | None:
        return next((each.points for each in self.scales if each.minutes == minutes), None)

    def unit(self, token: float = 0) -> "Unit":
        """Return how to say a weight. `token` is what a fresh token of the model in question weighs."""
        return Unit(is_weight=True, scale=self.scales[0] if self.scales else None, token=token)


class Unit(NamedTuple):
    """How an amount is said: in dollars, in percent of a window, or in fresh tokens while no scale is known."""

    is_weight: bool = False
    scale: Scale | None = None
    token: float = 0

    def percent(self, amount: float) -> float | None:
        return amount * self.scale.points if self.scale else None

    def figure(self, amount: float) -> str:
        """Return the amount as an estimate, without saying what a percent is of."""
        if self.scale:
            return text.percent(amount * self.scale.points, estimated=True)
        if self.token:
            return f"~{text.tokens(round(amount / self.token))} fresh tokens"
        return text.dollars(amount, estimated=True)

    def words(self, amount: float) -> str:
        if not self.scale:
            return self.figure(amount)
        whole = "this window" if self.scale.minutes <= _DAY_MINUTES else "the week"
        return f"{self.figure(amount)} of {whole}"


DOLLARS = Unit()
