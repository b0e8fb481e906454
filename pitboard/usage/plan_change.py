"""Whether what one percent of a plan buys has moved, or only the work has. docs/plan.md gives the method in words."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from math import exp, log, sqrt
from statistics import median, median_high
from typing import NamedTuple

from pitboard.parsers.events import Reading
from pitboard.usage import plan
from pitboard.usage.weight_fit import SPAN_POINTS, Loads
from pitboard.usage.weights import ReadWeight, weight

FEWEST_POINTS = 10  # A window that rose less is mostly rounding.
# A span that is this many times off the usual one had use elsewhere, or has a large call that belongs to its neighbour.
_ODD_FROM = 1.4
_FEWEST_WINDOWS = 3  # on each side of a change
_SMALLEST_SHIFT = log(1.2)
_MOSTLY = 0.5
_LEAST_NOISE = 0.04
_SURE_FROM = 4.5  # standard errors
_DEVIATION_A_MISS = 1.48  # turns a median miss into a standard deviation
_LARGEST_MODEL_SHIFT = 0.35  # If more of the weight has moved between models, their own weights may be the cause.


class WindowWork(NamedTuple):
    """The work on this machine in one window."""

    readings: Sequence[Reading]  # a rising run
    tokens: int
    by_model: Mapping[str, float]  # weight

    @property
    def weight(self) -> float:
        return sum(self.by_model.values())


class Cause(StrEnum):
    PLAN = "plan"
    UNCLEAR = "unclear"  # The weight has moved, and so have the models.
    MODELS = "models"
    CACHE = "cache"  # The part of the tokens that is read from the cache has moved.


class PlanChange(NamedTuple):
    cause: Cause
    since: float
    factor: float  # on the weight that a percent buys or, where the user's mix is the cause, on the tokens
    windows: int  # since then


def weight_per_percent(runs: Sequence[Sequence[Reading]], loads: Loads, read_weight: float) -> float | None:
    """Return the weight that one point of these rising runs bought, leaving out odd spans."""
    spans = [span for run in runs for span in plan.spans(run, SPAN_POINTS)]
    spans = spans or [span for run in runs for span in plan.spans(run)]
    rises = [(weight(loads.of_rise(start, end), read_weight), end.percent - start.percent) for start, end in spans]
    rises = [(used, points) for used, points in rises if used > plan.LEAST_PRICED]
    if not rises:
        return None
    usual = median_high(used / points for used, points in rises)
    own = [(used, points) for used, points in rises if usual / _ODD_FROM <= used / points <= usual * _ODD_FROM]
    return sum(used for used, _ in own) / sum(points for _, points in own)


def find_change(windows: Sequence[WindowWork], loads: Loads, read: ReadWeight) -> PlanChange | None:
    """Return the change that these windows show beyond their noise, if any. They come oldest first."""

    def bought(window: WindowWork, read_weight: float) -> float:
        return weight_per_percent([window.readings], loads, read_weight) or 0

    windows = [each for each in windows if _points(each) >= FEWEST_POINTS and each.weight and bought(each, 0)]
    levels = [log(bought(each, read.value)) for each in windows]
    mixes = [log(each.tokens / each.weight) for each in windows]
    tokens = [level + mix for level, mix in zip(levels, mixes, strict=True)]
    if split := _sure_split(levels):
        shift = _shift(levels, split)
        at_the_ends = [_shift([log(bought(each, end)) for each in windows], split) for end in (read.low, read.high)]
        holds_throughout = all(other / shift > _MOSTLY for other in at_the_ends)
        if holds_throughout:
            cause = Cause.UNCLEAR if _model_shift(windows, split) > _LARGEST_MODEL_SHIFT else Cause.PLAN
            return PlanChange(cause, windows[split].readings[0].at, exp(shift), len(windows) - split)
    split = _sure_split(tokens)
    if split and _shift(mixes, split) / _shift(tokens, split) > _MOSTLY:
        cause = Cause.MODELS if _model_shift(windows, split) > _LARGEST_MODEL_SHIFT else Cause.CACHE
        return PlanChange(cause, windows[split].readings[0].at, exp(_shift(tokens, split)), len(windows) - split)
    return None


def _points(window: WindowWork) -> float:
    return window.readings[-1].percent - window.readings[0].percent


def _shift(levels: list[float], split: int) -> float:
    return median(levels[split:]) - median(levels[:split])


def _misses(levels: list[float], split: int) -> list[float]:
    """Return how far each level is from the median of its side."""
    before, after = median(levels[:split]), median(levels[split:])
    return [abs(level - (before if index < split else after)) for index, level in enumerate(levels)]


def _sure_split(levels: list[float]) -> int | None:
    """Return the index from which the levels have stepped up or down and stayed there, if that is beyond doubt."""
    if len(levels) < 2 * _FEWEST_WINDOWS:
        return None
    split = min(range(1, len(levels)), key=lambda index: sum(_misses(levels, index)))
    later = len(levels) - split
    if min(split, later) < _FEWEST_WINDOWS:
        return None
    shift = _shift(levels, split)
    if abs(shift) < _SMALLEST_SHIFT:
        return None
    noise = max(_LEAST_NOISE, _DEVIATION_A_MISS * median(_misses(levels, split)))
    error = noise * sqrt(1 / split + 1 / later)
    before = median(levels[:split])
    latest = levels[split:][-_FEWEST_WINDOWS - 1 :]
    has_stayed = sum((level - before) / shift > _MOSTLY for level in latest) >= _FEWEST_WINDOWS
    return split if has_stayed and abs(shift) >= _SURE_FROM * error else None


def _model_shift(windows: Sequence[WindowWork], split: int) -> float:
    """Return the part of the weight that went to other models after the split than before it."""

    def share(side: Sequence[WindowWork], model: str) -> float:
        return sum(each.by_model.get(model, 0) for each in side) / sum(each.weight for each in side)

    models = {model for each in windows for model in each.by_model}
    return sum(abs(share(windows[split:], model) - share(windows[:split], model)) for model in models) / 2
