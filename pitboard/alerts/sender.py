"""The helper process that sends what is in the outbox, so that no agent ever waits for a notifier."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pitboard.alerts import attention, channels, outbox, rules
from pitboard.alerts.attention import Attention
from pitboard.alerts.outbox import BURST, Alert, AlertKind, Occurrence, Outbox, as_messages
from pitboard.providers.hooks import Reason
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, config
from pitboard.support.config import AlertSettings
from pitboard.support.files import locked
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists

_QUIET, _LONGEST_GATHERING = 0.4, 1.0  # seconds
_AFTER_BURST = 10  # the next message waits this long, in case the burst goes on
_WATCHED_DIALOG = 20  # for a user who is looking at a dialog to answer it
_STALE = 900
_NAP = 30  # short enough to notice that the machine has slept
_KEPT = 20
_SHOWN_SECONDS = 5  # for which a sent alert keeps its message, so that open monitors can show it


def ready_at(box: Outbox, now: float) -> float:
    """Return when the alerts that are due have been gathered for long enough."""
    if not (times := [alert.due for alert in box.unsent if alert.due <= now]):
        return now
    gathered = min(max(times) + _QUIET, min(times) + _LONGEST_GATHERING)
    last_burst = box.sent[-1].due if len(box.sent) >= BURST and box.sent[-BURST].due == box.sent[-1].due else 0
    return max(gathered, last_burst + _AFTER_BURST) if last_burst <= now else gathered


def _still_wanted(home: Home, alert: Alert) -> Attention | None:
    """Return what the alert's agent waits for now, if it still waits."""
    record = attention.load(home, alert.session)
    if record.review_since == alert.waiting_since:
        return Attention(Reason.REVIEW, record.review_since)
    running = PROVIDERS[record.provider].running(record.root) if record.provider in PROVIDERS else ()
    own = [found for found in running if found.session == alert.session]
    wants = record.still_wants(max(own, key=lambda found: found.updated, default=None))
    if not wants or wants.reason is Reason.DIED:
        return None
    if alert.kind is AlertKind.STILL_WAITING:
        is_there = record.is_open and (not record.pid or pid_exists(record.pid))
        return wants if is_there and wants.since == alert.waiting_since else None
    return wants


def _checked(home: Home, alert: Alert, now: float) -> Alert | None:
    """Return the alert, put off if need be, or None if the user has no use for it any more."""
    if now - alert.due > _STALE:
        return None
    if not alert.waiting_since:
        return alert
    if not (wants := _still_wanted(home, alert)):
        return None
    if alert.kind is AlertKind.STILL_WAITING:
        return alert._replace(message=wants.words)
    record = attention.load(home, alert.session)
    if wants.since <= record.seen_at:
        return None
    if not alert.in_short_turn:
        return alert
    if not (watched := record.terminal.is_watched(record.pid)):
        return alert if wants.blocks or watched is False else None
    if wants.blocks:
        return alert._replace(due=now + _WATCHED_DIALOG, in_short_turn=False)
    attention.mark_seen(home, alert.session, wants.since)
    return None


def take_due(home: Home, now: float) -> list[Alert]:
    """Return the alerts to deliver now. They count as sent from here on, so that no second sender repeats them."""
    before = outbox.update(home, lambda box: box._replace(unsent=tuple(a for a in box.unsent if a.due > now)))
    wanted = [found for alert in before.unsent if alert.due <= now and (found := _checked(home, alert, now))]
    later = tuple(alert for alert in wanted if alert.due > now)
    due = [alert._replace(due=now) for alert in wanted if alert.due <= now]
    reminders = _reminders(home, [alert for alert in before.unsent if alert.due <= now])

    def after_sending(box: Outbox) -> Outbox:
        return box._replace(unsent=later + box.unsent, sent=(*box.sent, *due)[-_KEPT:]).with_news(reminders, now)

    outbox.update(home, after_sending)
    return due


def _reminders(home: Home, alerts: Sequence[Alert]) -> list[Occurrence]:
    """Return a reminder for each blocked agent among them, whether or not the user saw the first alert."""
    blocked = [alert for alert in alerts if alert.place and alert.waiting_since]
    if not blocked or not (seconds := _settings(home).remind_minutes * 60):
        return []
    return [rules.of_reminder(a.session, a.place, a.waiting_since, a.waiting_since + seconds) for a in blocked]


def _drop_answered_reminders(home: Home) -> None:
    """Spare this process the wait for a reminder whose agent has gone on."""
    reminders = (alert for alert in outbox.load(home).unsent if alert.kind is AlertKind.STILL_WAITING)
    if answered := [alert for alert in reminders if alert.waiting_since and not _still_wanted(home, alert)]:
        outbox.update(home, lambda box: box._replace(unsent=tuple(a for a in box.unsent if a not in answered)))


def _settings(home: Home) -> AlertSettings:
    """Return the alert settings, or their defaults, since a typo in the config is no reason to stay silent."""
    return config.load_or_defaults(home.config_file).alerts


def deliver(home: Home, settings: AlertSettings, channel: channels.Channel, alerts: Sequence[Alert]) -> str | None:
    """Deliver alerts on one channel, and return the outcome, which is also kept for `pitboard doctor`."""
    outcomes = [channel.deliver(home, settings, message, parts) for message, parts in as_messages(alerts)]
    if not (tried := [outcome for outcome in outcomes if outcome is not None]):
        return None
    fault = next(filter(None, tried), "")
    outbox.update(home, lambda box: box._replace(faults={**box.faults, channel.name: fault}))
    return fault


def _send(home: Home, channel: channels.Channel, alerts: Sequence[Alert]) -> None:
    with background.logging_faults(home, "alerts"):
        deliver(home, _settings(home), channel, alerts)


def run(home: Home) -> None:
    with ThreadPoolExecutor(16) as pool, suppress(TimeoutError):  # whoever holds a lease sees to the rest
        while os.path.isdir(home.path(outbox.FOLDER)):
            with locked(outbox.lease_file(home), 0.05):
                while (pause := ready_at(outbox.load(home), time.time()) - time.time()) > 0:
                    time.sleep(min(pause, _QUIET))
            if due := take_due(home, time.time()):
                for channel in channels.CHANNELS:
                    pool.submit(_send, home, channel, due)
            if not (times := _awaited_times(home)):
                return
            if (pause := min(times) - time.time()) < _NAP:
                time.sleep(max(0, pause))
            else:
                with locked(outbox.lease_file(home, "waiting"), 0.05):
                    time.sleep(_NAP)


def _awaited_times(home: Home) -> list[float]:
    """Tidy the outbox, and return the times at which it next needs this process."""
    now = time.time()
    _drop_answered_reminders(home)
    outbox.drop_words(home, lambda alert: abs(now - alert.due) >= _SHOWN_SECONDS)
    box = outbox.load(home)
    to_tidy = [alert.due + _SHOWN_SECONDS for alert in box.sent if alert.message]
    return [alert.due for alert in box.unsent if alert.awaited] + to_tidy


if __name__ == "__main__":
    with background.logging_faults(Home.find(), "alerts"):
        os.chdir("/")  # it may outlast the project's folder
        run(Home.find())
