"""Plan meters: official readings, extended between readings by what this user's own calls have been worth."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple
from zlib import crc32

from pitboard.parsers.events import Reading
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.files import real_path
from pitboard.usage.weights import ReadWeight

# Such a function returns the weight of the local calls after one moment and up to another.
WeightBetween = Callable[[float, float], float]

_HOUR = 3600
_DAY = 86_400
LONGEST_WINDOW = 7 * _DAY
SAME_RESET = 300  # Reset times wobble by seconds between responses.
READING_LAG = 2  # A call's line can be dated just after the reading that it caused.
LEAST_PRICED = 1e-5  # A smaller weight is that of unpriced calls, which tell nothing of a scale.
_SPAN_POINTS = 2  # Readings are rounded, so a smaller rise says little.
# Calls within the lag of a span's ends may be on the wrong side, or not made yet, so a span must be far longer.
_SHORTEST_SPAN = 5 * READING_LAG
_FEWEST_SPANS = 3
_LATEST_SPANS = 40
_SHORT_LOOKBACK = 1800  # seconds
_SHORTEST_SLOPE = 120  # seconds, for the short lookback
_FEWEST_POINTS_FOR_FORECAST = 5  # Below this, the recent rate is mostly that of the window before.
_SLOWEST_RESPONSE = 900  # seconds
_SMALLEST_FALL = 3  # points
_CERTAIN_FALL = 10  # points
_HIGHEST_ESTIMATE = 99.0  # Only a report may say that the plan is full.
_SMALLEST_ESTIMATE = 0.05  # points


def accounts_by_root(config: Config) -> dict[str, str]:
    """Return the account of each home folder. Folders that are not listed belong to the account ""."""
    return {real_path(path): name for name, account in config.accounts.items() for path in account.folders}


class PlanAccount(NamedTuple):
    """Whose plan it is."""

    provider: str
    name: str = ""  # from the config; "" for the default account

    @classmethod
    def of_folder(cls, config: Config, provider: str, root: str) -> "PlanAccount":
        return cls(provider, accounts_by_root(config).get(root, ""))

    @property
    def key(self) -> str:
        """Return a name for its files. An account's name may hold any character, and a file's name may not."""
        return f"{self.provider}-{crc32(self.name.encode()):08x}"

    @property
    def label(self) -> str:
        """Return its name for the screen, such as "Claude" or "Claude work"."""
        return text.one_line(f"{self.provider.title()} {self.name}", 24)


class Outlook(StrEnum):
    """What the rules of pacing make of a meter."""

    LASTS = "lasts"
    RUNS_OUT = "runs_out"  # by use that no rule holds
    IN_RESERVE = "in_reserve"
    STALE = "stale"  # No rule holds anyone until the next reading.
    LEARNING = "learning"  # The pace is unknown until the meter has a scale.


class PlanMeter(NamedTuple):
    minutes: int
    percent: float
    estimated: bool  # calls have been made since the last official reading
    resets_at: float
    per_hour: float | None
    local_per_hour: float | None  # the part of that which calls on this machine explain
    elsewhere: float  # points of this window that no local call explains
    full_at: float | None  # only if before the reset
    provider: str = ""
    account: str = ""
    by_host: tuple[tuple[str, float], ...] = ()  # the points that each other host used, most first
    read_weight: ReadWeight | None = None
    saved: float | None = None  # points of this window that rotations have saved, net; below 0 for a loss
    outlook: Outlook | None = None  # None while no rule bears on it

    @property
    def window(self) -> str:
        return text.window(self.minutes)

    @property
    def owner(self) -> str:
        return PlanAccount(self.provider, self.account).label

    def warns(self, warn_at: float) -> bool:
        return self.percent >= warn_at * 100 or self.full_at is not None

    def forecast(self, now: float) -> str:
        resets = f"resets {text.clock(self.resets_at, now)}"
        if self.percent >= 100:
            return f"full, {resets}"
        if self.full_at is not None:
            early = text.duration(self.resets_at - self.full_at)
            return f"full at ~{text.clock(self.full_at, now)}, {early} before reset"
        return f"on pace, {resets}" if self.per_hour else resets


def by_reset(readings: Iterable[Reading]) -> list[list[Reading]]:
    """Group one meter's readings by the reset that they lead up to."""
    groups: list[list[Reading]] = []
    for reading in sorted(readings, key=lambda r: r.resets_at):
        if not groups or reading.resets_at - groups[-1][-1].resets_at > SAME_RESET:
            groups.append([])
        groups[-1].append(reading)
    return groups


