"""Whether an agent waits at a hold point, and until when. Hooks, the plugin, the SDK and the simulation ask here."""

import os
from collections.abc import Iterable
from enum import StrEnum
from math import inf
from typing import NamedTuple

from pitboard.control.pacing.model import LAST_STRETCH_SECONDS, AccountUse, PacedWindow, ceiling, share_of
from pitboard.providers.hooks import Pending
from pitboard.support.config import Plan
from pitboard.support.files import real_path
from pitboard.support.priority import Priority

TYPED_CALLS = 10  # No rule holds this many calls after a prompt that a person typed.
SPACING_SECONDS = 10  # between agents that go on after a limit

_SHORTEST_HOLD = 5  # A smaller debt is carried to the next call.
_LONGEST_PACE_HOLD = 3300
_REBUILD_ROOM = 2  # times its size: a rebuild is wasted if no room is left to work in afterwards
_LAST_REBUILD_ROOM = 1.25  # Where the reset brings that room in time, only the estimate's error needs any.
_LARGEST_REBUILD = 40  # points; a poor estimate must not keep an agent out of a fresh window
_CACHE_MARGIN = 45  # The cache's clock starts with the request, and we know only when its response began.
_SUBAGENT_CREDIT_SECONDS = 900  # A running subagent may get this far ahead, and its parent waits for that later.
_PATIENCE_SECONDS = 180  # Claude Code's own continuation comes up to two minutes after the reset.
_LONGEST_QUEUE = 900


class HoldReason(StrEnum):
    HAND = "hand"
    RESERVE = "reserve"
    PACE = "pace"
    BUDGET = "usd_per_day"
    FULL = "full"  # the next call might be refused, which ends a headless run
    QUEUE = "queue"  # for its turn to go on after a limit
    TASK = "task_budget"

    @property
    def is_rule(self) -> bool:
        """Return whether one of the rules in `[plan]` brings such a hold about."""
        return self not in (HoldReason.HAND, HoldReason.QUEUE, HoldReason.TASK)


class WarmCache(NamedTuple):
    called_at: float = 0
    lifetime: float = 0
    rebuild_usd: float = 0

    def usd_to_rebuild(self, now: float) -> float:
        """Return what the next call pays in addition, if the cache has gone cold."""
        return self.rebuild_usd if now >= self.called_at + self.lifetime else 0

    def kept_until(self, asked_at: float, spare: float) -> float:
        """Return when to stop waiting, with that many seconds to spare. A cache that is cold already sets no limit."""
        cold_at = self.called_at + self.lifetime
        return cold_at - spare if cold_at > asked_at else inf


class Caller(NamedTuple):
    """A thread at a hold point, which asks to go on."""

    session: str
    pending: Pending
    asked_at: float
    in_subagent: bool = False
    cache: WarmCache = WarmCache()
    main_cache: WarmCache = WarmCache()  # of the agent's main thread, which may be this one


class Wait(NamedTuple):
    reason: HoldReason
    until: float = inf
    minutes: int = 0  # of the window that is short

    def continues(self, earlier: "Wait") -> bool:
        """Return whether this is still the earlier hold, which may end sooner but never later.

        A window that fills starts a new hold.
        """
        return self.reason is HoldReason.PACE or (self.reason, self.minutes) == (earlier.reason, earlier.minutes)


class LimitStop(NamedTuple):
    """An agent that the plan's limit has stopped."""

    session: str
    account: str
    pid: int
    priority: Priority
    stopped_at: float
    resets_at: float
    prompted: bool = False  # since it stopped, by anyone, so that Pitboard must not
    woken: bool = False  # by Pitboard
    resumed_at: float = 0


