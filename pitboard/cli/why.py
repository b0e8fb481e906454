import argparse
import shlex

from pitboard.advice import changes
from pitboard.advice.answer import Answer, answer_for, chosen_period, usual_period
from pitboard.advice.finding import MOST_SHOWN
from pitboard.cli.changing import offer
from pitboard.cli.common import add_reading_options, add_scope_options, fresh_workspace, print_json, scope_of, show
from pitboard.ledger.read.queries import find_session
from pitboard.ledger.workspace import Workspace
from pitboard.reports.why.document import as_json
from pitboard.reports.why.evidence import investigate
from pitboard.support.errors import PitboardError, UsageError
from pitboard.support.home import Home
from pitboard.support.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no period, session or path it covers the plan's current week, or else the last 7 days."
    parser.add_argument("--session", help="only this session: an id, a unique prefix or a name")
    parser.add_argument("--all", action="store_true", help="add all the evidence, and every action")
    acts = parser.add_mutually_exclusive_group()
    acts.add_argument("--apply", metavar="ID", help="show an action's exact change, and make it on a yes")
    acts.add_argument("--undo", metavar="ID", help="take back that action's change, and no other")
    parser.add_argument("--yes", "-y", action="store_true", help="with --apply or --undo, do not ask")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    acts = args.apply is not None or args.undo is not None
    if acts and args.json:
        raise UsageError("--json does not go with --apply or --undo.")
    if args.yes and not acts:
        raise UsageError("--yes goes with --apply or --undo.")
    if args.undo is not None:
        return offer(changes.Undoing(Home.find(), args.undo), args.yes)
    scope, workspace = scope_of(args), fresh_workspace(args)
    if args.session is not None:
        scope = scope._replace(sessions=(find_session(workspace.ledger, args.session).id,))
    if args.session is None and args.since is None and args.until is None and not args.paths:
        period = usual_period(workspace, scope)
    else:
        period = chosen_period(scope)
    answer = answer_for(workspace, period)
    if args.apply is not None:
        return _apply(workspace.home, answer, args.apply, args.yes)
    if args.json:
        _print_json(workspace, answer, args.all)
        return 0
    from pitboard.advice.page import answer_page
    from pitboard.reports.why.page import findings_page

    show(answer_page(answer, every_action=args.all, options=_scope_options(args)))
    if args.all and answer.found.covered.sessions:
        print()
        show(findings_page(answer.found))
    return 0


def _scope_options(args: argparse.Namespace) -> str:
    """Return the options that chose the period, since `--apply` needs them to find the same actions."""
    words = []
    for name in ("since", "until", "agent", "session"):
        if (value := getattr(args, name)) is not None:
            words += [f"--{name}", value]
    for path in args.paths or ():
        words += ["--from", path]
    return plain(shlex.join(words))


def _apply(home: Home, answer: Answer, action_id: str, agreed: bool) -> int:
    for action in answer.actions:
        if action.id == action_id:
            return offer(changes.Applying(home, action), agreed)
    if any(each.id == action_id for each in changes.applied(home)):
        raise PitboardError(f"{action_id} has been applied already.", f"`pitboard why --undo {action_id}` undoes it.")
    ids = ", ".join(action.id for action in answer.actions)
    cure = f"It has: {ids}." if ids else "It has none."
    cure = " ".join([cure, *answer.faults])
    raise PitboardError(f"`why` has no action {action_id!r:.60} for this period.", cure)


def _print_json(workspace: Workspace, answer: Answer, every_action: bool) -> None:
    found, scope, last = answer.found, answer.period.scope, answer.last_change
    in_dollars = investigate(workspace, scope, in_dollars=True) if found.unit.is_weight else found
    actions = answer.actions if every_action else answer.actions[:MOST_SHOWN]
    more = {
        "since": scope.since,
        "until": scope.until,
        "limits": answer.limits._asdict(),
        "saved_share": None if answer.saved is None else found.share(answer.saved),
        "last_change": last.as_json() if last else None,
        "actions": [action.as_json() for action in actions],
    }
    print_json(as_json(in_dollars, weighed=found) | more)
