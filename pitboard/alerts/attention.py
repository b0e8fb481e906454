"""What each session wants of the user, as it last said, and what the user has already seen."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pitboard.providers.hooks import Reason
from pitboard.providers.interface import RunningSession, RunState
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.support.state_files import StateFiles
from pitboard.terminals.address import TerminalAddress

_KEPT_SECONDS = 7 * 86_400
LOG_LAG = 2  # seconds by which a line of the log can follow the hook that tells of it
_WORDS = {
    Reason.PERMISSION: "asks for a permission",
    Reason.QUESTION: "waits for your answer",
    Reason.ERROR: "stopped on an error",
    Reason.LIMIT: "stopped at the plan's limit",
    Reason.FINISHED: "finished its task",
    Reason.DIED: "its process ended in the middle of a task",
    Reason.REVIEW: "waits for your review of its handoff",
    Reason.TASK_BUDGET: "its task has reached its budget",
}


class Attention(NamedTuple):
    reason: Reason
    since: float
    text: str = ""  # masked, and safe to print
    is_guess: bool = False
    from_registry: bool = False  # no hook told of it, so none has alerted
    in_reply: bool = False  # the question ends its reply, and no dialog is open

    @property
    def is_dialog(self) -> bool:
        return self.reason.is_dialog and not self.in_reply

    @property
    def deserves_reminder(self) -> bool:
        """Return whether the agent is still there, and would go on at a word from the user."""
        return self.reason not in (Reason.FINISHED, Reason.LIMIT, Reason.DIED)

    @property
    def blocks(self) -> bool:
        """Tell whether the task cannot go on without the user."""
        return self.reason is not Reason.FINISHED

    @property
    def words(self) -> str:
        return self.text or _WORDS[self.reason]

    def as_json(self) -> dict[str, Any]:
        return {"reason": self.reason.value, "since": self.since, "text": self.words, "is_guess": self.is_guess}


class AttentionRecord(NamedTuple):
    session: str
    provider: str = ""  # "" until the session itself has reported
    root: str = ""
    pid: int = 0
    terminal: TerminalAddress = TerminalAddress()
    prompted_at: float = 0
    wants: Attention | None = None
    thread: str = ""  # the subagent that wants it, if one does
    seen_at: float = 0
    snoozed_until: float = 0
    is_open: bool = False  # the session has begun, and has not said that it ends
    review_since: float = 0  # its handoff has waited for the user since then
    closed_at: float = 0  # when a run of the session was last known to end

    def has_exited(self, last_at: float) -> bool:
        """Return whether its last run is known to have ended. `last_at` is the time of its log's last line."""
        return not self.is_open and bool(self.closed_at) and last_at <= self.closed_at + LOG_LAG

    def still_wants(self, here: RunningSession | None, last_at: float = 0) -> Attention | None:
        """Return what the agent still wants, if anything.

        No hook tells of an answered dialog or of Esc, but the provider's registry does, or else its log.
        """
        if not (wants := self.wants):
            return None
        if wants.reason is Reason.DIED:
            return None if here or last_at > wants.since + LOG_LAG else wants
        if here and here.state and wants.is_dialog:
            return wants if here.state is RunState.WAITING or here.updated <= wants.since else None
        if here and here.state:
            went_on = here.state is RunState.WORKING and max(here.updated, last_at) > wants.since + LOG_LAG
            return None if went_on else wants
        return None if last_at > wants.since + LOG_LAG and not self.thread else wants


_FILES = StateFiles("attention", AttentionRecord)
FOLDER = _FILES.folder


def load(home: Home, session: str) -> AttentionRecord:
    return _FILES.load(home, session) or AttentionRecord(session)


def every(home: Home) -> list[AttentionRecord]:
    return list(_FILES.every(home))


def update(home: Home, session: str, change: Callable[[AttentionRecord], AttentionRecord]) -> AttentionRecord | None:
    """Change a session's record, and return the new one, or None if nothing changed."""
    with _FILES.lock(home):
        known = load(home, session)
        if (changed := change(known)) == known:
            return None
        _FILES.save(home, session, changed)
    return changed


def mark_seen(home: Home, session: str, now: float) -> None:
    update(home, session, lambda known: known._replace(seen_at=now))


def snooze(home: Home, session: str, until: float) -> None:
    update(home, session, lambda known: known._replace(snoozed_until=until))


def note_review(home: Home, session: str, since: float) -> None:
    """Record that a handoff waits for the user, or with 0 that it no longer does."""
    update(home, session, lambda known: known._replace(review_since=since))


def drop_words(home: Home, session: str) -> None:
    """Take the conversation's words out of a session's record, and keep why it waits."""
    update(home, session, lambda known: known._replace(wants=known.wants and known.wants._replace(text="")))


def prune(home: Home) -> None:
    """Forget old records, and the words of sessions that were killed and so ran no last hook."""
    _FILES.prune(home, _KEPT_SECONDS, is_needed=lambda session: _is_running(load(home, session)))
    for record in every(home):
        if record.wants and record.wants.text and record.pid and not pid_exists(record.pid):
            drop_words(home, record.session)


def _is_running(record: AttentionRecord) -> bool:
    return bool(record.pid) and pid_exists(record.pid) and record.is_open
