"""What pacing learns from a window's readings: how full it is, how fast it fills and what a dollar takes."""

from math import exp
from typing import NamedTuple

from pitboard.parsers.events import Reading
from pitboard.usage.plan import lookback

STALE_SECONDS = 1800
WAITING_SECONDS = 300  # a hold is reported more often than this
DAY_MINUTES = 1440
_SAME_RESET = 300  # reset times wobble by seconds between responses
_CLOCK_SLACK = 60
_FEWEST_POINTS = 2  # readings are whole percents, so a smaller rise says little
_REMEMBERED_POINTS = 30
_OUT_OF_ORDER_POINTS = 5  # responses overtake each other, so a fall this small is only an older figure
_LARGEST_ALLOWANCE = 3  # points; a poor estimate must not stop agents far short of the reserve


class PacedWindow(NamedTuple):
    minutes: int
    resets_at: float
    percent: float
    read_at: float
    usd_at_rise: float = 0  # the account's running total when the meter last rose
    # Points gained, and the local dollars spent meanwhile. Both fade as more points are gained. Use from elsewhere
    # raises their ratio, which leaves local agents that much less.
    points: float = 0
    usd: float = 0
    # Points gained, and the seconds that they took. Both fade with time.
    recent_points: float = 0
    recent_seconds: float = 0
    is_budget: bool = False  # of dollars a day, and so counted here, not read from a meter
    waited_at: float = 0  # when a rule was last found holding one of the account's agents

    @property
    def began_at(self) -> float:
        return self.resets_at - self.minutes * 60

    @property
    def points_per_usd(self) -> float | None:
        return self.points / self.usd if self.points >= _FEWEST_POINTS and self.usd > 0 else None

    @property
    def points_per_second(self) -> float:
        return self.recent_points / max(self.recent_seconds, lookback(self.minutes) / 15)

    def is_current(self, asked_at: float, now: float) -> bool:
        """A reading does not age while agents wait on it: they read no meter, and their waiting cannot lower it.

        Or each hold would end by letting a newcomer through, and its rebuild into the reserve.
        """
        in_reach = now < self.resets_at <= now + self.minutes * 60 + 3600 + _CLOCK_SLACK
        is_waited_on = asked_at - WAITING_SECONDS < self.waited_at <= now + _CLOCK_SLACK
        is_fresh = is_waited_on or asked_at - STALE_SECONDS <= self.read_at
        return in_reach and is_fresh and self.read_at <= now + _CLOCK_SLACK

    def is_past(self, reading: Reading) -> bool:
        """Whether the reading could be an old one that this window has overtaken."""
        if abs(reading.resets_at - self.resets_at) > _SAME_RESET:
            return reading.resets_at < self.resets_at
        return reading.percent < self.percent

    def at_most(self, usd: float) -> float:
        """How full it may be once the account's running total is `usd`, given that readings are rounded and late."""
        unseen = (self.points_per_usd or 0) * max(0, usd - self.usd_at_rise)
        return self.percent + (unseen if self.is_budget else min(_LARGEST_ALLOWANCE, 1 + unseen))


def after_reading(known: PacedWindow | None, reading: Reading, usd: float) -> PacedWindow:
    """`usd` is the account's running total of local spend."""
    if not known:
        return PacedWindow(reading.minutes, reading.resets_at, reading.percent, reading.at, usd)
    if reading.resets_at <= reading.at:
        return known
    rise, elapsed = reading.percent - known.percent, reading.at - known.read_at
    is_same_period = abs(reading.resets_at - known.resets_at) <= _SAME_RESET
    if not is_same_period or rise < -_OUT_OF_ORDER_POINTS or not -_CLOCK_SLACK <= elapsed <= 4 * STALE_SECONDS:
        # What happened in between is unknown, and teaches nothing.
        return known._replace(resets_at=reading.resets_at, percent=reading.percent, read_at=reading.at, usd_at_rise=usd)
    rise, stretch = max(0, rise), lookback(known.minutes)
    kept = exp(-max(0, elapsed) / stretch)
    window = known._replace(
        read_at=reading.at,
        recent_points=known.recent_points * kept + rise,
        recent_seconds=known.recent_seconds * kept + stretch * (1 - kept),
    )
    if not rise:
        return window
    kept = exp(-rise / _REMEMBERED_POINTS)
    return window._replace(
        percent=reading.percent,
        usd_at_rise=usd,
        points=known.points * kept + rise,
        usd=known.usd * kept + usd - known.usd_at_rise,
    )


def of_budget(
    known: PacedWindow | None, spent_today: float, usd_per_day: float, midnight: float, usd: float, now: float
) -> PacedWindow:
    """A day's dollars as a window, so that the same rules apply."""
    percent = 100 * spent_today / usd_per_day
    window = after_reading(known, Reading(DAY_MINUTES, midnight, percent, now), usd)
    return window._replace(percent=percent, usd_at_rise=usd, points=100, usd=usd_per_day, is_budget=True)
