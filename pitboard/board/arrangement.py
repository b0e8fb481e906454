"""Which agents show and in what order. Those that wait come first, and the order holds still under a finger."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from pitboard.board.model import IDLE, AgentView, Board

_SETTLE_SECONDS = 8
_CLEARLY_HEAVIER = 1.25  # times the burn of the agent above, to take its place


class SortOrder(StrEnum):
    ACTIVITY = "activity"
    START = "start time"
    BURN = "burn"
    CONTEXT = "context"
    CALLS = "calls"
    NAME = "name"

    def key(self, agent: AgentView) -> Any:
        match self:
            case SortOrder.ACTIVITY if _is_at_work(agent):
                return 0, -agent.use_per_hour, agent.started
            case SortOrder.ACTIVITY:
                return 1, -agent.last_at, agent.started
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


def _is_at_work(agent: AgentView) -> bool:
    """Tell whether it is in the middle of a task. A hold does not move it, since a paced agent is held often."""
    return agent.state is not IDLE and not agent.attention and not agent.is_stale


def waiting(agents: Iterable[AgentView]) -> list[AgentView]:
    """Return the blocked, then the finished, each with the longest wait first. A guess follows what is known."""
    ranked = [((not a.attention.blocks, a.attention.is_guess, a.attention.since), a) for a in agents if a.attention]
    return [agent for _, agent in sorted(ranked, key=lambda pair: pair[0])]


def in_order(board: Board, order: SortOrder = SortOrder.ACTIVITY) -> list[AgentView]:
    """Return the current agents, those that wait first."""
    live = board.current
    return [*waiting(live), *sorted((agent for agent in live if not agent.attention), key=order.key)]


class Arrangement:
    def __init__(self) -> None:
        self.order = SortOrder.ACTIVITY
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
            live.sort(key=self._last_place)
        elif self.order is SortOrder.ACTIVITY:
            steadied = iter(self._steadied([agent for agent in live if _is_at_work(agent)]))
            live = [next(steadied) if _is_at_work(agent) else agent for agent in live]
        self._places = {agent.key: place for place, agent in enumerate(live)}
        everyone = [*live, *(agent for agent in board.agents if not agent.is_current)]
        return [agent for agent in everyone if self._matches(agent)] if self.filter else everyone

    def _last_place(self, agent: AgentView) -> int:
        return self._places.get(agent.key, len(self._places))

    def _steadied(self, working: list[AgentView]) -> list[AgentView]:
        """Return the agents in their last order, but for each that is now clearly heavier than one above it."""
        placed: list[AgentView] = []
        for agent in sorted(working, key=self._last_place):
            lighter = (
                n for n, other in enumerate(placed) if agent.use_per_hour > other.use_per_hour * _CLEARLY_HEAVIER
            )
            placed.insert(next(lighter, len(placed)), agent)
        return placed

    def _matches(self, agent: AgentView) -> bool:
        facts = (agent.name, agent.branch, agent.cwd, agent.state, agent.model, agent.provider, agent.account)
        words = " ".join(facts).casefold()
        return all(word in words or agent.id.startswith(word) for word in self.filter.casefold().split())
