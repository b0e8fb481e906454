import argparse

from pitboard.board import holding
from pitboard.cli.running import add_choice_of_agents, apply_to_chosen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_agents(parser, "every agent that is held")


def run(args: argparse.Namespace) -> int:
    return apply_to_chosen(args, holding.release, "No agent is held.", lambda agent: bool(agent.held))
