import argparse

from pitboard.board.snapshot import Snapshots
from pitboard.cli import status_summary
from pitboard.cli.common import add_reading_options, fresh_workspace, print_json, show
from pitboard.control.rotation import records
from pitboard.providers.registry import PROVIDERS
from pitboard.support.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="include ended sessions")
    parser.add_argument("--agent", choices=list(PROVIDERS), help="only this tool's sessions")
    parser.add_argument("--line", action="store_true", help="print one short line, for a tmux bar or a prompt")
    parser.add_argument("--here", action="store_true", help="leave out the other hosts")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.line:
        if args.all or args.agent or args.json or args.paths:
            raise UsageError("--line takes no other option.")
        return status_summary.run()
    workspace = fresh_workspace(args)
    if not workspace.detached:
        records.ensure_workers(workspace.home)
    ended = -1 if args.all else 0
    if workspace.config.hosts and not args.here and not workspace.detached:
        from pitboard.network.hosts.once import joined_board

        board = joined_board(workspace, ended, args.agent)
    else:
        board = Snapshots(workspace).board(ended, provider=args.agent)
    if args.json:
        print_json(board.as_json())
    else:
        from pitboard.tui.drawing.layout import StatusPage

        show(StatusPage(board))
    return 0
