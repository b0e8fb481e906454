"""What each agent type is sent, joined with its model and its history."""

from pathlib import Path
from typing import NamedTuple

from pitboard.audit.history import LaunchHistory, TypeUsage
from pitboard.providers.definitions.project import (
    MAIN,
    AgentDefinition,
    Kind,
    Part,
    Project,
    files_at_launch,
    tokens_at_launch,
)
from pitboard.usage.prices import Prices


class Load(NamedTuple):
    """One agent type. Only the user's and the project's have an `agent`."""

    name: str
    model: str
    parts: list[Part]
    usage: TypeUsage | None
    agent: AgentDefinition | None = None

    def tokens(self, *kinds: Kind) -> int:
        return tokens_at_launch(self.parts, *kinds)

    @property
    def is_complete(self) -> bool:
        return all(part.tokens is not None for part in self.parts if part.kind != "task")

    @property
    def files(self) -> dict[Path, int]:
        return files_at_launch(self.parts)


def all_loads(project: Project, history: LaunchHistory, prices: Prices) -> dict[str, Load]:
    session = history.usage.get(MAIN)
    inherited = session.model if session else project.default_model()
    agents = {agent.name: agent for agent in project.agents}
    loads = {}
    for name, parts in project.parts(history.usage).items():
        agent, usage = agents.get(name), history.usage.get(name)
        model = (agent and project.model_of(agent)) or (usage.model if usage else inherited)
        loads[name] = Load(name, model, _as_cached(parts, model, prices), usage, agent)
    return loads


def _as_cached(parts: list[Part], model: str, prices: Prices) -> list[Part]:
    """Launches share no prefix that is shorter than the model's minimum."""
    price = prices.of(model)
    prefix = [part.tokens for part in parts if part.cached == "launches"]
    if price and price.min_cacheable and None not in prefix and sum(filter(None, prefix)) < price.min_cacheable:
        return [part._replace(cached="turns") if part.cached == "launches" else part for part in parts]
    return parts
