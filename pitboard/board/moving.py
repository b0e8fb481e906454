"""Carrying an agent's work on in another provider, as when its plan is spent."""

import os
from collections.abc import Iterable
from shutil import which
from typing import NamedTuple

from pitboard.board.model import AgentView, Limit
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, own_command
from pitboard.terminals.address import TerminalAddress
from pitboard.usage.plan import PlanMeter


class Move(NamedTuple):
    command: str  # that starts the other provider
    has_started: bool


def spent_plans(meters: Iterable[PlanMeter], limits: Iterable[Limit]) -> set[tuple[str, str]]:
    """Return the provider and account of each plan that is spent."""
    spent: list[PlanMeter | Limit] = [limit for limit in limits if not limit.model]
    spent += [meter for meter in meters if meter.percent >= 100]
    return {(each.provider, each.account) for each in spent}


def destinations(agent: AgentView, spent: set[tuple[str, str]]) -> tuple[str, ...]:
    """Return the other providers that are installed, but for those known to have no plan left."""
    exhausted = {provider for provider, _ in spent}
    others = (each for each in PROVIDERS.values() if each.name != agent.provider and each.name not in exhausted)
    return tuple(each.name for each in others if which(each.name))


def move(workspace: Workspace, agent: AgentView, provider: str) -> Move:
    """Save a handoff, and resume it in a new window if the board is in tmux. The agent itself is left alone."""
    from pitboard.handoff.compose import saved_or_extracted
    from pitboard.terminals.tmux import open_window

    path = saved_or_extracted(workspace.home, workspace.ledger, agent.id, agent.last_at)
    arguments = "resume", "--agent", provider, path
    if socket := TerminalAddress.of(os.environ).tmux_socket:
        open_window(socket, agent.project, background.command("pitboard", *arguments))
    return Move(own_command.line(*arguments), has_started=bool(socket))
