import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pitboard.cli.common import add_reading_options, fresh_workspace, print_json, scope_of, show
from pitboard.providers.definitions.findings import RULES, did_you_mean, listing, unknown_rule
from pitboard.support.errors import UsageError
from pitboard.support.text import plain

if TYPE_CHECKING:
    from pitboard.audit.review import Review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", nargs="?", default=".", metavar="DIR", help="where Claude Code starts (default .)")
    parser.add_argument("--all", action="store_true", help="list every finding, and explain every agent type")
    parser.add_argument("--type", metavar="NAME", help="explain one agent type: its loads, sections and findings")
    parser.add_argument("--diff", action="store_true", help="print the mechanical cures as a patch for git apply")
    parser.add_argument("--ignore", action="append", default=[], metavar="RULE", help="silence a rule (repeatable)")
    parser.add_argument("--since", metavar="WHEN", help="history from 7d or 2026-12-01 (default its last four weeks)")
    parser.add_argument("--until", metavar="WHEN", help="the same forms; a date includes that day")
    parser.set_defaults(agent=None)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    from pitboard.audit.review import review

    if args.diff and args.json:
        raise UsageError("Choose one of --diff and --json.")
    ignore = [rule for given in args.ignore for rule in given.replace(",", " ").split()]
    for rule in ignore:
        if rule not in RULES:
            raise UsageError(f"--ignore: {unknown_rule(rule)}.")
    period = scope_of(args)
    found = review(fresh_workspace(args), Path(args.directory), period, ignore)
    if args.type:
        found = found.about(_type_name(found, args.type))
    if args.diff:
        _print_patch(found)
    elif args.json:
        from pitboard.audit.export import as_json

        print_json(as_json(found))
    else:
        from pitboard.audit.page import one_type_page, summary_page

        show(one_type_page(found) if args.type else summary_page(found, args.all))
    return 1 if found.findings else 0


def _type_name(found: "Review", wanted: str) -> str:
    from pitboard.providers.definitions.project import MAIN

    names = [load.name for load, _ in found.types]
    if wanted not in names and wanted != "main":
        suggestion = did_you_mean(wanted, names) or f"; there are {listing(names, 8)}"
        raise UsageError(f"--type: no agent type is named {wanted!r}{suggestion}.")
    return wanted if wanted in names else MAIN


def _print_patch(found: "Review") -> None:
    from pitboard.audit.patch import make_patch

    patch = make_patch(found.project, (finding for finding, _ in found.findings))
    if not patch:
        print("pitboard: no finding has a mechanical cure, so the patch is empty.", file=sys.stderr)
    sys.stdout.buffer.write(plain(patch.decode()).encode() if sys.stdout.isatty() else patch)
