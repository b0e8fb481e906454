"""Which agents show and in what order. Those that wait come first, and the order holds still under a finger."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from pitboard.board.model import AgentView, Board

_SETTLE_SECONDS = 8


class SortOrder(StrEnum):
    START = "start time"
    BURN = "burn"
    CONTEXT = "context"
    CALLS = "calls"
    NAME = "name"

    def key(self, agent: AgentView) -> Any:
        match self:
            case SortOrder.START:
                return agent.started
            case SortOrder.BURN:
                return -agent.use_per_hour, -agent.burn.tokens
            case SortOrder.CONTEXT:
                return -(agent.usage.context or 0)
            case SortOrder.CALLS:
                return -agent.usage.calls
            case SortOrder.NAME:
                return agent.name.casefold()


def waiting(agents: Iterable[AgentView]) -> list[AgentView]:
    """Return the blocked, then the finished, each with the longest wait first. A guess follows what is known."""
    ranked = [((not a.attention.blocks, a.attention.is_guess, a.attention.since), a) for a in agents if a.attention]
    return [agent for _, agent in sorted(ranked, key=lambda pair: pair[0])]


def in_order(board: Board, order: SortOrder = SortOrder.START) -> list[AgentView]:
    """Return the current agents, those that wait first."""
    live = board.current
    return [*waiting(live), *sorted((agent for agent in live if not agent.attention), key=order.key)]


class Arrangement:
    def __init__(self) -> None:
        self.order = SortOrder.START
        self.filter = ""
        self._places: dict[str, int] = {}
        self._touched = float("-inf")

    def touch(self, now: float) -> None:
        self._touched = now

    def is_held(self, now: float) -> bool:
        return now - self._touched < _SETTLE_SECONDS

    def release(self) -> None:
        """Let the next arrangement move agents, even under a finger."""
        self._places = {}

    def next_order(self) -> None:
        orders = list(SortOrder)
        self.order = orders[(orders.index(self.order) + 1) % len(orders)]
        self.release()

    def arrange(self, board: Board, now: float) -> list[AgentView]:
        """Live agents, then ended ones, the latest first."""
        live = in_order(board, self.order)
        if self.is_held(now):
            live.sort(key=lambda agent: self._places.get(agent.key, len(self._places)))
        self._places = {agent.key: place for place, agent in enumerate(live)}
        everyone = [*live, *(agent for agent in board.agents if not agent.is_current)]
        return [agent for agent in everyone if self._matches(agent)] if self.filter else everyone

    def _matches(self, agent: AgentView) -> bool:
        facts = (agent.name, agent.branch, agent.cwd, agent.state, agent.model, agent.provider, agent.account)
        words = " ".join(facts).casefold()
        return all(word in words or agent.id.startswith(word) for word in self.filter.casefold().split())
