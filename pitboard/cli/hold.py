import argparse

from pitboard.board import holding
from pitboard.board.model import AgentView
from pitboard.cli.running import add_choice_of_agents, apply_to_chosen
from pitboard.support.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_agents(parser, "every agent that is running now")


def run(args: argparse.Namespace) -> int:
    def hold(home: Home, agent: AgentView) -> str:
        return f"{holding.hold(home, agent)} To go on: pitboard release {agent.short_id}"

    return apply_to_chosen(args, hold, "No running agent can be held.")
