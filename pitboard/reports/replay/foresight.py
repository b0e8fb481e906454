"""Where a policy that knew the future would rotate."""

from collections import deque
from typing import NamedTuple

from pitboard.reports.replay.conversation import Conversation


class _Choice(NamedTuple):
    """The best way to a rotation. From there on, the change in cost is a line in the price of carrying one token."""

    base: float
    dropped: int
    points: "tuple[int, _Choice] | None" = None

    def at(self, carried: float) -> float:
        return self.base - self.dropped * carried


def best_points(conversation: Conversation, stretch: range, restart: int, handoff_tokens: int) -> list[int]:
    """The calls after which to rotate. Only the lowest of the lines is kept at each price, so it takes one pass."""
    thread, contexts = conversation.thread, conversation.thread.calls.context
    choices, carried = deque([_Choice(0, 0)]), 0.0
    for index in stretch:
        rates, was_read = thread.rates[index], thread.calls.cache_read[index] * 2 >= contexts[index]
        before, carried = carried, carried + (rates.read if was_read else thread.sending_rate(index))
        if index == stretch.start or (dropped := contexts[index] - restart) <= choices[-1].dropped:
            continue
        write, handoff = conversation.write_rate(rates, index), 0.0
        if index - 1 not in conversation.cold_returns:
            before += rates.read
            news = max(0, contexts[index] - contexts[index - 1])
            handoff = contexts[index - 1] * rates.read + handoff_tokens * rates.output + news * write
        while len(choices) > 1 and choices[1].at(before) <= choices[0].at(before):
            choices.popleft()
        cost = choices[0].at(before) + handoff + restart * write - thread.reading[index] - thread.sending[index]
        new = _Choice(cost + dropped * carried, dropped, (index - 1, choices[0]))
        while len(choices) > 1 and _crossing(choices[-2], new) <= _crossing(choices[-2], choices[-1]):
            choices.pop()
        choices.append(new)
    best, points = min(choices, key=lambda choice: choice.at(carried)), []
    while best.points:
        point, best = best.points
        points.append(point)
    return points[::-1]


def _crossing(first: _Choice, second: _Choice) -> float:
    return (second.base - first.base) / (second.dropped - first.dropped)
