import argparse
import os

from pitboard.control.rotation import seats
from pitboard.providers.claude import settings
from pitboard.support import config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--remove", action="store_true", help="take out what set-up added, and nothing else")
    choice.add_argument("--otel", action="store_true", help="also send Claude Code's telemetry to the monitor")


def run(args: argparse.Namespace) -> int:
    home = Home.find()
    chosen = config.Config() if args.remove else config.load(home.config_file)  # a bad config must not block removal
    changes = settings.plan(home, chosen, args.remove, args.otel)
    for change in changes:
        print(plain("\n".join([change.diff or f"{change.path}: nothing to change.", *change.notes])))
    changes = [change for change in changes if change.diff]
    if not changes:
        return 0
    if not args.yes and not _agreed():
        raise PitboardError("Nothing was changed. To go ahead, answer y or add --yes.")
    for change in changes:
        backup = settings.apply(home, change)
        if args.remove:
            seats.vacate_folder(home, os.path.dirname(change.path))
        print(f"Wrote {change.path}." + (f" Backup: {backup}" if backup else ""))
    if not args.remove:
        print("Running sessions pick this up by themselves, but only new ones can be woken while idle.")
    return 0


def _agreed() -> bool:
    try:
        return input("Make this change? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
