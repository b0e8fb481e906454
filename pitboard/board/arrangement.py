"""Which agents show and in what order. The order holds still while the user is at the keys."""

from collections.abc import Callable
from typing import Any

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentView, Board

_SETTLE_SECONDS = 8
ORDERS: dict[str, Callable[[AgentView], Any]] = {
    "start time": lambda agent: agent.started,
    "burn": lambda agent: (-agent.burn.dollars, -agent.burn.tokens),
    "context": lambda agent: -(agent.usage.context or 0),
    "calls": lambda agent: -agent.usage.calls,
    "attention": lambda agent: (
        agent.state != NEEDS_YOU,
        not agent.warnings,
        agent.state != WORKING,
        agent.state != IDLE,
    ),
    "name": lambda agent: agent.name.casefold(),
}


class Arrangement:
    def __init__(self) -> None:
        self.order = next(iter(ORDERS))
        self.filter = ""
        self._places: dict[str, int] = {}
        self._touched = float("-inf")

    def touch(self, now: float) -> None:
        self._touched = now

    def next_order(self) -> None:
        names = list(ORDERS)
        self.order = names[(names.index(self.order) + 1) % len(names)]
        self._places = {}

    def arrange(self, board: Board, now: float) -> list[AgentView]:
        """Live agents, then ended ones, the latest first."""
        live = sorted((agent for agent in board.agents if agent.state != ENDED), key=ORDERS[self.order])
        if now - self._touched < _SETTLE_SECONDS:
            live.sort(key=lambda agent: self._places.get(agent.key, len(self._places)))
        self._places = {agent.key: place for place, agent in enumerate(live)}
        everyone = [*live, *(agent for agent in board.agents if agent.state == ENDED)]
        return [agent for agent in everyone if self._matches(agent)]

    def _matches(self, agent: AgentView) -> bool:
        facts = " ".join((agent.name, agent.cwd, agent.state, agent.model, agent.provider, agent.account)).casefold()
        return all(word in facts or agent.id.startswith(word) for word in self.filter.casefold().split())
