"""What replay needs to know about a conversation, worked out once for all policies."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate, compress

from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.replay.restarts import Restart
from pitboard.reports.threads import Thread
from pitboard.usage.prices import Rates


class Conversation:
    """A session's main thread, within the period."""

    def __init__(self, thread: Thread, restart: Restart) -> None:
        self.thread, self.restart, calls = thread, restart, thread.calls
        self.stretches = [range(max(s.start, thread.first), s.stop) for s in thread.stretches if s.stop > thread.first]
        self.length = len(thread) - thread.first
        self.prices = [price for model in set(calls.model) if (price := thread.prices.of(model, calls.at[-1]))]
        self.tiered = any(price.long and max(calls.context) > price.long.above for price in self.prices)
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

    @cached_property
    def cold_returns(self) -> set[int]:
        """The calls after which the cache expired before the user's next prompt, where the provider can rotate then."""
        thread, provider = self.thread, PROVIDERS.get(self.thread.provider)
        if not provider or not provider.cache_lifetimes or not provider.can(Ability.ROTATE):
            return set()
        ends = compress(range(len(thread) - 1), self.ends_task)
        return {index for index in ends if thread.calls.at[index + 1] > thread.goes_cold_at(index)}

    def with_half_the_start(self) -> "Conversation":
        """The fixed start is the front of each prompt, so what goes was read from the cache as far as the start was."""
        calls, restart = self.thread.calls, self.restart
        start, cut = restart.fixed_start, restart.fixed_start // 2
        read, write, hour, fresh = map(list, (calls.cache_read, calls.cache_write, calls.write_1h, calls.input))
        contexts = [context - cut for context in calls.context]
        for index, cached in enumerate(calls.cache_read):
            if cached >= start:
                read[index] -= cut
                continue
            gone = min(start, calls.context[index]) // 2
            read[index] -= min(gone, cached // 2)
            unsent = gone - (cached - read[index])
            unwritten = min(unsent, write[index])
            write[index], fresh[index] = write[index] - unwritten, max(0, fresh[index] - (unsent - unwritten))
            hour[index], contexts[index] = min(hour[index], write[index]), calls.context[index] - gone
        smaller = calls._replace(cache_read=read, cache_write=write, write_1h=hour, input=fresh, context=contexts)
        restart = Restart(restart.size - cut, max(restart.expected - cut, restart.size - cut), start - cut)
        return Conversation(self.thread.with_calls(smaller), restart)

    def write_rate(self, rates: Rates, index: int) -> float:
        return rates.write(self.thread.long_cache(index))

    def rates(self, index: int, context: int) -> Rates:
        if self.tiered:
            return self.thread.prices.rates_of(self.thread.calls.call(index)._replace(context=context))
        return self.thread.rates[index]
