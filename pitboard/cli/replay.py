import argparse
from dataclasses import replace

from pitboard.cli.common import (
    add_reading_options,
    add_scope_options,
    fresh_workspace,
    print_json,
    scope_of,
    show,
)
from pitboard.ledger.read.queries import find_session
from pitboard.reports.replay.outcomes import Replay, replay
from pitboard.support.errors import UsageError
from pitboard.support.home import Home
from pitboard.support.text import plain

_MOST_CALLS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--calls", type=int, action="append", default=[], metavar="N", help="also try every N calls (repeatable)"
    )
    parser.add_argument("--session", help="only this session: an id, a unique prefix or a name")
    parser.add_argument(
        "--prices",
        choices=("logged", "today"),
        default="logged",
        help="today: as if each call had used the newest version of its model, at today's price",
    )
    parser.add_argument("--apply", action="store_true", help="show the change to config.toml, and make it on a yes")
    parser.add_argument("--yes", "-y", action="store_true", help="with --apply, do not ask")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    if not all(1 <= calls <= _MOST_CALLS for calls in args.calls):
        raise UsageError(f"--calls takes a number from 1 to {_MOST_CALLS:,}.")
    if args.apply and args.json:
        raise UsageError("Choose one of --apply and --json.")
    if args.yes and not args.apply:
        raise UsageError("--yes goes with --apply.")
    scope, workspace = scope_of(args), fresh_workspace(args)
    if args.session is not None:
        scope = scope._replace(sessions=(find_session(workspace.ledger, args.session).id,))
    if args.prices == "today":
        workspace = replace(workspace, prices=workspace.prices.of_todays_models())
    found = replay(workspace, scope, args.calls)
    if args.json:
        print_json(found.as_json())
    else:
        from pitboard.reports.replay.page import replay_page

        show(replay_page(found, "") if args.apply else replay_page(found))
    return _apply(found, workspace.home, args.yes) if args.apply else 0


def _apply(found: Replay, home: Home, agreed: bool) -> int:
    # These are slow to import, and most replays do without them.
    from pitboard.advice.changes import Applying
    from pitboard.advice.history import rotation_action
    from pitboard.cli.changing import offer

    print()
    if not found.recommended:
        print(plain(f"{home.config_file} stays as it is: no other settings do clearly better."))
        return 0
    return offer(Applying(home, rotation_action(found, home.config_file, found.saves)), agreed)