def decide(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    """Return how long the caller waits, or None to let it go on. It must be among the account's spenders."""
    if account.spenders[caller.session].priority is Priority.HIGH:
        return None
    if wait := _wait_for_reset(account, caller, plan, now):
        return wait
    return _wait_for_share(account, caller, plan, now)


def for_awaited_task(plan: Plan) -> Plan:
    """Return the rules for a task that a person waits for, which answers to the day's dollars alone."""
    return plan._replace(pace=False, reserve=0)


def rotates_first(wait: Wait, caller: Caller) -> bool:
    """Return whether a rotation that pays should take the place of this wait: cheaper comes before slower."""
    return wait.reason.is_rule and caller.pending is Pending.CALL and not caller.in_subagent


def after_waiting(account: AccountUse, caller: Caller, wait: Wait, now: float) -> AccountUse:
    """Return the account with a note that a rule holds this agent. Repeat it every few minutes of the hold."""
    windows = []
    for window in account.windows:
        is_current = window.is_current(caller.asked_at, now)
        windows.append(window._replace(waited_at=now) if is_current else window)
    account = account._replace(windows=tuple(windows))
    own = account.spenders.get(caller.session)
    if wait.reason is not HoldReason.PACE or not own:
        return account
    return account.with_spender(caller.session, own._replace(held_at=now, held_by=wait.minutes))


def after_passing(account: AccountUse, caller: Caller, now: float) -> AccountUse:
    """Return the account with the caller's cache rebuild counted, if it is about to make one.

    A rebuild can take a tenth of a window before any meter shows it.
    """
    own = account.spenders.get(caller.session)
    rebuild = caller.cache.usd_to_rebuild(now)
    if not own or not rebuild or caller.pending is not Pending.CALL:
        return account
    # The meter shows it long before the agent's log is next read. If it were counted only then, a dollar would seem
    # to weigh more.
    own = own._replace(rebuild_at=now, rebuild_usd=rebuild, foreseen_usd=own.foreseen_usd + rebuild)
    return account._replace(usd=account.usd + rebuild).with_spender(caller.session, own)


def _wait_for_reset(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    """Return a wait for the latest reset among the windows that the next call might fill."""
    usd_soon = account.usd_soon(now)
    usd_of_rebuilds = caller.cache.usd_to_rebuild(caller.asked_at) + account.usd_of_rebuilds(now)
    latest = None
    for window in account.windows:
        has_rule = plan.pace or plan.reserve or window.is_budget
        if not has_rule or not window.is_current(caller.asked_at, now):
            continue
        room = _REBUILD_ROOM if window.resets_at - now > LAST_STRETCH_SECONDS else _LAST_REBUILD_ROOM
        points_of_rebuilds = min(_LARGEST_REBUILD, (window.points_per_usd or 0) * usd_of_rebuilds * room)
        is_full = window.at_most(usd_soon) + points_of_rebuilds >= ceiling(plan)
        if is_full and (not latest or window.resets_at > latest.until):
            latest = Wait(_reason_when_full(window, plan), window.resets_at, window.minutes)
    return latest


def _reason_when_full(window: PacedWindow, plan: Plan) -> HoldReason:
    if window.is_budget:
        return HoldReason.BUDGET
    return HoldReason.RESERVE if plan.reserve else HoldReason.FULL


def _wait_for_share(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    """Return a wait in which the agent's share pays off what it has spent ahead of that share."""
    if caller.pending is Pending.TOOL:
        return None
    share = share_of(account, caller.session, plan, caller.asked_at, now)
    if not share.window:
        return None
    rate = share.usd_per_second
    # A cold cache loses nothing by waiting, so its rebuild is paid for first.
    rebuild = caller.cache.usd_to_rebuild(caller.asked_at)
    debt = account.spenders[caller.session].debt(rate, now) + max(0, rebuild - rate * (now - caller.asked_at))
    if not debt:
        return None
    paid_at = now + debt / rate if rate else inf
    if caller.in_subagent and caller.pending is Pending.CALL:
        paid_at -= _SUBAGENT_CREDIT_SECONDS
    until = min(paid_at, _last_warm_moment(caller, share.window.resets_at), share.window.resets_at)
    if not rebuild:
        until = min(until, caller.asked_at + _LONGEST_PACE_HOLD)
    if until <= max(now, caller.asked_at + _SHORTEST_HOLD):
        return None
    return Wait(HoldReason.PACE, until, share.window.minutes)


def _last_warm_moment(caller: Caller, resets_at: float) -> float:
    """Return when a hold must end for the caches to stay warm.

    One call keeps a cache warm and does work too, where a longer hold would pay to build it again.
    """
    until = caller.cache.kept_until(caller.asked_at, spare=_CACHE_MARGIN)
    if until < resets_at:
        # The window may fill at any moment, so that call is made as soon as it carries the cache past the reset.
        until = min(until, resets_at - caller.cache.lifetime + _CACHE_MARGIN)
    if caller.in_subagent or caller.pending is Pending.LAUNCH:
        # The main thread's next call comes only after the subagent has finished.
        until = min(until, caller.main_cache.kept_until(caller.asked_at, spare=caller.main_cache.lifetime / 3))
    return until


def wait_for_turn(own: LimitStop, stops: Iterable[LimitStop], now: float) -> Wait | None:
    """Return a wait for its turn after a reset. Higher priorities go first, and agents go some seconds apart."""
    end = own.resets_at + _LONGEST_QUEUE
    if own.resumed_at or not own.resets_at <= now < end:
        return None
    ranks = list(Priority)
    for other in stops:
        if other.session == own.session or other.account != own.account:
            continue
        is_ahead = not other.resumed_at and ranks.index(other.priority) < ranks.index(own.priority)
        is_expected = abs(now - other.resets_at) < _PATIENCE_SECONDS
        has_just_gone = 0 <= now - other.resumed_at < SPACING_SECONDS
        if (is_ahead and is_expected) or has_just_gone:
            return Wait(HoldReason.QUEUE, end)
    return None


def priority_of(chosen: Priority | None, plan: Plan, cwd: str) -> Priority:
    """Return the chosen priority, or else that of the innermost folder in the config that holds `cwd`."""
    if chosen:
        return chosen
    if not plan.priority or not cwd:
        return Priority.NORMAL
    inside = os.path.join(os.path.realpath(cwd), "")
    folders = {os.path.join(real_path(folder), ""): priority for folder, priority in plan.priority.items()}
    innermost = max(filter(inside.startswith, folders), key=len, default="")
    return folders.get(innermost, Priority.NORMAL)
