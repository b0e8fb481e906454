import argparse
import os
import shutil

from pitboard.support.errors import PitboardError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="-- claude …", help="default: claude")


def run(args: argparse.Namespace) -> int:
    return launch(args.program[args.program[:1] == ["--"] :] or ["claude"], wrapped=True)


def launch(command: list[str], wrapped: bool) -> int:
    if not shutil.which(command[0]):
        raise PitboardError(f"{command[0]} was not found.", "Install it, or put it on PATH.")
    if not wrapped or not (os.isatty(0) and os.isatty(1)):  # in a pipe there is no prompt box to type into
        os.execvp(command[0], command)
    from pitboard.terminals import wrapper

    return wrapper.run(command)
