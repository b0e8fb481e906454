"""Pacing's model of a plan: how full and how fast each window is, and how fast each agent may therefore spend.

On a plan, every amount in dollars here is a weight, which is counted in dollars of fresh input. Under `usd_per_day`
it is a cost.
"""

from collections.abc import Iterable
from math import exp, inf
from typing import NamedTuple

from pitboard.parsers.events import Reading
from pitboard.support.config import Plan
from pitboard.support.priority import Priority
from pitboard.usage.plan import SAME_RESET, lookback
from pitboard.usage.weights import Scale

STALE_SECONDS = 1800
WAITING_SECONDS = 300  # A hold is reported more often than this.
DAY_MINUTES = 1440
# A main thread's cache outlives a wait for the reset that begins within this last part of a window.
LAST_STRETCH_SECONDS = 3600

_CLOCK_SLACK = 60
_RESET_SLACK = 3600  # A reset may lie this much further off than the window is long.
_LONGEST_READING_GAP = 4 * STALE_SECONDS
_FEWEST_POINTS = 2  # Readings are whole percents, so a smaller rise says little.
_CLEARLY_FASTER = 1.15
_REMEMBERED_POINTS = 30
_OUT_OF_ORDER_POINTS = 5  # Responses overtake each other, so a fall this small is only an older figure.
_LARGEST_ALLOWANCE = 3  # points; a poor estimate must not stop agents far short of the reserve
_RATE_PARTS = 15  # A window's rate is taken over at least one such part of its lookback.

# Work comes in bursts, and one burst says little about a whole window. So this part of it may go at any speed.
_HEAD_START = 0.6
_HEAD_START_OF_WEEK = 0.2
_HEAD_START_WHEN_SHORT = 0.3  # where a recent hold shows that agents want more than there is

_SPARE_POINTS = 2  # These are left for the calls that keep caches warm, or each window would end in a long hold.
_CAUGHT_UP_POINTS = 5  # Holds go on until the meter is this far behind an even pace.
_RATE_SECONDS = 900
_WORKING_SECONDS = 300
_UNSEEN_SECONDS = 90
_LONGEST_DEBT_SECONDS = 7200  # of all that the account may spend
_FORGOTTEN_SECONDS = 3 * 3600
_RANKS = {Priority.HIGH: 0, Priority.NORMAL: 1, Priority.LOW: 2}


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
    scale: float = 0  # the account's fitted one, which the board and the forecast use too

    @property
    def began_at(self) -> float:
        return self.resets_at - self.minutes * 60

    @property
    def points_per_usd(self) -> float | None:
        """Return the fitted scale, unless the meter has lately risen clearly faster than local calls explain."""
        if self.points >= _FEWEST_POINTS and self.usd > 0 and self.points / self.usd > self.scale * _CLEARLY_FASTER:
            return self.points / self.usd
        return self.scale or None

    @property
    def points_per_second(self) -> float:
        return self.recent_points / max(self.recent_seconds, lookback(self.minutes) / _RATE_PARTS)

    def is_current(self, asked_at: float, now: float) -> bool:
        """Return whether the reading still holds for an agent that asked at that time.

        A reading does not age while agents wait on it: they read no meter, and their waiting cannot lower it. Otherwise
        each hold would end by letting a newcomer through, and its rebuild into the reserve.
        """
        in_reach = now < self.resets_at <= now + self.minutes * 60 + _RESET_SLACK + _CLOCK_SLACK
        is_waited_on = asked_at - WAITING_SECONDS < self.waited_at <= now + _CLOCK_SLACK
        is_fresh = is_waited_on or asked_at - STALE_SECONDS <= self.read_at
        return in_reach and is_fresh and self.read_at <= now + _CLOCK_SLACK

    def is_past(self, reading: Reading) -> bool:
        """Return whether the reading could be an old one that this window has overtaken."""
        if abs(reading.resets_at - self.resets_at) > SAME_RESET:
            return reading.resets_at < self.resets_at
        return reading.percent < self.percent

    def at_most(self, usd: float) -> float:
        """Return how full it may be once the account's running total is `usd`. Readings are rounded and late."""
        unseen = (self.points_per_usd or 0) * max(0, usd - self.usd_at_rise)
        if self.is_budget:
            return self.percent + unseen
        return self.percent + min(_LARGEST_ALLOWANCE, 1 + unseen)


