"""For commands that act on running agents."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence

from pitboard.board.model import ENDED, AgentView
from pitboard.board.snapshot import Snapshots
from pitboard.cli.common import fresh_workspace
from pitboard.ledger.read.queries import SessionRow, find_session
from pitboard.ledger.workspace import Workspace
from pitboard.support import naming
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.naming import Candidate
from pitboard.support.text import plain, short_id


def named_agent(workspace: Workspace, agents: Sequence[AgentView], wanted: str) -> AgentView | SessionRow:
    """Return the agent that SESSION names, or its session in the ledger if it is none of `agents`.

    An agent may have no log yet, and answers to the id of any session that it has had.
    """
    if matches := naming.matching(wanted, candidates(agents), in_part=False):
        return naming.the_one(wanted, matches, "running agent")
    session = find_session(workspace.ledger, wanted, tuple(agent.id for agent in agents))
    for agent in agents:
        if session.id in (agent.id, *(link.old for link in agent.links)):
            return agent
    return session


def candidates(agents: Iterable[AgentView]) -> list[Candidate[AgentView]]:
    return [Candidate(agent, agent.id, agent.names, agent.state is not ENDED) for agent in agents]


def running_agent(workspace: Workspace, live: Sequence[AgentView], wanted: str) -> AgentView:
    if isinstance(found := named_agent(workspace, live, wanted), AgentView):
        return found
    raise PitboardError(f"Session {short_id(found.id)} is not running.")


def apply_to_chosen(
    args: argparse.Namespace,
    act: Callable[[Home, AgentView], str],
    if_none: str = "",
) -> int:
    """Act on the chosen agents, and print what `act` says of each.

    With --all, an agent that refuses does not spare the others.
    """
    workspace = fresh_workspace(args)
    live = Snapshots(workspace).board().live
    if args.session is not None:
        print(plain(act(workspace.home, running_agent(workspace, live, args.session))))
        return 0
    done = refused = 0
    for agent in live:
        try:
            print(plain(act(workspace.home, agent)))
            done += 1
        except PitboardError as error:
            print(f"pitboard: {plain(str(error))}", file=sys.stderr)
            refused += 1
    if not done:
        print(if_none)
    return int(bool(refused) and not done)