def periods(readings: Iterable[Reading]) -> list[list[Reading]]:
    """Split one meter's readings into rising runs, each ended by a reset or by a fall of the meter.

    Idle sessions repeat old figures, so a reading that is merely later than a higher one is left out.
    """
    return [_rising(run) for group in by_reset(readings) for run in _between_falls(group)]


def _rising(run: list[Reading]) -> list[Reading]:
    """Return the first reading of each level that the meter reached, in order."""
    kept: list[Reading] = []
    for reading in sorted(run, key=lambda each: (-each.percent, each.at)):
        if not kept or (reading.percent < kept[-1].percent and reading.at < kept[-1].at):
            kept.append(reading._replace(confirmed_at=None))
    return kept[::-1]


def current_periods(
    readings: Mapping[tuple[PlanAccount, int], Sequence[Reading]], now: float
) -> dict[tuple[PlanAccount, int], list[Reading]]:
    """Return the readings so far of each meter that is open, by account and the window's minutes.

    After a login to another plan, the meters are those of the newest response, even if the other plan resets later.
    """
    newest = {}
    switched_at: dict[PlanAccount, float] = defaultdict(float)
    for (account, minutes), seen in sorted(readings.items()):
        # A reset further off than its window is long comes from a wrong clock, and would never expire.
        groups = by_reset(each for each in seen if each.resets_at < now + minutes * 60 + _DAY)
        if not groups:
            continue
        # Only the plan that resets last is believed on a reading that may be an idle session's old one.
        heard = [max(each.confirmed_at or 0 for each in group) for group in groups[:-1]]
        heard.append(max(each.confirmed_at or each.at for each in groups[-1]))
        heard_at, chosen = max(zip(heard, range(len(groups)), strict=True))
        newest[account, minutes] = heard_at, groups[chosen]
        if any(group is not groups[chosen] and group[0].resets_at > heard_at + SAME_RESET for group in groups):
            switched_at[account] = max(switched_at[account], min(each.at for each in groups[chosen]))
    current = {}
    for (account, minutes), (heard_at, group) in newest.items():
        if group[-1].resets_at > now and heard_at >= switched_at[account] - READING_LAG:
            current[account, minutes] = periods(group)[-1]
    return current


def _between_falls(group: list[Reading]) -> list[list[Reading]]:
    """Split the readings where the meter fell. A provider may give use back, or raise the limit, before the reset."""
    sightings = [(reading.at, False, reading) for reading in group]
    sightings += [(reading.confirmed_at, True, reading) for reading in group if reading.confirmed_at]
    runs: list[list[Reading]] = [[]]
    fell_at = 0.0
    high = 0.0
    high_at = 0.0
    for at, is_confirmed, reading in sorted(sightings, key=itemgetter(0, 1)):
        if is_confirmed and _is_fall(high, reading.percent, at - high_at):
            runs.append([])
            fell_at = at
            high = 0
        elif reading.confirmed_at and reading.confirmed_at < fell_at:
            continue  # It is from before the fall, however late an idle session told of it.
        runs[-1].append(reading._replace(at=max(at, reading.at)))
        if reading.percent > high or (is_confirmed and reading.percent == high):
            high = reading.percent
            high_at = at
    return runs


def _is_fall(high: float, low: float, seconds_later: float) -> bool:
    """Return whether a lower reading means that the meter fell.

    A response gives the figure from when it began, so a slow one can be some points behind a quick one.
    """
    drop = high - low
    if drop >= min(_CERTAIN_FALL, max(_SMALLEST_FALL, high / 2)):
        return True
    return drop >= _SPAN_POINTS and seconds_later > _SLOWEST_RESPONSE


def spans(period: Sequence[Reading], points: float = _SPAN_POINTS) -> Iterable[tuple[Reading, Reading]]:
    """Yield the first and last reading of each stretch that rose enough, and lasted long enough, to be measured."""
    start = period[0]
    for reading in period[1:]:
        if reading.percent - start.percent >= points and reading.at - start.at >= _SHORTEST_SPAN:
            yield start, reading
            start = reading


