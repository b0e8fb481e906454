"""Having a command run by the host of the session that it names."""

import argparse
import shutil
import sys
from collections.abc import Callable

from pitboard.board.model import AgentView
from pitboard.board.snapshot import Snapshots
from pitboard.cli.release import held_as
from pitboard.cli.running import candidates
from pitboard.ledger.host_calls import own_roots
from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts import operations
from pitboard.network.hosts.messages import Watch
from pitboard.network.hosts.pool import Hosts, asked_once
from pitboard.support import config, naming
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.text import plain

_LONGEST_WAIT = 3600  # for `handoff --wait`
_MOST_LISTED = 8


def run(args: argparse.Namespace, arguments: list[str], here: Callable[[], int]) -> int:
    home, wanted = Home.find(), args.session or ""
    host, colon, session = wanted.partition(":")
    every = config.load(home.config_file).hosts
    if colon and host in every:
        with asked_once(home, {host: every[host]}, Watch(follow=False)) as hosts:
            return _forward(home, hosts, host, args, [session if each == wanted else each for each in arguments])
    if getattr(args, "all", False) or getattr(args, "list", False):
        status = here()
        with asked_once(home, every, Watch(follow=False)) as hosts:
            return max(status, *(_forward(home, hosts, name, args, arguments) for name in hosts.states()))
    if args.command == "release" and held_as(home, wanted):
        return here()
    workspace = Workspace.open()
    ours = [agent for agent in Snapshots(workspace.refresh()).board().live if _is_named(agent, wanted)]
    if not wanted or any(agent.pid or _is_own(workspace, agent.id) for agent in ours):
        return here()
    with asked_once(workspace.home, every, Watch(follow=False, ended=_MOST_LISTED, sought=wanted)) as hosts:
        found = _on_hosts(hosts, lambda agent: agent.is_current and _is_named(agent, wanted))
        if not found and not _is_own(workspace, wanted):
            found = _on_hosts(
                hosts, lambda agent: _is_named(agent, wanted) or wanted.casefold() in agent.name.casefold()
            )
        if len(found) > 1:
            listing = [f"\n  {name}:{each.id}  {each.name}" for name, agents in found.items() for each in agents]
            raise PitboardError(f"{wanted!r} fits on several hosts.", f"Give one:{''.join(listing[:_MOST_LISTED])}")
        if found:
            return _forward(home, hosts, next(iter(found)), args, arguments)
        faults = [
            f"{name} was not searched: {state.fault.words}" for name, state in hosts.states().items() if state.fault
        ]
    try:
        return here()
    except PitboardError as error:
        raise type(error)("\n".join([str(error), *faults])) from None


def _is_named(agent: AgentView, wanted: str) -> bool:
    return bool(naming.matching(wanted, candidates([agent]), in_part=False))


def _on_hosts(hosts: Hosts, fits: Callable[[AgentView], bool]) -> dict[str, list[AgentView]]:
    boards = {name: state.board for name, state in hosts.states().items() if state.board}
    return {name: agents for name, board in boards.items() if (agents := list(filter(fits, board.agents)))}


def _is_own(workspace: Workspace, wanted: str) -> bool:
    """Tell whether it names a session of this machine, and not a synced copy."""
    try:
        return queries.find_session(workspace.ledger, wanted).root in own_roots()
    except PitboardError:
        return False


def _forward(home: Home, hosts: Hosts, host: str, args: argparse.Namespace, arguments: list[str]) -> int:
    patience, columns = _LONGEST_WAIT if getattr(args, "wait", False) else 60, shutil.get_terminal_size().columns
    try:
        done = hosts.run(host, operations.run_command, home, args.command, arguments, columns, patience=patience)
    except PitboardError as error:
        print(f"pitboard: {plain(str(error))}", file=sys.stderr)
        return 1
    print(f"{host}: {done.output}" if done.output and not args.session else done.output, end="")
    print(done.errors.replace("pitboard: ", f"pitboard: {host}: ", 1), end="", file=sys.stderr)
    return done.status if done.status in (0, 2) else 1
