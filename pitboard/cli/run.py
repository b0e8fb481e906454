import argparse
import os
import shutil

from pitboard.support.errors import PitboardError
from pitboard.system import SYSTEM


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="-- claude …",
        help="claude or codex, with its own options (default claude)",
    )


def run(args: argparse.Namespace) -> int:
    if not SYSTEM.is_posix:
        cure = "Start Claude Code as usual: the plugin rotates it in place."
        raise PitboardError(f"`pitboard run` is not available on {SYSTEM.name}.", cure)
    return launch(args.program[args.program[:1] == ["--"] :] or ["claude"], wrapped=True)


def launch(command: list[str], wrapped: bool) -> int:
    if not shutil.which(command[0]):
        raise PitboardError(f"{command[0]} was not found.", "Install it, or put it on PATH.")
    can_type = SYSTEM.is_posix and os.isatty(0) and os.isatty(1)  # In a pipe there is no prompt box to type into.
    if not wrapped or not can_type:
        return SYSTEM.hand_over_to(command)
    from pitboard.terminals import wrapper

    return wrapper.run(command)
