import argparse

from pitboard.alerts import channels, sender
from pitboard.alerts.outbox import Alert, AlertKind
from pitboard.support import config
from pitboard.support.home import Home
from pitboard.system import SYSTEM


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    home = Home.find()
    settings, failed = config.load(home.config_file).alerts, False
    trial = Alert(AlertKind.NEEDS_YOU, "", "A trial of Pitboard's alerts", "This is how an agent will reach you.")
    for channel in channels.CHANNELS:
        fault = sender.deliver(home, settings, channel, [trial])
        print(f"{channel.name}: {'off' if fault is None else fault or 'delivered'}")
        if channel is channels.DESKTOP and fault == "" and SYSTEM.notification_advice:
            print(SYSTEM.notification_advice)
        failed |= bool(fault)
    return int(failed)
