import argparse

from pitboard.ledger.workspace import Workspace
from pitboard.tui.launch import require_terminal, watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="paths", action="append", metavar="PATH", help="watch only this file or folder")


def run(args: argparse.Namespace) -> int:
    require_terminal()
    ending = watch(Workspace.open(args.paths))
    if ending.wants_demo:
        from pitboard.cli import demo

        return demo.run(args)
    return ending.status
