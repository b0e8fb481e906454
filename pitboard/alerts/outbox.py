"""Alerts on their way. Whoever sees an event posts it; only the first post counts, and a helper process sends it."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from pitboard.support import background, text
from pitboard.support.files import is_locked
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

BURST = 3  # alerts, from which on they go as one message
_LINES = 8  # of a burst's message
_MOST_REMEMBERED = 400
_NAME = "outbox"


class AlertKind(StrEnum):
    """The most pressing first."""

    LIMIT_REACHED = "limit_reached"
    DIED = "died"
    TASK_BUDGET = "task_budget"
    NEEDS_YOU = "needs_you"
    STILL_WAITING = "still_waiting"
    PLAN = "plan"
    HELD = "held"
    ROTATION = "rotation"
    BUDGET = "budget"
    PLAN_RESET = "plan_reset"
    FINISHED = "finished"


class Alert(NamedTuple):
    """Its title and message are masked and safe to print. Only the message may quote a conversation."""

    kind: AlertKind
    session: str  # "" for a plan
    title: str
    message: str
    subject: str = ""  # an unsent alert gives way to a later one on the same subject
    due: float = 0
    awaited: bool = True  # worth keeping a process until it is due; if not, the next one to come by sends it
    waiting_since: float = 0  # it is dropped if its agent no longer waits since then
    in_short_turn: bool = False
    is_quiet: bool = False  # it asks nothing of the user, so it neither rings nor pops up
    place: str = ""  # names its agent, if a reminder is due should that agent still wait


class Occurrence(NamedTuple):
    """An event, and how to tell that it has been told."""

    alert: Alert
    key: str
    at: float  # it is news if its key has been told only up to an earlier time
    tells: Mapping[str, float] = {}  # more keys, or its own up to a later time
    unless: str = ""  # a key that silences it while that is told up to a time still to come

    def is_news(self, told: Mapping[str, float]) -> bool:
        return self.key not in told or self.at > told[self.key]


class Outbox(NamedTuple):
    told: Mapping[str, float] = {}  # the latest last
    unsent: tuple[Alert, ...] = ()
    sent: tuple[Alert, ...] = ()  # the latest few, each with the time of its sending as `due`
    rang_at: float = 0
    faults: Mapping[str, str] = {}  # by channel: why its last delivery failed

    def with_news(self, occurrences: Iterable[Occurrence], now: float) -> "Outbox":
        told, unsent = dict(self.told), {alert.subject: alert for alert in self.unsent}
        for each in occurrences:
            if not each.is_news(told):
                continue
            if told.get(each.unless, 0) < now:
                alert = each.alert._replace(subject=each.alert.subject or each.key, due=each.alert.due or now)
                unsent[alert.subject] = alert
            for key, until in {each.key: each.at, **each.tells}.items():
                told[key] = max(until, told.pop(key, until))
        # What is told up to a time still to come, such as a week's plan, outlasts any number of later events.
        old = set([key for key, until in told.items() if until < now][:-_MOST_REMEMBERED])
        return self._replace(told={key: told[key] for key in told if key not in old}, unsent=tuple(unsent.values()))


def as_messages(alerts: Sequence[Alert]) -> list[tuple[Alert, Sequence[Alert]]]:
    """Return the messages to send, each with the alerts that it stands for."""
    if len(alerts) < BURST:
        return [(alert, [alert]) for alert in alerts]
    alerts = sorted(alerts, key=lambda alert: list(AlertKind).index(alert.kind))
    first, count = alerts[0], len(alerts)
    of_all = {AlertKind.NEEDS_YOU: f"{count} agents need you", AlertKind.FINISHED: f"{count} agents are done"}
    title = of_all.get(first.kind) if first.kind is alerts[-1].kind else None
    lines = [text.one_line(f"{alert.title}: {alert.message}", 120) for alert in alerts[:_LINES]]
    if count > _LINES:
        lines.append(f"and {count - _LINES} more")
    return [(first._replace(title=title or f"{first.title}, and {count - 1} more", message="\n".join(lines)), alerts)]


_FILES = StateFiles("alerts", Outbox)
FOLDER = _FILES.folder


def load(home: Home) -> Outbox:
    return _FILES.load(home, _NAME) or Outbox()


def update(home: Home, change: Callable[[Outbox], Outbox]) -> Outbox:
    """Change the outbox, and return it as it was before."""
    with _FILES.lock(home):
        before = load(home)
        if (after := change(before)) != before:
            _FILES.save(home, _NAME, after)
    return before


def lease_file(home: Home, job: str = "gathering") -> str:
    return os.path.join(home.make(FOLDER), f"{job}.lease")


def post(home: Home, occurrences: list[Occurrence]) -> None:
    """Queue the alerts that are new, and start a sender if any alert is due. It never waits for a delivery."""
    now, known = time.time(), load(home)
    if has_news := any(each.is_news(known.told) for each in occurrences):
        update(home, lambda outbox: outbox.with_news(occurrences, now))
    if (has_news or any(alert.due < now - 5 for alert in known.unsent)) and not is_locked(lease_file(home)):
        start_sender(home)


def start_sender(home: Home) -> None:
    background.spawn(home, "pitboard.alerts.sender", str(os.getpid()))


def drop_words(home: Home, applies_to: Callable[[Alert], bool]) -> None:
    """Take the messages, which may quote a conversation, out of some of the alerts that were sent."""

    def without_words(outbox: Outbox) -> Outbox:
        sent = (alert._replace(message="") if applies_to(alert) else alert for alert in outbox.sent)
        return outbox._replace(sent=tuple(sent))

    update(home, without_words)


def claim_bell(home: Home, sent_at: float) -> bool:
    """Return True to only one of the monitors that ask."""
    return update(home, lambda outbox: outbox._replace(rang_at=max(outbox.rang_at, sent_at))).rang_at < sent_at
