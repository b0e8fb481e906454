import argparse

from pitboard.board.snapshot import Snapshots
from pitboard.cli.common import add_reading_options, fresh_workspace, print_json, show
from pitboard.parsers.registry import AGENTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="include ended sessions")
    parser.add_argument("--agent", choices=list(AGENTS), help="only this tool's sessions")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    board = Snapshots(fresh_workspace(args)).board(ended=-1 if args.all else 0)
    if args.agent:
        board = board._replace(
            agents=tuple(view for view in board.agents if view.agent == args.agent),
            meters=tuple(meter for meter in board.meters if meter.agent == args.agent),
            limits=tuple(limit for limit in board.limits if limit.agent == args.agent),
        )
    if args.json:
        print_json(board.as_json())
    else:
        from pitboard.tui.drawing.status import StatusPage

        show(StatusPage(board))
    return 0
