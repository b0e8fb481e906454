"""What `pitboard doctor` says of alerts."""

from collections.abc import Iterator

from pitboard.alerts import outbox
from pitboard.alerts.channels import COMMAND, DESKTOP
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.support.config import AlertSettings
from pitboard.support.home import Home


def verdicts(home: Home, settings: AlertSettings) -> Iterator[Verdict]:
    """Judge each channel by its last delivery, since a trial would ring the user's phone."""
    faults = outbox.load(home).faults
    trial = "`pitboard alert` sends a trial."
    for channel, is_on, status, cure in (
        (COMMAND, settings.command, FAILED, f"Mend `command` under [alerts]. {trial}"),
        (DESKTOP, settings.desktop, WARNING, f"Start a notification service, or set `command` under [alerts]. {trial}"),
    ):
        check = f"alert {channel.name}" if channel is COMMAND else "desktop alerts"
        if is_on and (fault := faults.get(channel.name)):
            yield Verdict(check, status, f"The last alert was not delivered: {fault}.", cure)
        elif is_on:
            yield Verdict(
                check, OK, f"None has been sent yet. {trial}" if fault is None else "The last one was delivered."
            )
