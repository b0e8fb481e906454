"""For commands that act on running agents."""

import argparse
import sys
from collections.abc import Callable, Sequence

from pitboard.board.model import AgentView
from pitboard.board.snapshot import Snapshots
from pitboard.cli.common import fresh_workspace
from pitboard.ledger.queries import find_session
from pitboard.ledger.workspace import Workspace
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.text import plain, short_id

SESSION_HELP = "an id, a unique prefix, a title or a project"


def add_choice_of_agents(parser: argparse.ArgumentParser, everyone: str) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("session", metavar="SESSION", nargs="?", help=SESSION_HELP)
    choice.add_argument("--all", action="store_true", help=everyone)


def running_agent(workspace: Workspace, live: Sequence[AgentView], wanted: str) -> AgentView:
    """It may have no log yet, and answers to the id of any session that it has had."""
    folded = wanted.casefold()
    named = [each for each in live if folded in (each.title.casefold(), each.name.casefold(), each.project.casefold())]
    named = named or [each for each in live if wanted and each.id.startswith(wanted)]
    if len(named) == 1:
        return named[0]
    if named:
        listing = "".join(f"\n  {each.id}  {each.name}" for each in named[:8])
        raise PitboardError(f"{wanted!r} fits {len(named)} running agents. Give an id:{listing}")
    session = find_session(workspace.ledger, wanted, tuple(agent.id for agent in live)).id
    for agent in live:
        if session in (agent.id, *(link.old for link in agent.links)):
            return agent
    raise PitboardError(f"Session {short_id(session)} is not running.")


def apply_to_chosen(
    args: argparse.Namespace,
    act: Callable[[Home, AgentView], str],
    if_none: str = "",
    is_included: Callable[[AgentView], bool] = lambda agent: True,
) -> int:
    """Prints what `act` says of each. With --all, an agent that refuses does not spare the others."""
    workspace = fresh_workspace(args)
    live = Snapshots(workspace).board().live
    if args.session is not None:
        print(plain(act(workspace.home, running_agent(workspace, live, args.session))))
        return 0
    done = refused = 0
    for agent in filter(is_included, live):
        try:
            print(plain(act(workspace.home, agent)))
            done += 1
        except PitboardError as error:
            print(f"pitboard: {plain(str(error))}", file=sys.stderr)
            refused += 1
    if not done:
        print(if_none)
    return int(bool(refused) and not done)
