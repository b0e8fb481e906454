import argparse
from functools import partial

from pitboard.board import actions
from pitboard.cli.running import apply_to_chosen
from pitboard.support.naming import SESSION_HELP
from pitboard.support.priority import Priority


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help=SESSION_HELP)
    parser.add_argument("priority", choices=[str(each) for each in Priority], help="low waits first, and high never")


def run(args: argparse.Namespace) -> int:
    return apply_to_chosen(args, partial(actions.set_priority, priority=Priority(args.priority)))
