import argparse
import time

from pitboard.cli.common import add_reading_options, fresh_workspace, print_json, show
from pitboard.support.errors import UsageError
from pitboard.support.periods import parse_moment
from pitboard.timeline.summary import of_this_machine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since", metavar="WHEN", help="8h, 7d, today, monday or 2026-12-01 (default 24h, or all with --from)"
    )
    parser.add_argument("--here", action="store_true", help="leave out the other hosts")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    now = time.time()
    usual = "all" if args.paths else "24h"
    since = parse_moment(usual if args.since is None else args.since, now)
    if since > now:
        raise UsageError(f"--since {args.since} is in the future.")
    workspace = fresh_workspace(args)
    if workspace.config.hosts and not args.here and not workspace.detached:
        from pitboard.network.hosts.timeline import asking_once

        timeline = asking_once(workspace, since)
    else:
        timeline = of_this_machine(workspace, since)
    if args.json:
        print_json(timeline.as_json())
    else:
        from pitboard.tui.drawing.timeline import TimelinePage

        show(TimelinePage(timeline))
    return 0
