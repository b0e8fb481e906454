"""Options and output that commands share."""

import argparse
import re
import sys
import time
from typing import TYPE_CHECKING, Any

import orjson

from pitboard.ledger.intake.question import Question
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import PROVIDERS
from pitboard.support import news
from pitboard.support.errors import UsageError
from pitboard.support.home import Home
from pitboard.support.periods import parse_moment
from pitboard.support.text import escaped_in_json, plain

if TYPE_CHECKING:
    from rich.console import RenderableType


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--from",
        dest="paths",
        action="append",
        metavar="PATH",
        help="read only this file or folder, and leave the ledger alone (repeatable)",
    )


def add_scope_options(parser: argparse.ArgumentParser, since: str | None = None) -> None:
    default = f" (default {since})" if since else ""
    parser.add_argument(
        "--since", metavar="WHEN", default=since, help=f"8h, 7d, today, monday, week or 2026-12-01{default}"
    )
    parser.add_argument("--until", metavar="WHEN", help="the same forms; a date includes that day")
    parser.add_argument("--agent", choices=list(PROVIDERS), help="only this tool's sessions")


def scope_of(args: argparse.Namespace) -> Scope:
    now = time.time()
    since = None if args.since is None else parse_moment(args.since, now)
    until = None if args.until in (None, "all") else parse_moment(args.until, now, end_of_day=True)
    if since is not None and until is not None and since >= until:
        raise UsageError(f"--since {args.since} is not before --until {args.until}.")
    return Scope(since, until, args.agent)


def fresh_workspace(args: argparse.Namespace, question: Question | None = None) -> Workspace:
    """Return a workspace with everything read, or all that bears on the question.

    A long scan shows its progress on a terminal.
    """
    began = time.monotonic()
    shown = False

    def progress(read: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - began > 1 and sys.stderr.isatty():
            shown = True
            print(f"\rReading transcripts: {read / max(total, 1):.0%}", end="", file=sys.stderr, flush=True)

    workspace = Workspace.open(getattr(args, "paths", None)).refresh(progress, may_defer=True, question=question)
    if shown:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    if not workspace.detached:
        if not workspace.is_partial:  # Upkeep would do nothing, and is slow to import.
            from pitboard.control import upkeep

            upkeep.try_to_run(workspace)
        tell_news(workspace.home)
    return workspace


def tell_news(home: Home) -> None:
    for topic in news.Topic:
        if words := news.take(home, topic):
            print(f"pitboard: {plain(words)}", file=sys.stderr)


def confirmed(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def print_json(value: Any) -> None:
    print(escaped_in_json(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()))


def show(page: "RenderableType") -> None:
    from rich.console import Console  # slow to import, and JSON output does without it

    console = Console(markup=False, highlight=False, emoji=False)
    with console.capture() as captured:
        console.print(page)
    # Rich pads lines to the full width, and they would wrap as soon as the window narrows.
    print(re.sub(r"(?m) +((?:\x1b\[0m)?)$", r"\1", captured.get()), end="")
