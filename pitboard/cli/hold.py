import argparse

from pitboard.board import actions
from pitboard.board.model import AgentView
from pitboard.cli.release import listing
from pitboard.cli.running import apply_to_chosen
from pitboard.control.pacing import commands
from pitboard.support import own_command
from pitboard.support.home import Home
from pitboard.support.naming import SESSION_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("session", metavar="SESSION", nargs="?", help=SESSION_HELP)
    choice.add_argument("--all", action="store_true", help="every agent that is running now")
    choice.add_argument("--list", action="store_true", help="list every hold, whether or not its agent runs")


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(listing(commands.held_agents(Home.find())))
        return 0
    return apply_to_chosen(args, _hold, "No running agent can be held.")


def _hold(home: Home, agent: AgentView) -> str:
    return f"{actions.hold(home, agent)} To go on: {own_command.line('release', agent.short_id)}"
