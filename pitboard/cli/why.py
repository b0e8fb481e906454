import argparse

from pitboard.cli.common import add_reading_options, add_scope_options, fresh_workspace, print_json, scope_of, show
from pitboard.ledger.read.queries import Scope, find_session, sessions_with_calls
from pitboard.ledger.workspace import Workspace
from pitboard.reports.why.document import as_json
from pitboard.reports.why.evidence import investigate

_RECENT = 8 * 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no period, session or path it covers the last 8 hours, or all history if those had no calls."
    parser.add_argument("--session", help="only this session: an id, a unique prefix or a name")
    parser.add_argument("--all", action="store_true", help="list every session, rebuild and subagent type")
    add_scope_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    scope, workspace = scope_of(args), fresh_workspace(args)
    is_widened = False
    if args.session is not None:
        scope = scope._replace(sessions=(find_session(workspace.ledger, args.session).id,))
    elif args.since is None and args.until is None and not args.paths:
        scope = _recent_if_any(workspace, scope)
        is_widened = scope.since is None
    found = investigate(workspace, scope)
    if args.json:
        in_dollars = investigate(workspace, scope, in_dollars=True) if found.unit.is_weight else found
        print_json(as_json(in_dollars, weighed=found))
    else:
        from pitboard.reports.why.page import findings_page

        show(findings_page(found, args.all))
        if is_widened and found.covered.sessions:
            show("There were no calls in the last 8 hours, so this covers all history.")
    return 0


def _recent_if_any(workspace: Workspace, scope: Scope) -> Scope:
    recent = scope._replace(since=workspace.clock() - _RECENT)
    return recent if sessions_with_calls(workspace.ledger, recent) else scope
