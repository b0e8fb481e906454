"""Fitting what a cache read weighs to an account's own readings. docs/plan.md gives the method in words."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import exp, log
from statistics import median
from typing import NamedTuple

from pitboard.parsers.events import Reading
from pitboard.support.config import Plan
from pitboard.usage import plan
from pitboard.usage.plan import READING_LAG, PlanAccount
from pitboard.usage.weights import Load, PlanWeights, ReadWeight, Scale, WeightSource, weight

LONGEST_FITTED_WINDOW = 1440  # minutes; a week's meter moves too slowly to tell reads from the rest
SPAN_POINTS = 4  # Readings are whole percents, so a smaller rise is mostly rounding.
LATEST_WINDOWS = 15
_LATEST_WEEKS = 2
_EARLIER_CALLS_SECONDS = 600
_CANDIDATES = (0, *(round(10 ** (step / 10), 4) for step in range(-28, 1)))
_SPANS_A_BLOCK = 8
_FEWEST_IN_BLOCK = 3
_FEWEST_SPANS = 7
_LARGEST_MISS = 0.7  # A span that is off by more than twice had use elsewhere, and counts as no worse than this.
_LEAST_MISS = 0.03  # No meter is trusted to be more regular than this.
_UNEXPLAINED = 0.25  # If spans miss by more than this under every weight, the meter counts something else.
_INDEPENDENT_PART = 0.5  # Neighbouring spans share their errors, so each counts as this part of an observation.
_KEPT_A_BLOCK = 0.93  # Older readings fade, since a plan's weights can change.
_TAIL = 0.05  # of the belief, on each side of the range


class Lateness(NamedTuple):
    """What a reading does not include yet."""

    calls: int = 0
    seconds: float = 0


_ON_TIME = Lateness()
_LATE_BY = (
    _ON_TIME,
    Lateness(calls=1),
    Lateness(calls=2),
    *(Lateness(seconds=each) for each in (15, 30, 60, 120, 240)),
)


class TimedLoad(NamedTuple):
    at: float
    fresh: float
    cached: float


class Loads:
    """One account's calls as running sums, from which the load between any two moments follows."""

    def __init__(self, calls: Iterable[TimedLoad]) -> None:
        ordered = sorted(calls)
        self._times = [call.at for call in ordered]
        self._fresh = [0.0, *accumulate(call.fresh for call in ordered)]
        self._cached = [0.0, *accumulate(call.cached for call in ordered)]

    def between(self, start: float, end: float, late_by: Lateness = _ON_TIME) -> Load:
        """Return the load after `start` and up to `end`, with both moved back by that much."""
        first = max(0, bisect_right(self._times, start - late_by.seconds) - late_by.calls)
        last = max(0, bisect_right(self._times, end - late_by.seconds) - late_by.calls)
        return Load(self._fresh[last] - self._fresh[first], self._cached[last] - self._cached[first])

    def of_rise(self, start: Reading, end: Reading, late_by: Lateness = _ON_TIME) -> Load:
        return self.between(start.at + READING_LAG, end.at + READING_LAG, late_by)

    def weighed(self, read_weight: float) -> plan.WeightBetween:
        return lambda start, end: weight(self.between(start, end), read_weight)


def periods_to_fit(
    readings: Mapping[tuple[PlanAccount, int], Sequence[Reading]], account: PlanAccount
) -> dict[int, list[list[Reading]]]:
    """Return the latest rising runs of each of the account's meters, by the window's minutes."""
    found = {}
    for (owner, minutes), seen in readings.items():
        if owner == account:
            most = LATEST_WINDOWS if minutes <= LONGEST_FITTED_WINDOW else _LATEST_WEEKS
            found[minutes] = plan.periods(seen)[-most:]
    return found


def first_moment(periods: Mapping[int, Sequence[Sequence[Reading]]]) -> float:
    """Return the time from which a fit to these runs needs the calls."""
    return min(runs[0][0].at for runs in periods.values()) - _EARLIER_CALLS_SECONDS


