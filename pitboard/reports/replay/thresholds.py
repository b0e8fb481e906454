"""Lower bounds that let replay skip the calls after which no budget can act.

They save time and decide nothing. A kind of budget for which there is no bound here is judged after every call.
"""

from bisect import bisect_left
from typing import NamedTuple

from pitboard.reports.replay.conversation import Conversation
from pitboard.support.config import Budget
from pitboard.usage.budgets import LEAST_GROWTH, SMALL_LOSS, BudgetKind, limits_of
from pitboard.usage.payback import payback

# This is more than any prompt holds. Python compares small integers much faster than floats.
NEVER = (1 << 30) - 1
_ROUNDING_MARGIN = 0.999


class LeastUse(NamedTuple):
    """No budget has reached some fraction of its limit while a conversation is below all of these."""

    calls: int = NEVER
    tool_calls: int = NEVER
    output: int = NEVER
    cache_read: int = NEVER
    context: int = NEVER
    payback: float = 0  # in rotations; 0 if that budget is off

    @classmethod
    def to_reach(cls, budget: Budget, fraction: float) -> "LeastUse":
        least = cls()
        for kind, limit in limits_of(budget):
            if kind is BudgetKind.PAYBACK:
                least = least._replace(payback=limit * fraction)
            elif kind.measure in cls._fields:
                amount = min(int(limit * fraction), getattr(least, kind.measure))
                least = least._replace(**{kind.measure: amount})
            else:
                least = least._replace(calls=0)
        return least

    @property
    def needs_tools(self) -> bool:
        """Return whether a budget may depend on tool calls, which take long to load."""
        return self.tool_calls < NEVER or self.calls == 0

    def first_index(self, conversation: Conversation, start: int) -> int:
        """Return the first call at which the calls, tool calls or output since call `start` are at their bound."""
        end = min(start + self.calls, NEVER)
        if self.tool_calls < NEVER:
            end = min(end, bisect_left(conversation.tool_calls, conversation.tool_calls[start] + self.tool_calls))
        if self.output < NEVER:
            end = min(end, bisect_left(conversation.outputs, conversation.outputs[start] + self.output))
        return end - 1

    def carried(self, rotation_cost: int) -> int:
        """Return the bound on carried tokens, where a rotation costs as much as reading `rotation_cost` tokens."""
        if not self.payback:
            return NEVER
        return int(self.payback * rotation_cost)


def least_rotation_cost(
    conversation: Conversation, restart: int, handoff_tokens: int, read_weight: float | None
) -> int:
    """Return the least that a rotation costs beyond one read of the conversation, in tokens read from the cache.

    Without a read weight it goes by dollars. Return 0 if there is no such bound, because the rates depend on the
    size of the prompt.
    """
    if conversation.tiered:
        return 0
    key = restart, handoff_tokens, read_weight
    if key in conversation.least_costs:
        return conversation.least_costs[key]
    long_cache = conversation.lifetimes == {True}
    costs = []
    for price in conversation.prices:
        rates = price.rates() if read_weight is None else price.rates().weighed(read_weight)
        if rates.read:
            costs.append(payback(rates, rates, 0, restart, long_cache, handoff_tokens).cost / rates.read)
    conversation.least_costs[key] = int(min([*costs, NEVER]) * _ROUNDING_MARGIN)
    return conversation.least_costs[key]


def least_paying_context(restart: int, rotation_cost: int, calls: int, on_a_plan: bool, full: int) -> int:
    """Return a context below which no rotation pays within that many calls.

    A rotation costs `rotation_cost` and one read of the context, and each later call saves what exceeds `restart`.
    On a plan a small loss is borne, and only the calls count that fit before the context is `full`.
    """
    borne = 1 - SMALL_LOSS if on_a_plan else 1
    if calls <= borne:
        return 0
    least = (rotation_cost * borne + restart * calls) / (calls - borne)
    if on_a_plan and full > restart:
        # The saving is then at most (context - restart) * (full - context) / LEAST_GROWTH, which is a parabola.
        middle = (restart + full - borne * LEAST_GROWTH) / 2
        spread = middle**2 - restart * full - borne * LEAST_GROWTH * rotation_cost
        if spread < 0:
            return NEVER
        least = max(least, middle - spread**0.5)
    return int(min(least * _ROUNDING_MARGIN, NEVER))