def after_reading(known: PacedWindow | None, reading: Reading, usd: float) -> PacedWindow:
    """Return the window with a new reading taken in. `usd` is the account's running total of local spend."""
    if not known:
        return PacedWindow(reading.minutes, reading.resets_at, reading.percent, reading.at, usd)
    if reading.resets_at <= reading.at:
        return known
    rise = reading.percent - known.percent
    elapsed = reading.at - known.read_at
    is_same_period = abs(reading.resets_at - known.resets_at) <= SAME_RESET
    follows_on = -_CLOCK_SLACK <= elapsed <= _LONGEST_READING_GAP
    if not is_same_period or not follows_on or rise < -_OUT_OF_ORDER_POINTS:
        # What happened in between is unknown, and teaches nothing.
        return known._replace(resets_at=reading.resets_at, percent=reading.percent, read_at=reading.at, usd_at_rise=usd)
    rise = max(0, rise)
    stretch = lookback(known.minutes)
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


def budget_window(
    known: PacedWindow | None, *, spent_today: float, usd_per_day: float, midnight: float, usd: float, now: float
) -> PacedWindow:
    """Return a day's dollars as a window, so that the same rules apply."""
    percent = 100 * spent_today / usd_per_day
    window = after_reading(known, Reading(DAY_MINUTES, midnight, percent, now), usd)
    return window._replace(percent=percent, usd_at_rise=usd, points=100, usd=usd_per_day, is_budget=True)


class Spender(NamedTuple):
    """An agent with its subagents."""

    priority: Priority = Priority.NORMAL
    at: float = 0  # when the next three were worked out
    recent_usd: float = 0  # fades with time
    last_usd: float = 0
    debt_usd: float = 0  # spent ahead of its share
    held_at: float = 0  # when it was last found waiting for its share
    held_by: int = 0  # the minutes of the window that was short then
    rebuild_at: float = 0  # when it last made a call on a cold cache
    rebuild_usd: float = 0  # what the cold cache added to that call
    foreseen_usd: float = 0  # of rebuilds that are in the account's total, and that no log has shown yet

    def usd_per_second(self, now: float) -> float:
        return self.recent_usd * exp(-abs(now - self.at) / _RATE_SECONDS) / _RATE_SECONDS

    def wants_more(self, now: float) -> bool:
        """Return whether it has just been waiting for its share."""
        return 0 <= now - self.held_at < WAITING_SECONDS

    def debt(self, share: float, now: float) -> float:
        """Return the dollars that it still owes, having paid back `share` dollars a second."""
        if share < inf and now >= self.at:
            return max(0, self.debt_usd - share * (now - self.at))
        return 0


class AccountUse(NamedTuple):
    windows: tuple[PacedWindow, ...] = ()
    usd: float = 0  # a running total, of which only differences mean anything
    spenders: dict[str, Spender] = {}  # noqa: RUF012

    def window(self, minutes: int) -> PacedWindow | None:
        return next((window for window in self.windows if window.minutes == minutes), None)

    def after_reading(self, reading: Reading) -> "AccountUse":
        others = (window for window in self.windows if window.minutes != reading.minutes)
        return self._replace(windows=(*others, after_reading(self.window(reading.minutes), reading, self.usd)))

    def with_scales(self, scales: Iterable[Scale]) -> "AccountUse":
        points = dict(scales)
        return self._replace(windows=tuple(each._replace(scale=points.get(each.minutes, 0)) for each in self.windows))

    def with_budget_of(self, plan: Plan) -> "AccountUse":
        """Return the account with the day's budget as the config has it now."""
        day = self.window(DAY_MINUTES)
        if not day or not day.is_budget or day.usd == plan.usd_per_day:
            return self
        if not plan.usd_per_day:
            return self._replace(windows=())
        percent = day.percent * day.usd / plan.usd_per_day
        return self._replace(windows=(day._replace(percent=percent, usd=plan.usd_per_day),))

    def with_spender(self, session: str, spender: Spender) -> "AccountUse":
        return self._replace(spenders=self.spenders | {session: spender})

    def without_idle(self, now: float) -> "AccountUse":
        kept = {
            session: spender
            for session, spender in self.spenders.items()
            if abs(now - max(spender.at, spender.held_at)) < _FORGOTTEN_SECONDS
        }
        return self._replace(spenders=kept)

    def usd_soon(self, now: float) -> float:
        """Return the running total once every working agent has made one more call."""
        return self.usd + sum(each.last_usd for each in self.spenders.values() if now - each.at < _WORKING_SECONDS)

    def held_at(self, window: PacedWindow) -> float:
        """Return when an agent was last found waiting for its share of that window, or of the one before it."""
        return max((each.held_at for each in self.spenders.values() if each.held_by == window.minutes), default=-inf)

    @property
    def rebuild_usd_of_high_priority(self) -> float:
        """Return the largest cache rebuild that an agent of high priority has made.

        The next comes all at once and unannounced. With no room left for it, the others would wait for the reset.
        """
        return max((each.rebuild_usd for each in self.spenders.values() if each.priority is Priority.HIGH), default=0)

    def usd_of_rebuilds(self, now: float) -> float:
        """Return the cost of the cache rebuilds that are too recent for a meter to have shown."""
        return sum(each.rebuild_usd for each in self.spenders.values() if 0 <= now - each.rebuild_at < _UNSEEN_SECONDS)


