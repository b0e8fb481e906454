"""Conversations, run again under a policy.

The agent makes the same calls. A rotation only takes out the part of each later prompt between the restart size and
the size that the conversation had reached, so everything here is a difference from what really happened.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from pitboard.providers.registry import PROVIDERS
from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.foresight import best_points
from pitboard.reports.replay.policies import Policy, PolicyKind, without_limits
from pitboard.reports.replay.thresholds import NEVER, LeastUse, least_rotation_cost
from pitboard.support.config import Config
from pitboard.usage.budgets import RECENT_CALLS, ContextUsage, assess, automatic_cause, calls_allowed_to_pay
from pitboard.usage.cache_lifetime import lifetime_of_write
from pitboard.usage.payback import with_dialogue


class Difference(NamedTuple):
    rotations: int = 0
    cache_read: int = 0
    reading: float = 0  # dollars for cache reads
    other: float = 0  # dollars for everything else

    @property
    def cost(self) -> float:
        return self.reading + self.other


class _Due(NamedTuple):
    """A rotation that is due."""

    call: int  # the last before the rotation
    context: int
    extracted: bool = False  # the handoff takes no model call


class Simulation:
    """One policy. `surprise` is how many more tokens the agent reads again after a handoff than the budgets expect."""

    def __init__(self, policy: Policy, config: Config, surprise: int = 0) -> None:
        budget = policy.budget or without_limits(config.budget)
        self.policy = policy
        self.config = config._replace(budget=budget)
        self.surprise = surprise
        self.near = LeastUse.to_reach(budget, budget.warn_at)
        self.spent = LeastUse.to_reach(budget, 1)

    def run(self, conversation: Conversation) -> Difference:
        """Return what the policy would have changed in this conversation."""
        restart = conversation.restart.size + self.surprise
        handoff_tokens = self.config.rotation.handoff_tokens
        if self.policy.kind is PolicyKind.COMPACTION:
            provider = PROVIDERS.get(conversation.thread.provider)
            if not provider or not provider.auto_compaction:
                return Difference()
            # The provider's summary takes the place of the handoff.
            restart += provider.auto_compaction.summary_tokens - handoff_tokens
            handoff_tokens = provider.auto_compaction.summary_tokens
        run = _Run(self, conversation, restart, handoff_tokens)
        for stretch in conversation.stretches:
            run.through(stretch, self._planned(conversation, stretch, restart))
        return Difference(run.rotations, run.cache_read, run.reading, run.other)

    def _planned(self, conversation: Conversation, stretch: range, restart: int) -> Sequence[int]:
        """Return the calls after which it rotates, or under budgets may rotate, for a reason other than a budget."""
        policy = self.policy
        if policy.kind is PolicyKind.INTERVAL:
            return stretch[policy.every - 1 : -1 : policy.every]
        if policy.kind is PolicyKind.FORESIGHT:
            return best_points(conversation, stretch, restart, self.config.rotation.handoff_tokens)
        if policy.kind is PolicyKind.COMPACTION:
            return _compactions(conversation, stretch, policy, restart)
        if policy.cold_returns:
            return sorted(index for index in conversation.cold_returns if index in stretch[:-1])
        return ()


def _compactions(conversation: Conversation, stretch: range, policy: Policy, restart: int) -> list[int]:
    """Return the calls after which the provider compacts. It goes by the size of the prompt that it will send next."""
    contexts = conversation.thread.calls.context
    compaction = PROVIDERS[conversation.thread.provider].auto_compaction
    assert compaction
    largest = max(contexts)
    window = policy.window or compaction.default_window
    usual_window = max((price.window or NEVER for price in conversation.prices), default=NEVER)
    # A conversation that outgrew its model's usual window had the large one.
    if largest <= usual_window:
        window = min(window, usual_window)
    full = max(window - compaction.reserve, restart + compaction.summary_tokens)
    if largest < full:
        return []
    points = []
    dropped = 0
    for index in stretch[:-1]:
        if contexts[index + 1] - dropped >= full:
            points.append(index)
            dropped = contexts[index + 1] - restart
    return points


class _Run:
    """One conversation under one policy, with the differences that have built up so far."""

    def __init__(self, simulation: Simulation, conversation: Conversation, restart: int, handoff_tokens: int) -> None:
        self.simulation = simulation
        self.policy = simulation.policy
        self.config = simulation.config
        self.conversation = conversation
        self.thread = conversation.thread
        self.bare_restart = restart  # without the dialogue, which grows from one rotation to the next
        self.restart = restart
        self.handoff_tokens = handoff_tokens
        self.rotations = 0
        self.cache_read = 0
        self.reading = 0.0
        self.other = 0.0
        self.dropped = 0  # tokens that the real conversation has and this one does not
        self._expect_restart(conversation.restart.expected)

    def _expect_restart(self, size: int) -> None:
        """Set the size that the budgets take a fresh conversation to have."""
        self.expected_restart = size
        self.least_cost = 0
        if self.policy.budget:
            self.least_cost = least_rotation_cost(self.conversation, size, self.handoff_tokens)

    def through(self, stretch: range, planned: Sequence[int]) -> None:
        """Run the calls between two real compactions, with a rotation wherever one is due."""
        if not planned and not self.policy.budget:
            return
        self.dropped = 0
        self.planned = [*planned, NEVER]
        start = stretch.start
        while due := self._until_due(start, stretch.stop, is_cold=start != stretch.start):
            start = due.call + 1
            self._hand_off(due, goes_on=start < stretch.stop)

    def _next_planned(self, start: int) -> int:
        return self.planned[bisect_left(self.planned, start)]

    def _until_due(self, start: int, stop: int, is_cold: bool) -> _Due | None:
        """Run calls until one is followed by a rotation, and return it. Return None if there is none before `stop`.

        This loop is most of replay's time, so it keeps its figures in local names.
        """
        contexts, reads = self.thread.calls.context, self.thread.calls.cache_read
        read_rates = self.thread.read_rates
        restart = self.expected_restart
        near = self.simulation.near
        near_index = near.first_index(self.conversation, start)
        near_cached, near_context = near.cache_read, near.context
        near_carried = near.carried(restart + self.least_cost)
        self.spent_index = self.simulation.spent.first_index(self.conversation, start)
        planned = self._next_planned(start)
        next_look = min(near_index, planned)
        dropped = self.dropped
        full_read = NEVER if is_cold else self._full_read()
        cached = carried = unread = 0
        unpaid = 0.0
        due = None
        for index in range(start, stop):
            read = reads[index]
            if read >= full_read:
                read -= dropped
                unread += dropped
                unpaid += read_rates[index] * dropped
            else:
                read = self._reprice(index, is_cold and index == start)
                dropped = self.dropped
                full_read = self._full_read()
            context = contexts[index] - dropped
            cached += read
            if read > restart:
                carried += read - restart
            if index < next_look and cached < near_cached and context < near_context and carried < near_carried:
                continue
            if self._budgets_rotate(start, index, context, cached, carried):
                due = _Due(index, context)
                break
            if index == planned:
                if due := self._as_planned(start, index, context):
                    break
                planned = self._next_planned(index + 1)
                next_look = min(near_index, planned)
        self.cache_read -= unread
        self.reading -= unpaid
        return due

    def _full_read(self) -> int:
        """Return the least that a call must have read from the cache for all the dropped tokens to be among it."""
        if not self.dropped:
            return 0
        if self.conversation.tiered:
            return NEVER
        return self.restart + self.dropped

    def _budgets_rotate(self, start: int, index: int, context: int, cached: int, carried: int) -> bool:
        """Return whether automatic rotation would act after this call.

        The code that rotates live agents decides. It is slow, so it is not asked where the answer must be no.
        """
        ends_task = self.conversation.ends_task[index]
        if ends_task:
            least = self.simulation.near
            first_index = least.first_index(self.conversation, start)
        else:
            least = self.simulation.spent
            first_index = self.spent_index
        rotation_cost = context + self.least_cost
        may_pay_back = 0 < least.payback * rotation_cost <= carried
        if index < first_index and cached < least.cache_read and context < least.context and not may_pay_back:
            return False
        if self.least_cost:
            calls = calls_allowed_to_pay(self.config.budget, index + 1 - start)
            if rotation_cost > (context - self.expected_restart) * calls:
                return False
        usage = self._usage(start, index, context, cached, carried)
        status = assess(usage, self.config, self.thread.prices)
        return automatic_cause(usage, status, ends_task) is not None

    def _as_planned(self, start: int, index: int, context: int) -> _Due | None:
        """Return the rotation that is planned after this call, or None for a cold return that would not pay."""
        if self.policy.kind is not PolicyKind.BUDGETS:
            is_cold_return = self.policy.cold_returns and index in self.conversation.cold_returns
            return _Due(index, context, extracted=is_cold_return)
        usage = self._usage(start, index, context, cached=0, carried=0)
        outlook = assess(usage, self.config, self.thread.prices).payback
        if outlook and outlook.pays_on_cold_return:
            return _Due(index, context, extracted=True)
        return None

    def _usage(self, start: int, index: int, context: int, cached: int, carried: int) -> ContextUsage:
        """Return what a live agent's usage would be after this call, had it restarted at call `start`."""
        conversation = self.conversation
        calls = self.thread.calls
        end = index + 1
        recent = calls.context[max(start, end - RECENT_CALLS) : end]
        return ContextUsage(
            restart=self.expected_restart,
            calls=end - start,
            tool_calls=conversation.tool_calls[end] - conversation.tool_calls[start],
            output=conversation.outputs[end] - conversation.outputs[start],
            cache_read=cached,
            carried=carried,
            context=context,
            model=calls.model[index],
            effort=calls.effort[index],
            last_call_at=calls.at[index],
            cache_ttl=lifetime_of_write(self.thread.provider, bool(self.thread.long_cache(index))),
            provider=self.thread.provider,
            fast=calls.fast[index],
            us_only=calls.us_only[index],
            first_call_at=calls.at[start],
            recent_contexts=tuple([size - self.dropped for size in recent]),
            is_local=calls.is_local[index],
        )

    def _hand_off(self, due: _Due, goes_on: bool) -> None:
        """Rotate, and charge one more call, which sees the last tool results and writes the handoff or the summary."""
        conversation = self.conversation
        contexts = self.thread.calls.context
        index, context, extracted = due
        self.rotations += 1
        self.dropped = 0
        new_tokens = 0
        if self.policy.kind is not PolicyKind.COMPACTION:
            self.restart = with_dialogue(self.bare_restart, contexts[index])
        if goes_on:
            self.dropped = contexts[index + 1] - self.restart
            new_tokens = max(0, contexts[index + 1] - contexts[index])
        if not extracted:
            rates = conversation.rates(index, context)
            write_rate = conversation.write_rate(rates, index)
            self.other += self.handoff_tokens * rates.output + new_tokens * write_rate
            # A compaction waits for the next prompt, by when the cache may have gone.
            if self.policy.kind is PolicyKind.COMPACTION and index in conversation.cold_returns:
                self.other += context * write_rate
            else:
                self.cache_read += context
                self.reading += context * rates.read
        if self.rotations == 1 and self.expected_restart != conversation.restart.size:
            self._expect_restart(conversation.restart.size)
        self.expected_restart = conversation.restart.size + self.restart - self.bare_restart

    def _reprice(self, index: int, is_cold: bool) -> int:
        """Price a call anew, and return the tokens that it reads from the cache.

        This is needed after a restart, on a cache miss, and where the price depends on the size of the prompt.
        """
        thread = self.thread
        real_context = thread.calls.context[index]
        real_read = thread.calls.cache_read[index]
        # Where the real conversation shrank, some of what was dropped has gone from it too.
        dropped = min(self.dropped, max(0, real_context - self.restart))
        self.dropped = dropped
        context = real_context - dropped
        prompt = real_read + thread.sent(index) - dropped
        rates = self.conversation.rates(index, context)
        if is_cold:
            read = max(0, prompt - context)
            sending_rate = self.conversation.write_rate(rates, index)
        else:
            read = real_read - dropped
            if read < self.restart:
                # The cache serves a prompt from its front, so a short read covers the fresh start first.
                read = min(real_read, self.restart)
            sending_rate = thread.sending_rate(index)
            if real_input_rate := thread.rates[index].input:
                sending_rate *= rates.input / real_input_rate
        self.cache_read += read - real_read
        self.reading += read * rates.read - thread.reading[index]
        self.other += (prompt - read) * sending_rate - thread.sending[index]
        self.other += thread.calls.output[index] * rates.output - thread.answering[index]
        return read
