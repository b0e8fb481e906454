import argparse
import time

from pitboard.cli.common import add_reading_options, add_scope_options, fresh_workspace, print_json, scope_of, show
from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.compare.comparison import Selection, around, around_first_rotation, around_last_change, compare
from pitboard.support.errors import PitboardError, UsageError
from pitboard.support.periods import parse_moment
from pitboard.support.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "By default it compares before and after the last change of a setting, or else the first rotation."
    sides = parser.add_mutually_exclusive_group()
    sides.add_argument("--split", metavar="WHEN", help="before and after this moment, or `rotation` for the first one")
    sides.add_argument("--periods", nargs=2, metavar="FROM..TO", help="two periods, such as 14d..7d 7d..now")
    sides.add_argument("--projects", nargs=2, metavar="NAME", help="two projects, as `report --by project` names them")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    scope, now = scope_of(args), time.time()
    if args.periods:
        if args.since or args.until:
            raise UsageError("--periods gives its own times.", "Leave out --since and --until.")
        first, second = (_period(words, scope, now) for words in args.periods)
        title = f"First {args.periods[0]}, second {args.periods[1]}"
        found = compare(fresh_workspace(args), title, Selection("first", first), Selection("second", second))
    elif args.projects:
        workspace = fresh_workspace(args)
        choices = [_project(workspace, name, scope) for name in args.projects]
        found = compare(workspace, f"{choices[0].name} and {choices[1].name}", *choices)
    elif args.split is None:
        found = around_last_change(fresh_workspace(args), scope)
    elif args.split == "rotation":
        found = around_first_rotation(fresh_workspace(args), scope)
    else:
        split = parse_moment(args.split, now)
        if not (scope.since or -1) < split < (scope.until or float("inf")):
            raise UsageError(f"--split {args.split} is not between --since and --until.")
        found = around(fresh_workspace(args), scope, split, "")
    if args.json:
        print_json(found.as_json())
    else:
        from pitboard.reports.compare.page import comparison_page

        show(comparison_page(found))
    return 0


def _period(words: str, scope: Scope, now: float) -> Scope:
    start, dots, end = words.partition("..")
    since = parse_moment(start, now) if start else None
    last = end if dots else start  # a day alone is that day
    until = parse_moment(last, now, end_of_day=True) if last else None
    if not words or (since is not None and until is not None and since >= until):
        raise UsageError(
            f"{words!r} is not a period.", "Put the earlier time first: 14d..7d, or 2026-12-01..2026-12-07."
        )
    return scope._replace(since=since, until=until)


def _project(workspace: Workspace, name: str, scope: Scope) -> Selection:
    everything = queries.sessions(workspace.ledger)
    rows = [row for row in everything if name in (row.project, row.cwd)]
    rows = rows or [row for row in everything if row.project.casefold() == name.casefold()]
    if not rows:
        raise PitboardError(f"No project is named {name!r}.", "`pitboard report --by project` lists them.")
    return Selection(one_line(rows[0].project), scope._replace(sessions=tuple(row.id for row in rows)))
