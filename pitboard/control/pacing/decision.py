"""Whether an agent's next step waits, and until when. Hooks, the plugin, the SDK and the simulation ask here."""

import os
from collections.abc import Iterable
from enum import StrEnum
from math import inf
from typing import NamedTuple

from pitboard.control.pacing.model import LAST_STRETCH_SECONDS, AccountUse, ceiling, share_of
from pitboard.providers.hooks import Pending
from pitboard.support.config import Plan
from pitboard.support.files import real_path
from pitboard.support.priority import Priority

TYPED_CALLS = 10  # after a prompt that a person typed, which no rule holds
_SHORTEST_HOLD = 5  # a smaller debt is carried to the next call
_LONGEST_PACE_HOLD = 3300
_REBUILD_ROOM = 2  # times its size: a rebuild is wasted if no room is left to work in afterwards
_LAST_REBUILD_ROOM = 1.25  # where the reset brings that room in time, only the estimate's error needs any
_LARGEST_REBUILD = 40  # points; so that a poor estimate cannot keep an agent out of a fresh window
_CACHE_MARGIN = 45  # the cache's clock starts with the request, and we know only when its response began
_SUBAGENT_CREDIT_SECONDS = 900  # a running subagent may get this far ahead, and its parent waits for that later
SPACING_SECONDS = 10
_PATIENCE_SECONDS = 180  # Claude Code's own continuation comes up to two minutes after the reset
_LONGEST_QUEUE = 900


class HoldReason(StrEnum):
    HAND = "hand"
    RESERVE = "reserve"
    PACE = "pace"
    BUDGET = "usd_per_day"
    FULL = "full"  # the next call might be refused, which ends a headless run
    QUEUE = "queue"  # for its turn to go on after a limit


class WarmCache(NamedTuple):
    called_at: float = 0
    lifetime: float = 0
    rebuild_usd: float = 0

    def usd_to_rebuild(self, now: float) -> float:
        """What the next call pays in addition."""
        return self.rebuild_usd if now >= self.called_at + self.lifetime else 0

    def kept_until(self, asked_at: float, spare: float) -> float:
        """When to stop waiting, with that many seconds to spare. One that is cold already sets no limit."""
        cold_at = self.called_at + self.lifetime
        return cold_at - spare if cold_at > asked_at else inf


class Caller(NamedTuple):
    """A thread that is about to take a step."""

    session: str
    step: Pending
    asked_at: float
    in_subagent: bool = False
    cache: WarmCache = WarmCache()
    main_cache: WarmCache = WarmCache()  # of the agent's main thread, which may be this one


class Wait(NamedTuple):
    reason: HoldReason
    until: float = inf
    minutes: int = 0  # of the window that is short

    def continues(self, earlier: "Wait") -> bool:
        """Whether it is still that hold, which may end sooner but never later. A window that fills starts a new one."""
        return self.reason is HoldReason.PACE or (self.reason, self.minutes) == (earlier.reason, earlier.minutes)


