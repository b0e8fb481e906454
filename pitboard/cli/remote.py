import argparse
import os
import sys
import time
from typing import Any

from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.messages import greeting
from pitboard.network.hosts.remote import HostedScreen, RemoteEnd


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def _new_screen(*arguments: Any) -> HostedScreen:
    from pitboard.tui.hosted import HostedMonitor  # most connections never need Textual

    return HostedMonitor(*arguments)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.open()
    # Never closed: a thread that is still at work may hold it as the process ends.
    output = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
    output.write(greeting(time.time()))
    output.flush()
    RemoteEnd(workspace, output, _new_screen).serve(sys.stdin.buffer)
    return 0
