"""Telling of a hold: the timeline always, and the user if it will last long and they are there."""

from pitboard.alerts import outbox, rules
from pitboard.control import tasks
from pitboard.control.pacing import presence, wording
from pitboard.control.pacing.records import Hold
from pitboard.ledger import happenings
from pitboard.providers.hooks import AgentProcess
from pitboard.support.home import Home

_LONG_SECONDS = 600


def began(home: Home, process: AgentProcess, hold: Hold) -> None:
    words = wording.why(hold)
    happenings.record(home, happenings.Kind.HELD, process, reason=hold.reason, thread=hold.thread, text=words)


def ended(home: Home, process: AgentProcess, thread: str) -> None:
    happenings.record(home, happenings.Kind.RELEASED, process, thread=thread)


def alert_if_long(home: Home, process: AgentProcess, hold: Hold) -> None:
    """Alert of a long hold by rule. Pace holds a task again and again, so each rule alerts once in a task."""
    now = hold.checked_at
    if not hold.reason.is_rule or hold.until - now <= _LONG_SECONDS or not presence.is_there(home, now):
        return
    task_began_at = tasks.load(home, process.task_owner).began_at
    place = rules.place_of(process.cwd)
    words = wording.why_and_until(hold, now)
    outbox.post(home, [rules.of_long_hold(process.session, place, hold.reason, words, task_began_at)])