def decide(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    """None lets it go on. The caller must be among the account's spenders."""
    if account.spenders[caller.session].priority is Priority.HIGH:
        return None
    return _for_reset(account, caller, plan, now) or _for_share(account, caller, plan, now)


def rotates_first(wait: Wait, caller: Caller) -> bool:
    """Whether a rotation that pays should take the place of this wait: cheaper comes before slower."""
    by_rule = wait.reason not in (HoldReason.HAND, HoldReason.QUEUE)
    return by_rule and caller.step is Pending.CALL and not caller.in_subagent


def after_waiting(account: AccountUse, caller: Caller, wait: Wait, now: float) -> AccountUse:
    """Tells the others that a rule holds this agent. Repeat it every few minutes of the hold."""
    marked = (
        each._replace(waited_at=now) if each.is_current(caller.asked_at, now) else each for each in account.windows
    )
    account = account._replace(windows=tuple(marked))
    if wait.reason is not HoldReason.PACE or not (own := account.spenders.get(caller.session)):
        return account
    return account.with_spender(caller.session, own._replace(held_at=now, held_by=wait.minutes))


def after_passing(account: AccountUse, caller: Caller, now: float) -> AccountUse:
    """Tells the others of a rebuild that is under way: it can take a tenth of a window before any meter shows it."""
    own, rebuild = account.spenders.get(caller.session), caller.cache.usd_to_rebuild(now)
    if not own or not rebuild or caller.step is not Pending.CALL:
        return account
    # Counted now: the meter shows it long before the agent's next step does, and a dollar would seem to weigh more.
    own = own._replace(rebuild_at=now, rebuild_usd=rebuild, foreseen_usd=own.foreseen_usd + rebuild)
    return account._replace(usd=account.usd + rebuild).with_spender(caller.session, own)


def _for_reset(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    latest, soon = None, account.usd_soon(now)
    rebuilds = caller.cache.usd_to_rebuild(caller.asked_at) + account.usd_of_rebuilds(now)
    for window in account.windows:
        applies = (plan.pace or plan.reserve or window.is_budget) and window.is_current(caller.asked_at, now)
        room = _REBUILD_ROOM if window.resets_at - now > LAST_STRETCH_SECONDS else _LAST_REBUILD_ROOM
        rebuilding = min(_LARGEST_REBUILD, (window.points_per_usd or 0) * rebuilds * room)
        is_full = applies and window.at_most(soon) + rebuilding >= ceiling(plan)
        if is_full and (not latest or window.resets_at > latest.until):
            reason = HoldReason.BUDGET if window.is_budget else HoldReason.RESERVE if plan.reserve else HoldReason.FULL
            latest = Wait(reason, window.resets_at, window.minutes)
    return latest


def _for_share(account: AccountUse, caller: Caller, plan: Plan, now: float) -> Wait | None:
    if caller.step is Pending.TOOL:
        return None
    share = share_of(account, caller.session, plan, caller.asked_at, now)
    # A cold cache loses nothing by waiting, so its rebuild is paid for first.
    own, rebuild = account.spenders[caller.session], caller.cache.usd_to_rebuild(caller.asked_at)
    if not share.window:
        return None
    rate = share.usd_per_second
    debt = own.debt(rate, now) + max(0, rebuild - rate * (now - caller.asked_at))
    if not debt:
        return None
    paid_at = now + debt / rate if rate else inf
    if caller.in_subagent and caller.step is Pending.CALL:
        paid_at -= _SUBAGENT_CREDIT_SECONDS
    # One call keeps the cache warm and does work too, where a longer hold would pay to build it again.
    warm_until = caller.cache.kept_until(caller.asked_at, _CACHE_MARGIN)
    if warm_until < share.window.resets_at:
        # The window may fill at any moment, so that call is made as soon as it carries the cache past the reset.
        warm_until = min(warm_until, share.window.resets_at - caller.cache.lifetime + _CACHE_MARGIN)
    if caller.in_subagent or caller.step is Pending.LAUNCH:  # the main thread's next call comes only after the subagent
        warm_until = min(warm_until, caller.main_cache.kept_until(caller.asked_at, caller.main_cache.lifetime / 3))
    until = min(paid_at, warm_until, inf if rebuild else caller.asked_at + _LONGEST_PACE_HOLD, share.window.resets_at)
    if until <= max(now, caller.asked_at + _SHORTEST_HOLD):
        return None
    return Wait(HoldReason.PACE, until, share.window.minutes)


class LimitStop(NamedTuple):
    session: str
    account: str
    pid: int
    priority: Priority
    stopped_at: float
    resets_at: float
    prompted: bool = False  # since it stopped, by anyone, so that Pitboard must not
    woken: bool = False  # by Pitboard
    resumed_at: float = 0


def wait_for_turn(own: LimitStop, stops: Iterable[LimitStop], now: float) -> Wait | None:
    """Higher priorities go first, and agents go some seconds apart."""
    end = own.resets_at + _LONGEST_QUEUE
    if own.resumed_at or not own.resets_at <= now < end:
        return None
    ranks = list(Priority)
    for other in stops:
        if other.session != own.session and other.account == own.account:
            is_ahead = not other.resumed_at and ranks.index(other.priority) < ranks.index(own.priority)
            is_expected = abs(now - other.resets_at) < _PATIENCE_SECONDS
            if (is_ahead and is_expected) or 0 <= now - other.resumed_at < SPACING_SECONDS:
                return Wait(HoldReason.QUEUE, end)
    return None


def priority_of(chosen: Priority | None, plan: Plan, cwd: str) -> Priority:
    """Of the folders that hold `cwd`, the innermost decides."""
    if chosen or not plan.priority or not cwd:
        return chosen or Priority.NORMAL
    inside = os.path.join(os.path.realpath(cwd), "")
    folders = {os.path.join(real_path(folder), ""): priority for folder, priority in plan.priority.items()}
    innermost = max(filter(inside.startswith, folders), key=len, default="")
    return folders.get(innermost, Priority.NORMAL)
