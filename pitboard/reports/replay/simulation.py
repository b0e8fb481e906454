"""One conversation, run again under a policy.

The agent makes the same calls. A rotation only takes out the part of each later prompt between the restart size and
the size that the conversation had reached, so everything here is a difference from what really happened.
"""

from bisect import bisect_left
from typing import NamedTuple

from pitboard.reports.rates import Rates
from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.policies import Policy
from pitboard.support.config import Config
from pitboard.usage.budgets import ContextUsage, assess, automatic_cause
from pitboard.usage.cache_lifetime import lifetime_of_write
from pitboard.usage.payback import payback

_NEVER = (1 << 30) - 1  # more than any prompt holds; Python compares small integers much faster than floats


class Difference(NamedTuple):
    rotations: int = 0
    cache_read: int = 0
    reading: float = 0  # dollars for cache reads
    other: float = 0  # dollars for everything else

    @property
    def cost(self) -> float:
        return self.reading + self.other


def simulate(conversation: Conversation, policy: Policy, config: Config, surprise: int = 0) -> Difference:
    """`surprise` is how many more tokens the agent reads again after a handoff than the budgets expect."""
    config = config._replace(budget=policy.budget) if policy.budget else config
    run = _Run(conversation, policy, config, conversation.restart.size + surprise)
    for stretch in conversation.stretches:
        run.through(stretch)
    return Difference(run.rotations, run.cache_read, run.reading, run.other)


