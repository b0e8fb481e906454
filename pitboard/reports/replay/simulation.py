"""One conversation, run again under a policy.

The agent makes the same calls. A rotation only takes out the part of each later prompt between the restart size and
the size that the conversation had reached, so everything here is a difference from what really happened.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from pitboard.providers.registry import PROVIDERS
from pitboard.reports.replay.conversation import Conversation, best_points
from pitboard.reports.replay.policies import Policy, PolicyKind, without_limits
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


class _Due(NamedTuple):
    call: int  # the last before the rotation
    context: int
    extracted: bool = False  # the handoff takes no model call


def simulate(conversation: Conversation, policy: Policy, config: Config, surprise: int = 0) -> Difference:
    """`surprise` is how many more tokens the agent reads again after a handoff than the budgets expect."""
    config = config._replace(budget=policy.budget or without_limits(config.budget))
    if policy.kind is PolicyKind.COMPACTION:
        provider = PROVIDERS.get(conversation.thread.provider)
        if not (compaction := provider and provider.auto_compaction):
            return Difference()
        surprise += compaction.summary_tokens - config.rotation.handoff_tokens
        config = config._replace(rotation=config.rotation._replace(handoff_tokens=compaction.summary_tokens))
    run = _Run(conversation, policy, config, conversation.restart.size + surprise)
    for stretch in conversation.stretches:
        run.through(stretch, _planned(conversation, stretch, policy, run.restart, config))
    return Difference(run.rotations, run.cache_read, run.reading, run.other)


def _planned(conversation: Conversation, stretch: range, policy: Policy, restart: int, config: Config) -> Sequence[int]:
    """The calls after which it rotates, or under budgets may rotate, for a reason other than a budget."""
    if policy.kind is PolicyKind.INTERVAL:
        return stretch[policy.every - 1 : -1 : policy.every]
    if policy.kind is PolicyKind.FORESIGHT:
        return best_points(conversation, stretch, restart, config.rotation.handoff_tokens)
    if policy.kind is PolicyKind.COMPACTION:
        return _compactions(conversation, stretch, policy, restart)
    returns = conversation.cold_returns if policy.cold_returns else ()
    return sorted(index for index in returns if index in stretch[:-1])


def _compactions(conversation: Conversation, stretch: range, policy: Policy, restart: int) -> list[int]:
    """The provider looks at the size of the prompt that it is about to send."""
    contexts, compaction = conversation.thread.calls.context, PROVIDERS[conversation.thread.provider].auto_compaction
    assert compaction
    # A conversation that outgrew its model's usual window had the large one.
    usual = max((price.window or _NEVER for price in conversation.prices), default=_NEVER)
    window = min(policy.window or compaction.default_window, usual if max(contexts) <= usual else _NEVER)
    full, points, dropped = max(window - compaction.reserve, restart + compaction.summary_tokens), [], 0
    if max(contexts) < full:
        return []
    for index in stretch[:-1]:
        if contexts[index + 1] - dropped >= full:
            points.append(index)
            dropped = contexts[index + 1] - restart
    return points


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
        every = [price.rates() for price in self.conversation.prices if price.cache_read]
        handoff = self.config.rotation.handoff_tokens
        tolls = (payback(rates, rates, 0, restart, hour, handoff).cost / rates.read for rates in every)
        self.toll = 0 if self.conversation.tiered else int(min(tolls, default=_NEVER) * 0.999)

    def through(self, stretch: range, planned: Sequence[int]) -> None:
        if not planned and not self.policy.budget:
            return
        self.dropped, start, cold = 0, stretch.start, False
        self.planned = [*planned, _NEVER]
        while due := self._until_due(start, stretch.stop, cold):
            self._hand_off(due, more=due.call + 1 < stretch.stop)
            start, cold = due.call + 1, True

    def _next_planned(self, start: int) -> int:
        return self.planned[bisect_left(self.planned, start)]

    def _until_due(self, start: int, stop: int, cold: bool) -> _Due | None:
        """Runs calls until one is followed by a rotation.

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
        planned = self._next_planned(start)
        last = min(last, planned)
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
                due = _Due(index, context)
                break
            if index == planned:
                if due := self._as_planned(index, context):
                    break
                planned = self._next_planned(index + 1)
                last = min(near[0], planned)
        self.cache_read -= unread
        self.reading -= unpaid
        return due

    def _as_planned(self, index: int, context: int) -> _Due | None:
        if self.policy.kind is PolicyKind.BUDGETS:
            outlook = assess(self._usage(index, context), self.config, self.conversation.thread.prices).payback
            return _Due(index, context, extracted=True) if outlook and outlook.pays_on_cold_return else None
        return _Due(index, context, self.policy.cold_returns and index in self.conversation.cold_returns)

    def _usage(self, index: int, context: int) -> ContextUsage:
        thread = self.thread
        return ContextUsage(
            restart=self.expected,
            context=context,
            model=thread.calls.model[index],
            cache_ttl=lifetime_of_write(thread.provider, bool(thread.long_cache(index))),
            provider=thread.provider,
            fast=thread.calls.fast[index],
            us_only=thread.calls.us_only[index],
            last_call_at=thread.calls.at[index],
            is_local=thread.calls.is_local[index],
        )

    def _plain_from(self) -> int:
        if not self.dropped:
            return 0
        return _NEVER if self.conversation.tiered else self.restart + self.dropped

    def _limits(self, start: int, fraction: float) -> tuple[int, int, int, int]:
        """The least index, cached input, context and carried tokens at which a budget can reach this fraction."""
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
        usage = self._usage(index, context)._replace(
            calls=end - start,
            tool_calls=conversation.tool_calls[end] - conversation.tool_calls[start] if budget.tool_calls else 0,
            output=conversation.outputs[end] - conversation.outputs[start] if budget.output_tokens else 0,
            cache_read=cached,
            carried=carried,
        )
        status = assess(usage, self.config, conversation.thread.prices)
        return automatic_cause(usage, status, conversation.ends_task[index]) is not None

    def _hand_off(self, due: _Due, more: bool) -> None:
        """One more call, which sees the last tool results and writes the handoff or the summary."""
        conversation, contexts, (index, context, extracted) = self.conversation, self.thread.calls.context, due
        rates, news = conversation.rates(index, context), max(0, contexts[index + 1] - contexts[index]) if more else 0
        write = conversation.write_rate(rates, index)
        self.rotations += 1
        if not extracted:
            self.other += self.config.rotation.handoff_tokens * rates.output + news * write
            # A compaction waits for the next prompt, by when the cache may have gone.
            if self.policy.kind is PolicyKind.COMPACTION and index in conversation.cold_returns:
                self.other += context * write
            else:
                self.cache_read += context
                self.reading += context * rates.read
        self.dropped = contexts[index + 1] - self.restart if more else 0
        if self.expected != conversation.restart.size:
            self.expect(conversation.restart.size)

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
            read, sending = max(0, prompt - context), self.conversation.write_rate(rates, index)
        else:
            read = real_read - dropped if real_read >= restart + dropped else min(real_read, restart)
            sending = thread.sending_rate(index) * (rates.input / real_rates.input if real_rates.input else 1)
        self.cache_read += read - real_read
        self.reading += read * rates.read - thread.reading[index]
        self.other += (prompt - read) * sending - thread.sending[index]
        self.other += thread.calls.output[index] * rates.output - thread.answering[index]
        return read