class Share(NamedTuple):
    usd_per_second: float = inf
    of_account: float = inf  # what all agents together may spend
    window: PacedWindow | None = None  # the one that allows least


def ceiling(plan: Plan) -> float:
    """Return the percent of a window beyond which only high priority goes on."""
    return 100 * (1 - plan.reserve)


def share_of(account: AccountUse, session: str, plan: Plan, asked_at: float, now: float) -> Share:
    """Return how fast that agent may spend. There is no limit while every window is on course to last."""
    own = account.spenders[session]
    if not plan.pace or own.priority is Priority.HIGH:
        return Share()
    top = ceiling(plan) - _SPARE_POINTS
    total = inf
    tightest = None
    for window in account.windows:
        scale = window.points_per_usd
        if not scale or not window.is_current(asked_at, now):
            continue
        if not _runs_out(window, top, account.held_at(window), now):
            continue
        usd_left = (top - window.at_most(account.usd)) / scale
        seconds_left = window.resets_at - now
        if seconds_left > LAST_STRETCH_SECONDS:
            usd_left -= account.rebuild_usd_of_high_priority
        rate = max(0, usd_left) / seconds_left
        if rate < total:
            total = rate
            tightest = window
    if not tightest:
        return Share()
    others = [spender for name, spender in account.spenders.items() if name != session]
    return Share(_fair_part(total, own.priority, others, now), total, tightest)


def _runs_out(window: PacedWindow, top: float, held_at: float, now: float) -> bool:
    """Return whether the window would reach `top` percent too early, if nobody were held."""
    length = window.minutes * 60
    gone = max(0, now - window.began_at)
    if held_at >= window.began_at and 0 <= now - held_at < WAITING_SECONDS:
        # The rate that the meter shows is now our own doing, and says nothing of what agents want.
        return window.percent >= top * gone / length - _CAUGHT_UP_POINTS
    head_start = _HEAD_START if window.minutes <= DAY_MINUTES else _HEAD_START_OF_WEEK
    if 0 <= now - held_at < _FORGOTTEN_SECONDS:
        head_start = min(head_start, _HEAD_START_WHEN_SHORT)
    to_last_stretch = length - LAST_STRETCH_SECONDS
    if gone >= to_last_stretch:
        return False
    is_ahead = window.percent > top * (head_start + (1 - head_start) * gone / to_last_stretch)
    return is_ahead and window.percent + window.points_per_second * (to_last_stretch - gone) > top


def _fair_part(total: float, priority: Priority, others: list[Spender], now: float) -> float:
    """Return the part of `total` that an agent of that priority gets.

    Higher priorities take what they want. Equals split the rest, and what one leaves goes to the others.
    """
    demands_of_equals = []
    for other in others:
        takes_all_it_gets = other.wants_more(now) and other.priority is not Priority.HIGH
        demand = inf if takes_all_it_gets else other.usd_per_second(now)
        if _RANKS[other.priority] < _RANKS[priority]:
            total -= demand
        elif other.priority is priority:
            demands_of_equals.append(demand)
    sharing = len(demands_of_equals) + 1
    for demand in sorted(demands_of_equals):
        if demand >= total / sharing:
            break
        total -= demand
        sharing -= 1
    return max(0, total / sharing)


def after_spending(
    account: AccountUse, session: str, priority: Priority, usd: float, plan: Plan, now: float, *, exempt: bool = False
) -> AccountUse:
    """Return the account with `usd` charged to that agent.

    What an agent spends while it is exempt leaves less for everyone, but is not a debt of its own.
    """
    own = account.spenders.get(session, Spender())._replace(priority=priority)
    account = account.with_spender(session, own)
    share = share_of(account, session, plan, now, now)
    debt = 0.0
    if share.window and not exempt:
        debt = own.debt(share.usd_per_second, now) + usd
    foreseen = min(usd, own.foreseen_usd)
    own = own._replace(
        at=now,
        foreseen_usd=own.foreseen_usd - foreseen,
        recent_usd=own.usd_per_second(now) * _RATE_SECONDS + usd,
        last_usd=usd or own.last_usd,
        debt_usd=min(debt, max(own.last_usd, usd, share.of_account * _LONGEST_DEBT_SECONDS)),
    )
    return AccountUse(account.windows, account.usd + usd - foreseen, account.spenders | {session: own})
