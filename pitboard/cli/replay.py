import argparse

from pitboard.cli.common import add_reading_options, add_scope_options, fresh_workspace, print_json, scope_of, show
from pitboard.ledger.queries import find_session
from pitboard.reports.replay.outcomes import replay
from pitboard.support.errors import UsageError

_MOST_CALLS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--calls", type=int, action="append", default=[], metavar="N", help="also try every N calls (repeatable)"
    )
    parser.add_argument("--session", help="only this session: an id, a unique prefix or a name")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    if not all(1 <= calls <= _MOST_CALLS for calls in args.calls):
        raise UsageError(f"--calls takes a number from 1 to {_MOST_CALLS:,}.")
    scope, workspace = scope_of(args), fresh_workspace(args)
    if args.session is not None:
        scope = scope._replace(sessions=(find_session(workspace.ledger, args.session).id,))
    found = replay(workspace, scope, args.calls)
    if args.json:
        print_json(found.as_json())
    else:
        from pitboard.reports.replay.page import replay_page

        show(replay_page(found))
    return 0
