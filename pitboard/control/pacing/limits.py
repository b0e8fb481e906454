"""Resuming an agent that the plan's limit stopped, once, where its provider does not."""

import time

from pitboard.control import processes
from pitboard.control.pacing import accounts, fast_path, records, wording
from pitboard.control.pacing.decision import LimitStop, priority_of
from pitboard.providers.hooks import AgentProcess, HookEvent, Hooks
from pitboard.support import config
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists

_LOG_LAG_SECONDS = 10
_AFTER_RESET_SECONDS = 5  # our clock and the provider's may differ
_POLL_SECONDS = 2


def note_stop(home: Home, process: AgentProcess, stopped_at: float, resets_at: float) -> LimitStop:
    settings = config.load_or_defaults(home.config_file)
    priority = priority_of(processes.choices(home, process.session).priority, settings.plan, process.cwd)
    account = accounts.plan_key(accounts.owner_of(settings, process.provider, process.root))
    stop = LimitStop(process.session, account, process.pid, priority, stopped_at, resets_at)
    with records.lock(home):
        records.STOPS.save(home, process.session, stop)
    return stop


def awaits_resume(home: Home, stop: LimitStop) -> bool:
    """False once anyone has prompted it, or the user has turned pacing off."""
    return records.STOPS.load(home, stop.session) == stop and pid_exists(stop.pid) and fast_path.is_on(home)


def is_due(stop: LimitStop, now: float) -> bool:
    """Its first call then waits for its turn: see queue.py."""
    return now >= stop.resets_at + _AFTER_RESET_SECONDS


def resume_message(home: Home, hooks: Hooks, event: HookEvent) -> str:
    """For the hook that can start a turn, when the limit has ended one. It waits for the reset, or gives ""."""
    process, now = event.process, time.time()
    if (earlier := records.STOPS.load(home, process.session)) and earlier.woken:
        records.STOPS.remove(home, process.session)  # or the provider's continuation would pass for a second one
    if not fast_path.is_on(home) or not (resets_at := _reset_in_log(home, process, now)):
        return ""
    stop = note_stop(home, process, now, resets_at)
    if not hooks.needs_resume(event, resets_at - now):
        return ""
    while awaits_resume(home, stop):
        if is_due(stop, time.time()):
            known = processes.load(home, process.key)
            with records.lock(home):
                if not awaits_resume(home, stop) or (known and known.session != process.session):
                    break
                records.STOPS.save(home, stop.session, stop._replace(woken=True))
            return wording.RESUME
        time.sleep(_POLL_SECONDS)
    return ""


def _reset_in_log(home: Home, process: AgentProcess, now: float) -> float:
    """0 for a refusal that names no reset to come, which waiting would not mend."""
    deadline = time.monotonic() + _LOG_LAG_SECONDS
    while (resets_at := accounts.recent_use(home, process, now - 60, now).limit_resets_at) < now:
        if time.monotonic() > deadline:
            return 0
        time.sleep(0.25)
    return resets_at
