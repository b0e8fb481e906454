"""Resuming an agent that the plan's limit stopped, once, where its provider does not."""

import time

from pitboard.control import processes
from pitboard.control.pacing import accounts, fast_path, records, wording
from pitboard.control.pacing.decision import LimitStop, priority_of
from pitboard.providers.hooks import AgentProcess, HookEvent, Hooks
from pitboard.support import config
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.usage.plan import PlanAccount

_LOG_LAG_SECONDS = 10
_AFTER_RESET_SECONDS = 5  # Our clock and the provider's may differ.
_POLL_SECONDS = 2
_LOG_POLL_SECONDS = 0.25
_REFUSAL_SECONDS = 60  # A refusal that ended the turn is no older than this.


def note_stop(home: Home, process: AgentProcess, stopped_at: float, resets_at: float) -> LimitStop:
    settings = config.load_or_defaults(home.config_file)
    priority = priority_of(processes.choices(home, process.session).priority, settings.plan, process.cwd)
    account = PlanAccount.of_folder(settings, process.provider, process.root).key
    stop = LimitStop(process.session, account, process.pid, priority, stopped_at, resets_at)
    with records.lock(home):
        records.STOPS.save(home, process.session, stop)
    return stop


def awaits_resume(home: Home, stop: LimitStop) -> bool:
    """Return whether it is still ours to resume: nobody has prompted it, it runs, and pacing is on."""
    return records.STOPS.load(home, stop.session) == stop and pid_exists(stop.pid) and fast_path.is_on(home)


def is_due(stop: LimitStop, now: float) -> bool:
    """Return whether the reset has come. Its first call then waits for its turn, by `decision.wait_for_turn`."""
    return now >= stop.resets_at + _AFTER_RESET_SECONDS


def resume_message(home: Home, hooks: Hooks, event: HookEvent) -> str:
    """Wait for the reset and return the words that resume the agent, or return "" if it needs none.

    This runs in the hook that can start a turn, when the limit has ended one.
    """
    process = event.process
    now = time.time()
    earlier = records.STOPS.load(home, process.session)
    if earlier and earlier.woken:
        # If this record stayed, the provider's own continuation would pass for a second one.
        records.STOPS.remove(home, process.session)
    if not fast_path.is_on(home):
        return ""
    resets_at = _reset_in_log(home, process, now)
    if not resets_at:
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
    """Return the reset that the refusal in the log names, or 0 if it names none to come, so that waiting is no use."""
    deadline = time.monotonic() + _LOG_LAG_SECONDS
    while True:
        resets_at = accounts.recent_use(home, process, now - _REFUSAL_SECONDS, written_since=now).limit_resets_at
        if resets_at >= now:
            return resets_at
        if time.monotonic() > deadline:
            return 0
        time.sleep(_LOG_POLL_SECONDS)
