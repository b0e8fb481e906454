import argparse

SHELLS = ("bash", "zsh", "fish")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=SHELLS, help="the shell to print a script for")


def run(args: argparse.Namespace) -> int:
    import shtab

    from pitboard.cli.main import LISTED, parser_for

    print(shtab.complete(parser_for(LISTED), args.shell))
    return 0
