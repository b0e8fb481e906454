"""The cheapest points at which to rotate, chosen with the whole conversation in view.

After a rotation, the change in cost is a straight line in the dollars paid so far for carrying one token. Only the
lines that are lowest somewhere are kept, so the search takes one pass.
"""

import math
from collections import deque
from dataclasses import dataclass

from pitboard.reports.replay.conversation import Conversation
from pitboard.usage.payback import with_dialogue


@dataclass(slots=True)
class _Plan:
    """The cheapest way to reach one rotation, as a line."""

    base: float
    dropped: int  # tokens
    call: int = 0  # the last before the rotation
    earlier: "_Plan | None" = None  # None for the plan that never rotates
    lowest_from: float = -math.inf  # the cost of one token from which it beats the line before it

    def cost_at(self, token_cost: float) -> float:
        return self.base - self.dropped * token_cost


def best_points(conversation: Conversation, stretch: range, bare_restart: int, handoff_tokens: int) -> list[int]:
    """Return the calls after which to rotate, in order."""
    thread = conversation.thread
    contexts, reads, cold_returns = conversation.contexts, conversation.reads, conversation.cold_returns
    plans = deque([_Plan(base=0, dropped=0)])
    token_cost = 0.0  # what one token of the history has cost through the calls so far
    for index in stretch:
        rates = thread.rates[index]
        before = token_cost
        if reads[index] * 2 >= contexts[index]:
            token_cost += rates.read
        else:
            token_cost += thread.sending_rate(index)
        if index == stretch.start or contexts[index] - bare_restart <= plans[-1].dropped:
            continue
        restart = with_dialogue(bare_restart, contexts[index - 1])
        dropped = contexts[index] - restart
        if dropped <= plans[-1].dropped:
            continue
        write_rate = conversation.write_rate(rates, index)
        handoff = 0.0
        if index - 1 not in cold_returns:
            before += rates.read
            new_tokens = max(0, contexts[index] - contexts[index - 1])
            handoff = contexts[index - 1] * rates.read + handoff_tokens * rates.output + new_tokens * write_rate
        while len(plans) > 1 and plans[1].lowest_from <= before:
            plans.popleft()
        cost = plans[0].cost_at(before) + handoff + restart * write_rate - thread.reading[index] - thread.sending[index]
        new = _Plan(cost + dropped * token_cost, dropped, index - 1, plans[0])
        new.lowest_from = _crossing(plans[-1], new)
        while len(plans) > 1 and new.lowest_from <= plans[-1].lowest_from:
            plans.pop()
            new.lowest_from = _crossing(plans[-1], new)
        plans.append(new)
    return _points_of(min(plans, key=lambda plan: plan.cost_at(token_cost)))


def _points_of(plan: _Plan) -> list[int]:
    points = []
    while plan.earlier:
        points.append(plan.call)
        plan = plan.earlier
    return points[::-1]


def _crossing(first: _Plan, second: _Plan) -> float:
    """Return the cost of one token at which the two plans cost the same."""
    return (second.base - first.base) / (second.dropped - first.dropped)
