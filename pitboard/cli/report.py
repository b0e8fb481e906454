import argparse
import csv
import re
import sys

from pitboard.cli.common import add_reading_options, add_scope_options, fresh_workspace, print_json, scope_of, show
from pitboard.ledger.intake.question import Question
from pitboard.ledger.read.queries import Scope
from pitboard.reports.breakdown import GROUPINGS, TAG, Breakdown, breakdown
from pitboard.support.errors import UsageError
from pitboard.support.text import one_line

_ROWS = f"{', '.join(GROUPINGS)}, or {TAG}NAME for a resource attribute of the telemetry"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", default="day", metavar="ROW", help=f"{_ROWS} (default day)")
    parser.add_argument("--csv", action="store_true", help="print CSV that is safe to open in a spreadsheet")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.csv and args.json:
        raise UsageError("Choose one of --csv and --json.")
    if args.by not in GROUPINGS and not (args.by.startswith(TAG) and args.by != TAG and args.by.isprintable()):
        raise UsageError(f"--by {args.by!r} is no grouping.", f"Use {_ROWS}.")
    scope = scope_of(args)
    workspace = fresh_workspace(args, _question(args.by, scope))
    found = breakdown(workspace, args.by, scope)
    if args.by == "host" and workspace.config.hosts and not workspace.detached:
        from pitboard.network.hosts.once import with_hosts

        found = with_hosts(workspace, found, scope)
    if args.json:
        print_json(found.as_json())
    elif args.csv:
        _print_csv(found)
    else:
        from pitboard.reports.breakdown_page import report_page

        show(report_page(found, scope))
    return 0


def _question(by: str, scope: Scope) -> Question | None:
    """Return what a report on a period needs. One by host is checked against all that the other hosts have sent."""
    if not scope.since or by == "host":
        return None
    return Question(scope.since, uses_plan=by == "window")


def _inert(text: str) -> str:
    """Make text safe for a CSV cell.

    A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Where semicolons are the
    separator, a cell can also start in the middle of ours, whatever the quotes say.
    """
    return re.sub(r'(^|;)(?=[ "]*[=+\-@＝＋－＠])', r"\1'", one_line(text, 500))


def _print_csv(found: Breakdown) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    more = ["peak_percent", "limit_hit"] if found.by == "window" else []
    # A new column goes last, since a program may read the others by their place.
    figures = [name for name in found.totals.as_json() if name != "uncounted_calls"]
    print(",".join(["key", *figures, "label", *more, "uncounted_calls"]))
    for row in found.rows:
        window, spend = [row.window.peak, int(row.window.limit_hit)] if row.window else [], row.spend.as_json()
        values = [spend[name] for name in figures]
        writer.writerow([_inert(row.key), *values, _inert(row.label), *window, row.spend.uncounted_calls])
    for problem in [*found.notes(), *found.problems()]:
        print(f"pitboard: {one_line(problem)}", file=sys.stderr)
