import argparse
import gc
import sys

from pitboard.ledger.workspace import Workspace
from pitboard.support.errors import PitboardError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="paths", action="append", metavar="PATH", help="watch only this file or folder")


def run(args: argparse.Namespace) -> int:
    require_terminal()
    workspace = Workspace.open(args.paths)
    gc.disable()  # what the imports make lives as long as the process, and searching it takes a sixth of the start
    from pitboard.tui.app import Monitor

    monitor = Monitor(workspace)
    gc.freeze()
    gc.enable()
    if monitor.run() == Monitor.WANTS_DEMO:
        from pitboard.cli.demo import run as run_demo

        return run_demo(args)
    return monitor.return_code or 0


def require_terminal() -> None:
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise PitboardError("The monitor needs a terminal. `pitboard status` prints the board once.")