class _Run:
    def __init__(self, conversation: Conversation, policy: Policy, config: Config, restart: int) -> None:
        self.restart = restart
        self.conversation, self.thread, self.policy, self.config = conversation, conversation.thread, policy, config
        self.rotations = self.cache_read = 0
        self.reading = self.other = 0.0
        self.dropped = 0  # tokens that the real conversation has and this one does not
        self.expect(conversation.restart.expected)

    def expect(self, restart: int) -> None:
        """`toll` is the least that a rotation can cost beyond one read of the conversation, in tokens read."""
        self.expected, hour = restart, self.conversation.lifetimes == {True}
        prices = [price for price in self.conversation.prices if price.cache_read]
        tolls = (payback(price, 0, restart, hour, self.config.rotation).cost / price.cache_read for price in prices)
        self.toll = 0 if self.conversation.tiered else int(min(tolls, default=_NEVER) * 0.999e6)

    def through(self, stretch: range) -> None:
        self.dropped, start, cold = 0, stretch.start, False
        while due := self._until_due(start, stretch.stop, cold):
            index, context = due
            self._hand_off(index, context, more=index + 1 < stretch.stop)
            start, cold = index + 1, True

    def _until_due(self, start: int, stop: int, cold: bool) -> tuple[int, int] | None:
        """Runs calls until one is followed by a rotation, and gives its index and context.

        This loop is most of replay's time. Its own test only says when it is worth asking the real budget code.
        """
        thread, ends_task, restart, toll = self.thread, self.conversation.ends_task, self.expected, self.toll
        contexts, reads, rates, budget = (
            thread.calls.context,
            thread.calls.cache_read,
            thread.read_rates,
            self.config.budget,
        )
        near = last, most_cached, most_context, most_carried = self._limits(start, budget.warn_at)
        spent, dropped, plain_from = self._limits(start, 1), self.dropped, _NEVER if cold else self._plain_from()
        cached = carried = unread = 0
        unpaid, due = 0.0, None
        for index in range(start, stop):
            read = reads[index]
            if read >= plain_from:  # all that was dropped had come from the cache
                read -= dropped
                unread += dropped
                unpaid += rates[index] * dropped
            else:
                read = self._reprice(index, cold and index == start)
                dropped, plain_from = self.dropped, self._plain_from()
            context = contexts[index] - dropped
            cached += read
            if read > restart:
                carried += read - restart
            if index < last and cached < most_cached and context < most_context and carried < most_carried:
                continue
            if self.policy.every:
                due = (index, context) if index + 1 < stop else None
                break
            limits, fraction = (near, budget.warn_at) if ends_task[index] else (spent, 1)
            reached = index >= limits[0] or cached >= limits[1] or context >= limits[2]
            if (
                (reached or 0 < budget.payback * fraction * (context + toll) <= carried)
                and (
                    not toll
                    or context + toll <= (context - restart) * (budget.model_calls or max(index + 1 - start, 50))
                )
                and self._budgets_say_so(start, index, cached, carried, context)
            ):
                due = index, context
                break
        self.cache_read -= unread
        self.reading -= unpaid
        return due

    def _plain_from(self) -> int:
        if not self.dropped:
            return 0
        return _NEVER if self.conversation.tiered else self.restart + self.dropped

    def _limits(self, start: int, fraction: float) -> tuple[int, int, int, int]:
        """The least index, cached input, context and carried tokens at which a budget can reach this fraction."""
        if self.policy.every:
            return start + self.policy.every - 1, _NEVER, _NEVER, _NEVER
        budget = self.config.budget
        last = start + int(budget.model_calls * fraction) - 1 if budget.model_calls else _NEVER
        if budget.output_tokens or budget.tool_calls:
            for limit, running in (
                (budget.output_tokens, self.conversation.outputs),
                (budget.tool_calls, self.conversation.tool_calls),
            ):
                if limit:
                    last = min(last, bisect_left(running, running[start] + int(limit * fraction)) - 1)
        cached, context = int(budget.cached_input_tokens * fraction), int(budget.context_tokens * fraction)
        carried = int(budget.payback * fraction * (self.expected + self.toll))
        return (
            last,
            cached if budget.cached_input_tokens else _NEVER,
            context if budget.context_tokens else _NEVER,
            carried if budget.payback else _NEVER,
        )

    def _budgets_say_so(self, start: int, index: int, cached: int, carried: int, context: int) -> bool:
        conversation, budget, end = self.conversation, self.config.budget, index + 1
        usage = ContextUsage(
            restart=self.expected,
            calls=end - start,
            tool_calls=conversation.tool_calls[end] - conversation.tool_calls[start] if budget.tool_calls else 0,
            output=conversation.outputs[end] - conversation.outputs[start] if budget.output_tokens else 0,
            cache_read=cached,
            carried=carried,
            context=context,
            model=self.thread.calls.model[index],
            cache_ttl=lifetime_of_write(self.thread.provider, bool(self.thread.long_cache(index))),
            provider=self.thread.provider,
            fast=self.thread.calls.fast[index],
            us_only=self.thread.calls.us_only[index],
        )
        status = assess(usage, self.config, conversation.card.prices)
        return automatic_cause(usage, status, conversation.ends_task[index]) is not None

    def _hand_off(self, index: int, context: int, more: bool) -> None:
        """One more call, on a warm cache, which sees the last tool results and writes the handoff."""
        conversation, contexts = self.conversation, self.thread.calls.context
        rates, news = conversation.rates(index, context), max(0, contexts[index + 1] - contexts[index]) if more else 0
        self.rotations += 1
        self.cache_read += context
        self.reading += context * rates.read
        self.other += self.config.rotation.handoff_tokens * rates.output + news * self._write_rate(rates, index)
        self.dropped = contexts[index + 1] - self.restart if more else 0
        if self.expected != conversation.restart.size:
            self.expect(conversation.restart.size)

    def _write_rate(self, rates: Rates, index: int) -> float:
        return rates.write_1h if self.thread.long_cache(index) else rates.write_5m

    def _reprice(self, index: int, cold: bool) -> int:
        """For a restart, a cache miss, or a price that depends on the size. Gives the tokens read from the cache."""
        thread, restart = self.thread, self.restart
        real_context, real_read, real_rates = (
            thread.calls.context[index],
            thread.calls.cache_read[index],
            thread.rates[index],
        )
        # Where the real conversation shrank, some of what was dropped has gone from it too.
        self.dropped = dropped = min(self.dropped, max(0, real_context - restart))
        context = real_context - dropped
        rates, prompt = self.conversation.rates(index, context), real_read + thread.sent(index) - dropped
        if cold:
            read, sending = max(0, prompt - context), self._write_rate(rates, index)
        else:
            read = real_read - dropped if real_read >= restart + dropped else min(real_read, restart)
            sending = thread.sending_rate(index) * (rates.input / real_rates.input if real_rates.input else 1)
        self.cache_read += read - real_read
        self.reading += read * rates.read - thread.reading[index]
        self.other += (prompt - read) * sending - thread.sending[index]
        self.other += thread.calls.output[index] * rates.output - thread.answering[index]
        return read
