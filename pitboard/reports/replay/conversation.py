"""What replay needs to know about a conversation, worked out once for all policies."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate

from pitboard.reports.rates import RateCard, Rates
from pitboard.reports.replay.restarts import Restart
from pitboard.reports.threads import Thread


class Conversation:
    """A session's main thread, within the period."""

    def __init__(self, thread: Thread, restart: Restart, card: RateCard) -> None:
        self.thread, self.restart, self.card, calls = thread, restart, card, thread.calls
        self.stretches = [range(max(s.start, thread.first), s.stop) for s in thread.stretches if s.stop > thread.first]
        self.length = len(thread) - thread.first
        self.prices = [price for model in set(calls.model) if (price := card.prices.of(model))]
        self.tiered = any(price.long and max(calls.context) > price.long[0] for price in self.prices)
        self.lifetimes = {bool(hour) for hour, write in zip(calls.write_1h, calls.cache_write, strict=True) if write}
        self.ends_task = [False] * (len(thread) - 1) + [True]
        for prompt in thread.prompts:
            if after := bisect_right(calls.at, prompt.at):
                self.ends_task[after - 1] = True

    @cached_property
    def outputs(self) -> list[int]:
        return [0, *accumulate(self.thread.calls.output)]

    @cached_property
    def tool_calls(self) -> list[int]:
        callers = sorted(self.thread.callers)
        return [bisect_left(callers, index) for index in range(len(self.thread) + 1)]

    def rates(self, index: int, context: int) -> Rates:
        calls = self.thread.calls
        if self.tiered:
            return self.card.of(calls.model[index], calls.fast[index], calls.us_only[index], context)
        return self.thread.rates[index]
