"""One step of one thread, from the moment that it asks until it may go on. Hooks, the bridge and the SDK all use it."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from pitboard.alerts import recording
from pitboard.control import processes
from pitboard.control.pacing import accounts, decision, fast_path, records, rotating, wording
from pitboard.control.pacing.decision import Caller, HoldReason, Wait, WarmCache, priority_of
from pitboard.control.pacing.model import Spender
from pitboard.control.pacing.records import Hold, SessionUse
from pitboard.providers.hooks import AgentProcess, HoldPoint, HookEvent, Pending
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, config
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.support.processes import pid_exists

POLL_SECONDS = 0.4
_SAVE_SECONDS = 30
_REMEMBERED_STEPS = 16
_NOTICE_SECONDS = 5


class Gate:
    """Call `check` until it gives None, and then close it. The config is read each time, so an edit ends a hold."""

    def __init__(self, home: Home, process: AgentProcess, point: HoldPoint, host_config: Config | None = None) -> None:
        """`host_config` has the budgets of an SDK host."""
        self._home, self._process, self._point, self._host_config = home, process, point, host_config
        self._asked_at, self._gives_up = time.time(), time.monotonic() + point.longest
        self._is_counted = self._may_rotate = False
        self._wait: Wait | None = None
        self._ends = 0.0  # on the monotonic clock, which a change of the time does not move
        self._hold: Hold | None = None
        self._told_at = 0.0
        self._asker: tuple[str, Caller] | None = None  # with its account
        self._exit, self._key = ExitStack(), ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exit.close()

    def check(self) -> Hold | None:
        """Any fault lets the agent go on."""
        with background.logging_faults(self._home, "pacing"):
            if not background.is_installed() or (self._key and not records.is_standing(self._home, self._key)):
                return None
            settings, pid = config.load_or_defaults(self._home.config_file), self._process.pid
            if time.monotonic() < self._gives_up and (not pid or pid_exists(pid)) and (wait := self._decide(settings)):
                return self._publish(wait)
            if settings.plan.is_active or self._hold:
                self._note_passing()
        return None

    def _decide(self, settings: Config) -> Wait | None:
        chosen = processes.choices(self._home, self._process.session)
        if chosen.held_at and not self._process.interactive and not 0 < chosen.held_pid == self._process.pid:
            # This is a later run with no screen, where the hold would pass for a hang.
            processes.end_hold(self._home, self._process.session)
        elif chosen.held_at:
            self._wait, self._is_counted = None, False
            return Wait(HoldReason.HAND, self._asked_at + self._point.longest)
        if not settings.plan.is_active:
            return None
        if self._hold and self._hold.reason is HoldReason.HAND:
            self._asked_at, self._hold = time.time(), None  # so that a meter is as stale as it has become
        priority = priority_of(chosen.priority, settings.plan, self._process.cwd)
        wait = self._by_rule(settings, priority) if settings.plan.has_rules else None
        return wait or self._after_limit()

    def _by_rule(self, settings: Config, priority: Priority) -> Wait | None:
        home, process = self._home, self._process
        if not self._is_counted:
            rotating.catch_up(home, process.session)
            accounts.count_calls(home, settings, process, priority)
            self._is_counted = self._may_rotate = True
        use, now = records.session_use(home, process.session), time.time()
        key = accounts.key_for(home, accounts.owner_of(settings, process.provider, process.root), use, now)
        account = accounts.load(home, key).under(settings.plan)
        own = account.spenders.get(process.session, Spender())._replace(priority=priority)
        cache, main_cache = (use.caches.get(thread, WarmCache()) for thread in (self._point.thread, ""))
        caller = Caller(process.session, self._point.step, self._asked_at, bool(self._point.thread), cache, main_cache)
        self._asker = key, caller
        wait = decision.decide(account.with_spender(process.session, own), caller, settings.plan, now)
        if not wait or self._is_exempt(use) or not (wait := self._no_later(wait, now)):
            return None
        if decision.rotates_first(wait, caller):
            may_begin, self._may_rotate = self._may_rotate, False
            is_warm = now < caller.cache.called_at + caller.cache.lifetime  # or its handoff would cost a rebuild
            if rotating.takes_its_place(home, self._host_config or settings, process, may_begin and is_warm):
                return None
        if abs(now - self._told_at) > _SAVE_SECONDS:
            self._told_at = now
            with records.lock(home):
                records.ACCOUNTS.save(home, key, decision.after_waiting(accounts.load(home, key), caller, wait, now))
        return wait

    def _is_exempt(self, use: SessionUse) -> bool:
        if use.released or not use.typed_calls:
            return use.released
        if not PROVIDERS[self._process.provider].hooks.was_scheduled(self._process, use.typed_at):
            return True
        with records.lock(self._home):
            latest = records.session_use(self._home, self._process.session)
            if latest.typed_at == use.typed_at:
                records.SESSIONS.save(self._home, self._process.session, latest._replace(typed_calls=0))
        return False

    def _no_later(self, wait: Wait, now: float) -> Wait | None:
        """A hold ends at the earliest time that it was ever given, by whichever clock gets there first."""
        ends = time.monotonic() + wait.until - now
        if self._wait and wait.continues(self._wait):
            wait, ends = wait._replace(until=min(wait.until, self._wait.until)), min(ends, self._ends)
        self._wait, self._ends = wait, ends
        return wait if now < wait.until and time.monotonic() < ends else None

    def _after_limit(self) -> Wait | None:
        home, session = self._home, self._process.session
        if self._point.thread or not records.STOPS.load(home, session):
            return None
        with records.lock(home):
            own, now, use = records.STOPS.load(home, session), time.time(), records.session_use(home, session)
            if not own or own.resumed_at:
                return None
            others = (stop for stop in records.STOPS.every(home) if pid_exists(stop.pid))
            is_exempt = use.released or use.typed_at > own.stopped_at
            wait = None if is_exempt else decision.wait_for_turn(own, others, now)
            if not wait:
                records.STOPS.save(home, session, own._replace(resumed_at=now))
        return wait and self._no_later(wait, now)

    def _publish(self, wait: Wait) -> Hold:
        now, known = time.time(), self._hold
        since = known.since if known else now
        session, point = self._process.session, self._point
        hold = Hold(
            session, point.thread, wait.reason, since, wait.until, wait.minutes, now, point.id, self._process.cwd
        )
        is_same = known and known.reason is hold.reason and abs(known.until - hold.until) < _SAVE_SECONDS
        if known and is_same and abs(now - known.checked_at) < _SAVE_SECONDS:
            return known
        self._key = self._key or self._exit.enter_context(records.holding(self._home))
        records.HOLDS.save(self._home, self._key, hold)
        self._hold = hold
        return hold

    def _note_passing(self) -> None:
        with records.lock(self._home):
            use, now, thread = records.session_use(self._home, self._process.session), time.time(), self._point.thread
            passed = (*use.passed[-_REMEMBERED_STEPS:], self._point.id)
            if self._point.step is Pending.CALL:
                cache = use.caches.get(thread, WarmCache())._replace(called_at=now)
                use = use._replace(typed_calls=max(0, use.typed_calls - 1), caches=use.caches | {thread: cache})
            records.SESSIONS.save(self._home, self._process.session, use._replace(passed=passed))
            if self._asker and self._asker[1].cache.usd_to_rebuild(now):
                key, caller = self._asker
                records.ACCOUNTS.save(
                    self._home, key, decision.after_passing(accounts.load(self._home, key), caller, now)
                )


def wait_in_hook(home: Home, event: HookEvent, point: HoldPoint, still_waiting: Callable[[], object]) -> None:
    with Gate(home, event.process, point) as gate:
        if gate.check():
            recording.observe(home, event)  # now, or an answered dialog would seem open for as long as the hold lasts
            while gate.check():
                still_waiting()
                time.sleep(POLL_SECONDS)


def hold_notice(home: Home, session: str, point: HoldPoint) -> str:
    """The words for the agent's own screen, or "" once the waiting hook has let this step pass."""
    deadline = time.monotonic() + _NOTICE_SECONDS
    while time.monotonic() < deadline and os.path.exists(fast_path.notices_file(home, session)):
        for hold, is_alive in records.holds(home):
            if is_alive and hold.step == point.id:
                return wording.on_own_screen(hold, time.time())
        if point.id in records.session_use(home, session).passed:
            break
        time.sleep(0.02)
    return ""
