"""One thread at one hold point, from when it asks until it may go on. Hooks, the bridge and the SDK all use it."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from pitboard.alerts import recording
from pitboard.control import processes, tasks
from pitboard.control.pacing import (
    accounts,
    decision,
    fast_path,
    hold_news,
    presence,
    records,
    rotating,
    task_watch,
    wording,
)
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
from pitboard.usage.plan import PlanAccount

POLL_SECONDS = 0.4
_SAVE_SECONDS = 30
_REMEMBERED_POINTS = 16
_NOTICE_SECONDS = 5
_NOTICE_POLL_SECONDS = 0.02


class Gate:
    """Call `check` until it gives None, and then close it. The config is read each time, so an edit ends a hold."""

    def __init__(self, home: Home, process: AgentProcess, point: HoldPoint, host_config: Config | None = None) -> None:
        """Open a gate. `host_config` has the budgets of an SDK host."""
        self._home = home
        self._process = process
        self._point = point
        self._host_config = host_config
        self._asked_at = time.time()
        self._gives_up_at = time.monotonic() + point.longest
        self._is_counted = False
        self._is_task_counted = False
        self._task_report = ""
        self._may_rotate = False
        self._wait: Wait | None = None
        self._ends = 0.0  # on the monotonic clock, which a change of the time does not move
        self._hold: Hold | None = None
        self._hold_key = ""
        self._told_at = 0.0  # when the account's other agents last learnt of the wait
        self._caller: Caller | None = None
        self._account_key = ""
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exit.close()

    def check(self) -> Hold | None:
        """Return the hold, or None to let the thread go on. Any fault lets it go on."""
        with background.logging_faults(self._home, "pacing"):
            was_ended = self._hold_key and not records.is_standing(self._home, self._hold_key)
            if was_ended or not background.is_installed():
                return None
            settings = config.load_or_defaults(self._home.config_file)
            wait = self._decide(settings) if self._can_wait() else None
            if wait:
                return self._publish(wait)
            is_announced = os.path.exists(fast_path.notices_file(self._home, self._process.session))
            if settings.plan.is_active or self._hold or is_announced:
                self._note_passing()
        return None

    def _can_wait(self) -> bool:
        """Return whether the agent still runs, and its thread would survive more waiting."""
        pid = self._process.pid
        return time.monotonic() < self._gives_up_at and (not pid or pid_exists(pid))

    def _decide(self, settings: Config) -> Wait | None:
        chosen = processes.choices(self._home, self._process.session)
        if chosen.held_at:
            if self._process.interactive or 0 < chosen.held_pid == self._process.pid:
                self._wait = None
                self._is_counted = False
                return Wait(HoldReason.HAND, self._asked_at + self._point.longest)
            # This is a later run with no screen, where the hold would pass for a hang.
            processes.end_hold(self._home, self._process.session)
        if wait := self._wait_for_task(self._host_config or settings):
            self._wait = None
            self._is_counted = False
            return wait
        if not settings.plan.is_active:
            return None
        if self._hold and self._hold.reason in (HoldReason.HAND, HoldReason.TASK):
            # The thread asks anew after a hold that the user ended, so that a meter is as stale as it has become.
            self._asked_at = time.time()
        if settings.plan.has_rules:
            priority = priority_of(chosen.priority, settings.plan, self._process.cwd)
            if wait := self._wait_by_rule(settings, priority):
                return wait
        return self._wait_after_limit()

    def _wait_for_task(self, settings: Config) -> Wait | None:
        """Return a wait for the user, if the task has reached a budget that holds."""
        home = self._home
        process = self._process
        allowance = task_watch.allowance_of(home, settings, process)
        if not self._is_task_counted:
            task_watch.count(home, settings, process, allowance)
            self._is_task_counted = True
        task = task_watch.judge(home, process, allowance, self._point.is_silent)
        if not task.spent_at or not allowance.holds:
            return None
        if self._point.is_silent and task_watch.lets_through(home, process, self._point.thread):
            # Only the hook after a tool can say why, so the thread makes one more call before it waits.
            return None
        self._task_report = task.report
        return Wait(HoldReason.TASK, self._asked_at + self._point.longest)

    def _wait_by_rule(self, settings: Config, priority: Priority) -> Wait | None:
        home = self._home
        process = self._process
        if not self._is_counted:
            rotating.catch_up(home, process.session)
            use = records.session_use(home, process.session)
            exempt = use.released or use.typed_calls > 0 or self._is_awaited(priority)
            accounts.count_calls(home, settings, process, priority, exempt)
            self._is_counted = True
            self._may_rotate = True
        use = records.session_use(home, process.session)
        now = time.time()
        owner = PlanAccount.of_folder(settings, process.provider, process.root)
        key = accounts.key_for(home, owner, process.session, now)
        account = accounts.load(home, key).with_budget_of(settings.plan)
        own = account.spenders.get(process.session, Spender())._replace(priority=priority)
        caller = Caller(
            process.session,
            self._point.pending,
            self._asked_at,
            in_subagent=bool(self._point.thread),
            cache=use.caches.get(self._point.thread, WarmCache()),
            main_cache=use.caches.get("", WarmCache()),
        )
        self._caller = caller
        self._account_key = key
        account = account.with_spender(process.session, own)
        wait = decision.decide(account, caller, settings.plan, now)
        if not wait or self._is_exempt(use):
            return None
        if self._is_awaited(priority):
            wait = decision.decide(account, caller, decision.for_awaited_task(settings.plan), now)
        if wait:
            wait = self._never_extended(wait, now)
        if not wait:
            return None
        if decision.rotates_first(wait, caller) and self._rotate_instead(settings, caller, now):
            return None
        if abs(now - self._told_at) > _SAVE_SECONDS:
            self._told_at = now
            with records.lock(home):
                records.ACCOUNTS.save(home, key, decision.after_waiting(accounts.load(home, key), caller, wait, now))
        return wait

    def _is_awaited(self, priority: Priority) -> bool:
        """Return whether a person is at the keyboard and waits for this task."""
        began_at = tasks.load(self._home, self._process.task_owner).began_at
        return priority is not Priority.LOW and presence.waits_for(self._home, began_at)

    def _rotate_instead(self, settings: Config, caller: Caller, now: float) -> bool:
        """Return whether a rotation takes the place of the wait. Only the first check after a count may begin one."""
        # On a cold cache, writing the handoff would cost a rebuild.
        may_begin = self._may_rotate and now < caller.cache.called_at + caller.cache.lifetime
        self._may_rotate = False
        return rotating.replaces_hold(self._home, self._host_config or settings, self._process, may_begin)

    def _is_exempt(self, use: SessionUse) -> bool:
        """Return whether no rule applies, because the user released the agent or has just typed a prompt."""
        if use.released:
            return True
        if not use.typed_calls:
            return False
        if not PROVIDERS[self._process.provider].hooks.was_scheduled(self._process, use.typed_at):
            return True
        with records.lock(self._home):
            latest = records.session_use(self._home, self._process.session)
            if latest.typed_at == use.typed_at:
                records.SESSIONS.save(self._home, self._process.session, latest._replace(typed_calls=0))
        return False

    def _never_extended(self, wait: Wait, now: float) -> Wait | None:
        """Return the wait with the earliest end that this hold was ever given, or None if either clock is past that."""
        ends = time.monotonic() + wait.until - now
        if self._wait and wait.continues(self._wait):
            wait = wait._replace(until=min(wait.until, self._wait.until))
            ends = min(ends, self._ends)
        self._wait = wait
        self._ends = ends
        return wait if now < wait.until and time.monotonic() < ends else None

    def _wait_after_limit(self) -> Wait | None:
        """Return a wait for the agent's turn, if this is its first call since the plan's limit stopped it."""
        home = self._home
        session = self._process.session
        if self._point.thread or not records.STOPS.load(home, session):
            return None
        with records.lock(home):
            own = records.STOPS.load(home, session)
            if not own or own.resumed_at:
                return None
            now = time.time()
            use = records.session_use(home, session)
            others = (stop for stop in records.STOPS.every(home) if pid_exists(stop.pid))
            is_exempt = use.released or use.typed_at > own.stopped_at
            wait = None if is_exempt else decision.wait_for_turn(own, others, now)
            if not wait:
                records.STOPS.save(home, session, own._replace(resumed_at=now))
                return None
        return self._never_extended(wait, now)

    def _publish(self, wait: Wait) -> Hold:
        """Save the hold for the board and for `release`, unless a recent record says much the same."""
        now = time.time()
        known = self._hold
        if known and known.reason is wait.reason:
            ends_alike = abs(known.until - wait.until) < _SAVE_SECONDS
            if ends_alike and abs(now - known.checked_at) < _SAVE_SECONDS:
                return known
        hold = Hold(
            session=self._process.session,
            thread=self._point.thread,
            reason=wait.reason,
            since=known.since if known and known.reason is wait.reason else now,
            until=wait.until,
            minutes=wait.minutes,
            checked_at=now,
            point_id=self._point.id,
            folder=self._process.cwd,
            task_owner=self._process.task_owner,
            task_report=self._task_report,
        )
        if not self._hold_key:
            self._hold_key = self._exit.enter_context(records.holding(self._home))
            self._exit.callback(hold_news.ended, self._home, self._process, hold.thread)
        records.HOLDS.save(self._home, self._hold_key, hold)
        self._hold = hold
        if not known or known.reason is not hold.reason:
            hold_news.began(self._home, self._process, hold)
        hold_news.alert_if_long(self._home, self._process, hold)
        return hold

    def _note_passing(self) -> None:
        """Record that the thread goes on, and what its call does to its cache and its account."""
        home = self._home
        thread = self._point.thread
        with records.lock(home):
            use = records.session_use(home, self._process.session)
            now = time.time()
            passed = (*use.passed[-_REMEMBERED_POINTS:], self._point.id)
            if self._point.pending is Pending.CALL:
                cache = use.caches.get(thread, WarmCache())._replace(called_at=now)
                use = use._replace(typed_calls=max(0, use.typed_calls - 1), caches=use.caches | {thread: cache})
            records.SESSIONS.save(home, self._process.session, use._replace(passed=passed))
            if self._caller and self._caller.cache.usd_to_rebuild(now):
                account = decision.after_passing(accounts.load(home, self._account_key), self._caller, now)
                records.ACCOUNTS.save(home, self._account_key, account)


def wait_in_hook(home: Home, event: HookEvent, point: HoldPoint, still_waiting: Callable[[], object]) -> None:
    """Block for as long as the thread is held, and call `still_waiting` at each poll."""
    with Gate(home, event.process, point) as gate:
        if gate.check():
            # The event is recorded now, or an answered dialog would seem open for as long as the hold lasts.
            recording.observe(home, event)
            while gate.check():
                still_waiting()
                time.sleep(POLL_SECONDS)


def hold_notice(home: Home, session: str, point: HoldPoint) -> str:
    """Return the words for the agent's own screen, or "" once the waiting hook has let the thread past this point."""
    deadline = time.monotonic() + _NOTICE_SECONDS
    while time.monotonic() < deadline and os.path.exists(fast_path.notices_file(home, session)):
        for hold, is_alive in records.holds(home):
            if is_alive and hold.point_id == point.id:
                return wording.on_own_screen(hold, time.time())
        if point.id in records.session_use(home, session).passed:
            break
        time.sleep(_NOTICE_POLL_SECONDS)
    return ""
