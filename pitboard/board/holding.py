"""Holding, releasing and ranking an agent, from a key or a command. Each gives what to tell the user."""

from pitboard.board.model import ENDED, AgentView
from pitboard.control.pacing import commands, wording
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.priority import Priority

_EFFECTS = {
    Priority.HIGH: "no rule holds it",
    Priority.NORMAL: "it shares what is left",
    Priority.LOW: "it waits first",
}


def why_not(agent: AgentView) -> str:
    """Why nothing can hold it, or ""."""
    provider, process = PROVIDERS[agent.provider], agent.process
    if agent.state is ENDED:
        return "it has ended"
    if not provider.can(Ability.HOLD):
        return f"{provider.label} gives no way to make an agent wait"
    has_plugin = agent.rotation_method and agent.rotation_method.audience
    if has_plugin or (process and process.hosted):
        return ""
    is_set_up = any(map(provider.setup.can_hold, [process.root] if process else provider.homes()))
    return "" if is_set_up else "the hooks that hold are not installed. Run `pitboard setup`, or see `pitboard doctor`"


def hold(home: Home, agent: AgentView) -> str:
    if why := why_not(agent):
        raise PitboardError(f"{agent.name} cannot be held: {why}.")
    commands.hold(home, agent.id, agent.process.pid if agent.process else agent.pid, agent.names)
    return f"{agent.name} is held before its next model call."


def release(home: Home, agent: AgentView) -> str:
    return wording.released(agent.name, commands.release(home, agent.id))


def set_priority(home: Home, agent: AgentView, priority: Priority) -> str:
    commands.set_priority(home, agent.id, priority)
    return f"{agent.name} has {priority} priority: when the plan is short, {_EFFECTS[priority]}."
