import argparse

from pitboard.ledger.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--progress", action="store_true", help="print bytes read and bytes in all, a line at a time")


def run(args: argparse.Namespace) -> int:
    progress = (lambda read, total: print(read, total, flush=True)) if args.progress else None
    Workspace.open().refresh(progress)
    return 0