def fit_scale(past_periods: Sequence[Sequence[Reading]], weight: WeightBetween) -> float | None:
    """Return the points that one unit of weight takes, or None if there are too few readings to tell.

    It is a median, so that a stretch of use elsewhere does not bend it.
    """
    from statistics import median  # It is slow to import, and the status line does without it.

    every = [span for period in past_periods for span in spans(period)]
    ratios = []
    for start, end in every[-_LATEST_SPANS:]:
        used = weight(start.at + READING_LAG, end.at + READING_LAG)
        if used > LEAST_PRICED:
            ratios.append((end.percent - start.percent) / used)
    return median(ratios) if len(ratios) >= _FEWEST_SPANS else None


def unexplained(
    period: Sequence[Reading], scale: float | None, weight: WeightBetween
) -> list[tuple[float, float, float]]:
    """Return the rises that local calls cannot account for, each as its start, its end and its points."""
    found = []
    for start, end in pairwise(period):
        rise = end.percent - start.percent
        used = weight(start.at - READING_LAG, end.at + READING_LAG)
        if not used:
            found.append((start.at, end.at, rise))
        elif scale and rise > 2 * scale * used + 1:  # The scale is rough, and readings are rounded.
            found.append((start.at, end.at, rise - scale * used))
    return found


def lookback(minutes: int) -> float:
    """Return the seconds over which a meter's rate is taken. One busy half hour must not stand for a whole week."""
    return _SHORT_LOOKBACK if minutes * 60 <= _DAY else _DAY


def meter(
    period: Sequence[Reading],
    scale: float | None,
    foreign: Sequence[tuple[float, float, float]],
    spent_since_reading: float,
    weight_per_hour: float,
    now: float,
) -> PlanMeter | None:
    """Return the meter as it stands now, or None once its window has reset and the new figure is unknown.

    `scale` comes from `fit_scale`, and `foreign` from `unexplained`.
    """
    latest = period[-1]
    if now >= latest.resets_at:
        return None
    percent = latest.percent
    if scale:
        percent = max(percent, min(_HIGHEST_ESTIMATE, percent + scale * spent_since_reading))
    stretch = lookback(latest.minutes)
    since = now - stretch
    recent = [reading for reading in period if reading.at >= since]
    outside = sum(points * (end - max(start, since)) / (end - start) for start, end, points in foreign if end > since)
    local = None
    per_hour = None
    if scale:
        local = scale * weight_per_hour
        per_hour = local + outside * _HOUR / stretch
    elif len(recent) > 1 and now - recent[0].at >= _SHORTEST_SLOPE * stretch / _SHORT_LOOKBACK:
        # A long window's rise is spread over its whole lookback, however recent the first reading is.
        seconds = stretch if stretch > _SHORT_LOOKBACK else now - recent[0].at
        hours = seconds / _HOUR
        per_hour = (latest.percent - recent[0].percent) / hours
        local = max(0.0, per_hour - outside / hours)
    return PlanMeter(
        minutes=latest.minutes,
        percent=percent,
        estimated=percent - latest.percent >= _SMALLEST_ESTIMATE,
        resets_at=latest.resets_at,
        per_hour=per_hour,
        local_per_hour=local,
        elsewhere=sum(points for _, _, points in foreign),
        full_at=_full_at(percent, per_hour, latest.resets_at, now),
    )


def _full_at(percent: float, per_hour: float | None, resets_at: float, now: float) -> float | None:
    """Return when the meter will be full, or None if that is unknown or after the reset."""
    if not per_hour or not _FEWEST_POINTS_FOR_FORECAST <= percent < 100:
        return None
    full_at = now + (100 - percent) / per_hour * _HOUR
    return full_at if full_at < resets_at else None


def without_held(found: PlanMeter, held_part: float, now: float) -> PlanMeter:
    """Return the meter as it will move now that this part of the local burn is held."""
    if not found.per_hour or not found.local_per_hour:
        return found
    stopped = found.local_per_hour * held_part
    per_hour = max(0.0, found.per_hour - stopped)
    full_at = _full_at(found.percent, per_hour, found.resets_at, now)
    return found._replace(per_hour=per_hour, local_per_hour=found.local_per_hour - stopped, full_at=full_at)
