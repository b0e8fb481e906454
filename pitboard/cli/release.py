"""`pitboard release`. It must work when nothing else does, so it goes by the holds' own files."""

import argparse
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from pitboard.control.pacing import commands, wording
from pitboard.control.pacing.commands import HeldAgent
from pitboard.ledger.database import peek
from pitboard.ledger.read import queries, rotations
from pitboard.support import naming, text
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.naming import SESSION_HELP, Candidate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("session", metavar="SESSION", nargs="?", help=SESSION_HELP)
    choice.add_argument("--all", action="store_true", help="every agent that is held, whether or not it runs")


def run(args: argparse.Namespace) -> int:
    home = Home.find()
    held = commands.held_agents(home)
    if args.all:
        print("\n".join(_release(home, agent) for agent in held) or listing(held))
    elif agent := held_as(home, args.session):
        print(_release(home, agent))
    else:
        _release_by_the_board(args, held)
    return 0


def held_as(home: Home, wanted: str) -> HeldAgent | None:
    """Return the held agent of that name. The ledger adds titles and earlier ids, if it can be read."""
    held = commands.held_agents(home)
    candidates = [Candidate(agent, agent.session, agent.names, agent.is_running) for agent in held]
    if ledger := peek(home.ledger):
        with closing(ledger), suppress(sqlite3.Error):
            for number, each in enumerate(candidates):
                earlier = [link.old for link in rotations.chain(ledger, each.session)]
                title = queries.chain_name(ledger, each.session)
                candidates[number] = each._replace(names=list(filter(None, (*each.names, title, *earlier))))
    matches = naming.matching(wanted, candidates, in_part=False)
    return naming.the_one(wanted, matches, "held agent") if matches else None


def _release(home: Home, agent: HeldAgent) -> str:
    name = agent.names[0] if agent.names else f"Session {text.short_id(agent.session)}"
    return text.plain(wording.released(name, commands.release(home, agent.session)))


def _release_by_the_board(args: argparse.Namespace, held: Sequence[HeldAgent]) -> None:
    """Release an agent that goes by some other name, or say why there is none to release."""
    from pitboard.board import actions
    from pitboard.cli.running import apply_to_chosen

    try:
        apply_to_chosen(args, actions.release)
    except (PitboardError, sqlite3.Error, OSError) as error:
        raise PitboardError(f"No held agent is called {args.session!r}. {error}\n{listing(held)}") from None


def listing(held: Sequence[HeldAgent]) -> str:
    lines = []
    for agent in held:
        name = " ".join([text.short_id(agent.session), *agent.names[:1]])
        waited = text.duration(time.time() - agent.since)
        ended = "" if agent.is_running else "; it is not running"
        lines.append(text.one_line(f"{name}: held {waited}, {agent.words}{ended}", 300))
    return "\n".join(lines) or "No agent is held."