def fit(provider: str, periods: Mapping[int, Sequence[Sequence[Reading]]], loads: Loads, config: Plan) -> PlanWeights:
    """Return an account's weights, given each of its meters' rising runs by the window's minutes."""
    shortest = min(periods)
    read = PlanWeights.unfitted(provider, config).read
    if read.source is WeightSource.ASSUMED and shortest <= LONGEST_FITTED_WINDOW:
        read = _fit_read_weight(periods[shortest], loads, read)
    scales = []
    for minutes, runs in sorted(periods.items()):
        if points := plan.fit_scale(runs, loads.weighed(read.value)):
            scales.append(Scale(minutes, points))
    read_at = max(run[-1].at for runs in periods.values() for run in runs)
    return PlanWeights(read, tuple(scales), read_at)


class _Block(NamedTuple):
    """Some neighbouring spans of one window. Each block has its own scale, so a change of plan bends nothing."""

    observations: int
    misses: dict[Lateness, list[float]]  # for each lateness, how badly each candidate explains the spans


def _fit_read_weight(periods: Sequence[Sequence[Reading]], loads: Loads, assumed: ReadWeight) -> ReadWeight:
    """Go through the readings in order, and take a new fit only where it predicts the next block no worse."""
    candidates = sorted({*_CANDIDATES, assumed.value})
    kept = assumed
    observations = 0.0
    misses = {late_by: [0.0] * len(candidates) for late_by in _LATE_BY}
    for block in _blocks(periods, loads, candidates):
        if observations >= _FEWEST_SPANS:
            late_by = min(_LATE_BY, key=lambda each: min(misses[each]))
            new = _belief(candidates, misses[late_by], observations, assumed)
            later = dict(zip(candidates, block.misses[late_by], strict=True))
            is_explained = min(misses[late_by]) <= _UNEXPLAINED * observations
            if is_explained and later[new.value] <= later[kept.value]:
                kept = new
        observations = observations * _KEPT_A_BLOCK + block.observations
        for late_by, added in block.misses.items():
            misses[late_by] = [old * _KEPT_A_BLOCK + new for old, new in zip(misses[late_by], added, strict=True)]
    return kept


def _blocks(periods: Sequence[Sequence[Reading]], loads: Loads, candidates: list[float]) -> Iterator[_Block]:
    for period in periods:
        spans = [span for span in plan.spans(period, SPAN_POINTS) if _has_calls(loads, *span)]
        for first in range(0, len(spans), _SPANS_A_BLOCK):
            own = spans[first : first + _SPANS_A_BLOCK]
            if len(own) < _FEWEST_IN_BLOCK:
                continue
            misses = {}
            for late_by in _LATE_BY:
                rises = [(end.percent - start.percent, loads.of_rise(start, end, late_by)) for start, end in own]
                misses[late_by] = [_miss(rises, candidate) for candidate in candidates]
            yield _Block(len(own) - 1, misses)


def _has_calls(loads: Loads, start: Reading, end: Reading) -> bool:
    return loads.of_rise(start, end).fresh > plan.LEAST_PRICED


def _miss(rises: list[tuple[float, Load]], read_weight: float) -> float:
    """Return how far the rises are from being one multiple of their weights, as a sum of logarithms."""
    ratios = [log(points / max(plan.LEAST_PRICED, weight(load, read_weight))) for points, load in rises]
    usual = median(ratios)
    return sum(min(_LARGEST_MISS, abs(ratio - usual)) for ratio in ratios)


def _belief(candidates: list[float], misses: list[float], observations: float, assumed: ReadWeight) -> ReadWeight:
    """Return the middle and the range of what is plausible, given the assumption and the misses."""
    floor = _LEAST_MISS * observations
    best = min(misses) + floor
    plausible = [
        _prior(candidate, assumed) * ((miss + floor) / best) ** (-observations * _INDEPENDENT_PART)
        for candidate, miss in zip(candidates, misses, strict=True)
    ]
    up_to = list(accumulate(plausible))
    low, middle, high = (bisect_right(up_to, part * up_to[-1]) for part in (_TAIL, 0.5, 1 - _TAIL))
    # The candidates are steps, and the truth may lie on either side of the best.
    low = min(low, max(0, middle - 1))
    high = max(high, min(len(candidates) - 1, middle + 1))
    return ReadWeight(candidates[middle], candidates[low], candidates[high], WeightSource.FITTED)


def _prior(candidate: float, assumed: ReadWeight) -> float:
    """Return how plausible a weight is before any reading: most near the assumption, and nowhere impossible."""
    if not candidate:
        return 1  # It stands for all that is too small to tell from nothing.
    return 0.1 + exp(-(log(candidate / assumed.value) ** 2) / 2)
