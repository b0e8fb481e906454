"""The helper process that sends what is in the outbox, so that no agent ever waits for a notifier."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pitboard.alerts import attention, channels, outbox
from pitboard.alerts.outbox import BURST, Alert, Outbox, as_messages
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, config
from pitboard.support.config import AlertSettings
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked
from pitboard.support.home import Home

_QUIET, _LONGEST_GATHERING = 0.4, 1.0  # seconds
_AFTER_BURST = 10  # the next message waits this long, in case the burst goes on
_WATCHED_DIALOG = 20  # for a user who is looking at a dialog to answer it
_STALE = 900
_NAP = 30  # short enough to notice that the machine has slept
_KEPT = 20


def ready_at(box: Outbox, now: float) -> float:
    """When the alerts that are due have been gathered for long enough."""
    if not (times := [alert.due for alert in box.unsent if alert.due <= now]):
        return now
    gathered = min(max(times) + _QUIET, min(times) + _LONGEST_GATHERING)
    last_burst = box.sent[-1].due if len(box.sent) >= BURST and box.sent[-BURST].due == box.sent[-1].due else 0
    return max(gathered, last_burst + _AFTER_BURST) if last_burst <= now else gathered


def _checked(home: Home, alert: Alert, now: float) -> Alert | None:
    """The alert, put off if need be, or None if the user has no use for it any more."""
    if now - alert.due > _STALE:
        return None
    if not alert.waiting_since:
        return alert
    record = attention.load(home, alert.session)
    running = PROVIDERS[record.provider].running(record.root) if record.provider in PROVIDERS else ()
    own = [found for found in running if found.session == alert.session]
    wants = record.still_wants(max(own, key=lambda found: found.updated, default=None))
    if not wants or wants.since <= record.seen_at:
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
    """Those to deliver now. They count as sent from here on, so that no second sender repeats them."""
    before = outbox.update(home, lambda box: box._replace(unsent=tuple(a for a in box.unsent if a.due > now)))
    wanted = [found for alert in before.unsent if alert.due <= now and (found := _checked(home, alert, now))]
    later = tuple(alert for alert in wanted if alert.due > now)
    due = [alert._replace(due=now) for alert in wanted if alert.due <= now]
    outbox.update(home, lambda box: box._replace(unsent=later + box.unsent, sent=(*box.sent, *due)[-_KEPT:]))
    return due


def deliver(home: Home, settings: AlertSettings, channel: channels.Channel, alerts: Sequence[Alert]) -> str | None:
    """Gives the outcome as a channel does, and keeps it for `pitboard doctor`."""
    outcomes = [channel.deliver(home, settings, message, parts) for message, parts in as_messages(alerts)]
    if not (tried := [outcome for outcome in outcomes if outcome is not None]):
        return None
    fault = next(filter(None, tried), "")
    outbox.update(home, lambda box: box._replace(faults={**box.faults, channel.name: fault}))
    return fault


def _send(home: Home, channel: channels.Channel, alerts: Sequence[Alert]) -> None:
    with background.logging_faults(home, "alerts"):
        settings = AlertSettings()
        with suppress(PitboardError):  # a typo in the config is no reason to stay silent
            settings = config.load(home.config_file).alerts
        deliver(home, settings, channel, alerts)


def run(home: Home) -> None:
    with ThreadPoolExecutor(16) as pool, suppress(TimeoutError):  # whoever holds a lease sees to the rest
        while os.path.isdir(home.path(outbox.FOLDER)):
            with locked(outbox.lease_file(home), 0.05):
                while (pause := ready_at(outbox.load(home), time.time()) - time.time()) > 0:
                    time.sleep(min(pause, _QUIET))
            if due := take_due(home, time.time()):
                for channel in channels.CHANNELS:
                    pool.submit(_send, home, channel, due)
            if not (times := [alert.due for alert in outbox.load(home).unsent if alert.awaited]):
                return
            if (pause := min(times) - time.time()) < _NAP:
                time.sleep(max(0, pause))
            else:
                with locked(outbox.lease_file(home, "waiting"), 0.05):
                    time.sleep(_NAP)


if __name__ == "__main__":
    with background.logging_faults(Home.find(), "alerts"):
        os.chdir("/")  # it may outlast the project's folder
        run(Home.find())
