"""Conversations, run again under a policy.

The agent makes the same calls. A rotation only takes out the part of each later prompt between the restart size and
the size that the conversation had reached, so everything here is a difference from what really happened.
"""

from bisect import bisect_left
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.foresight import best_points
from pitboard.reports.replay.policies import Policy, PolicyKind, without_limits
from pitboard.reports.replay.thresholds import NEVER, LeastUse, least_paying_context, least_rotation_cost
from pitboard.support.config import Config
from pitboard.usage.budgets import (
    LEAST_GROWTH,
    RECENT_CALLS,
    SMALL_LOSS,
    ContextUsage,
    assess,
    automatic_cause,
    calls_allowed_to_pay,
)
from pitboard.usage.cache_lifetime import lifetime_of_write
from pitboard.usage.payback import with_dialogue


class Difference(NamedTuple):
    rotations: int = 0
    cache_read: int = 0
    reading: float = 0  # dollars for cache reads
    other: float = 0  # dollars for everything else
    fresh: float = 0  # the weight of all but cache reads
    cached: float = 0  # what the cache reads would weigh as fresh input
    weight: float = 0  # under the read weight that is expected of its plan

    @property
    def cost(self) -> float:
        return self.reading + self.other


_NO_CHANGE = Difference()


class _Cut(Enum):
    """What replaces a history."""

    WRITTEN_HANDOFF = auto()
    EXTRACTED_HANDOFF = auto()  # It takes no model call.
    COMPACTION = auto()
    IDLE_COMPACTION = auto()  # It is made just before the cache expires.


class _Due(NamedTuple):
    call: int  # the last before the cut
    context: int
    cut: _Cut = _Cut.WRITTEN_HANDOFF


class Simulation:
    """One policy, beside the provider's own compaction, which goes on under every policy.

    `surprise` is how many more tokens the agent reads again after a handoff than the budgets expect. With `on_a_plan`,
    the budgets go by weight even in a conversation that is not known to have had a plan.
    """

    def __init__(self, policy: Policy, config: Config, surprise: int = 0, on_a_plan: bool = False) -> None:
        budget = policy.budget or without_limits(config.budget)
        self.policy = policy
        self.config = config._replace(budget=budget)
        self.surprise = surprise
        self.on_a_plan = on_a_plan
        self.near = LeastUse.to_reach(budget, budget.warn_at)
        self.spent = LeastUse.to_reach(budget, 1)
        cuts_only_to_gain = policy.kind in (PolicyKind.BUDGETS, PolicyKind.FORESIGHT)
        self._spares_small = cuts_only_to_gain and not policy.window and not policy.idle_from

    def run(self, conversation: Conversation) -> Difference:
        """Return what the policy would have changed in this conversation."""
        restart = conversation.restart.size + self.surprise
        if self._spares_small and conversation.is_small and conversation.largest <= restart:
            return _NO_CHANGE
        run = _Run(self, conversation, restart)
        for stretch in conversation.stretches:
            run.through(stretch, self._planned(run, stretch))
        expected = conversation.plan.of(run)
        return Difference(run.rotations, run.cache_read, run.reading, run.other, run.fresh, run.cached, expected)

    def _planned(self, run: "_Run", stretch: range) -> Sequence[int]:
        """Return the calls after which it rotates, or under budgets may rotate, for a reason other than a budget."""
        policy, conversation = self.policy, run.conversation
        if policy.kind is PolicyKind.INTERVAL:
            return stretch[policy.every - 1 : -1 : policy.every]
        if policy.kind is PolicyKind.FORESIGHT:
            return best_points(run.as_paid, stretch, run.bare_restart, run.handoff_tokens)
        if policy.cold_returns:
            return sorted(index for index in conversation.cold_returns if index in stretch[:-1])
        return ()


class _Run:
    """One conversation under one policy, with the differences that have built up so far."""

    def __init__(self, simulation: Simulation, conversation: Conversation, restart: int) -> None:
        self.simulation = simulation
        self.policy = simulation.policy
        self.config = simulation.config
        self.conversation = conversation
        self.thread = conversation.thread
        self.plan = conversation.plan if conversation.has_plan or simulation.on_a_plan else None
        self.bare_restart = restart  # without the dialogue, which grows from one rotation to the next
        self.restart = restart
        self.handoff_tokens = self.config.rotation.handoff_tokens
        self.rotations = 0
        self.cache_read = 0
        self.reading = 0.0
        self.other = 0.0
        self.fresh = 0.0
        self.cached = 0.0
        self.dropped = 0  # tokens that the real conversation has and this one does not
        self._expect_restart(conversation.restart.expected)
        self.summary_tokens = 0
        self.full = self.full_when_idle = NEVER  # the contexts at which the provider compacts
        if compaction := conversation.compaction:
            window = min(self.policy.window or compaction.default_window, conversation.window or NEVER)
            self.summary_tokens = compaction.summary_tokens
            self.full = max(window - compaction.reserve, self._after_compaction + self.summary_tokens)
            self.full_when_idle = self.policy.idle_from or compaction.idle_from

    @cached_property
    def as_paid(self) -> Conversation:
        """Return the conversation with its calls priced in what its user pays with."""
        return self.conversation.weighed() if self.plan else self.conversation

    @property
    def _after_compaction(self) -> int:
        """Return the restart size where the provider's summary takes the place of the handoff."""
        return self.bare_restart - self.handoff_tokens + self.summary_tokens

    def _expect_restart(self, size: int) -> None:
        """Set the size that the budgets take a fresh conversation to have."""
        self.expected_restart = size
        self.least_cost = self.least_cost_at_lowest = 0
        if not self.policy.budget:
            return
        cost_under = partial(least_rotation_cost, self.conversation, size, self.handoff_tokens)
        self.least_cost = cost_under(self.plan.read.value if self.plan else None)
        if self.plan:
            self.least_cost_at_lowest = cost_under(self.plan.read.low)

    def through(self, stretch: range, planned: Sequence[int]) -> None:
        """Run the calls between two real compactions, with a rotation wherever one is due."""
        largest = self.conversation.largest_in[stretch]
        pauses = self.conversation.long_pauses if largest >= self.full_when_idle else set()
        if not (planned or pauses or largest >= self.full or largest >= self._paying_from(len(stretch))):
            return
        self.dropped = 0
        self.planned = set(planned)
        self.pauses = pauses
        self.looks = [*sorted(self.planned | pauses), NEVER]
        start = stretch.start
        while due := self._until_due(start, stretch.stop, is_cold=start != stretch.start):
            start = due.call + 1
            self._cut(due, goes_on=start < stretch.stop)

    def _paying_from(self, most_calls: int) -> int:
        """Return a context below which no budget rotates, in a conversation that has had at most that many calls."""
        if not self.policy.budget:
            return NEVER
        if not self.least_cost:
            return 0
        cost = self.least_cost_at_lowest if self.plan else self.least_cost
        calls = calls_allowed_to_pay(self.config.budget, most_calls)
        return least_paying_context(self.expected_restart, cost, calls, bool(self.plan), self.full)

    def _next_look(self, start: int) -> int:
        """Return the next call after which something is planned, or the agent pauses."""
        return self.looks[bisect_left(self.looks, start)]

    def _until_due(self, start: int, stop: int, is_cold: bool) -> _Due | None:
        """Run calls until one is followed by a rotation, and return it. Return None if there is none before `stop`.

        This loop is most of replay's time, so it keeps its figures in local names.
        """
        contexts, reads = self.conversation.contexts, self.conversation.reads
        read_rates, input_rates = self.thread.read_rates, self.thread.input_rates
        full = self.full
        last = stop - 1
        restart = self.expected_restart
        near = self.simulation.near
        near_index = self.near_index = near.first_index(self.conversation, start)
        near_cached, near_context = near.cache_read, near.context
        near_carried = near.carried(restart + self.least_cost)
        self.spent_index = self.simulation.spent.first_index(self.conversation, start)
        look = self._next_look(start)
        paying_from = self._paying_from(stop - start)
        dropped = self.dropped
        full_read = NEVER if is_cold else self._full_read()
        cached = carried = unread = 0
        unpaid = unweighed = 0.0
        due = None
        for index in range(start, stop):
            read = reads[index]
            if read >= full_read:
                read -= dropped
                unread += dropped
                unpaid += read_rates[index] * dropped
                unweighed += input_rates[index] * dropped
            else:
                read = self._reprice(index, is_cold and index == start)
                dropped = self.dropped
                full_read = self._full_read()
            context = contexts[index] - dropped
            cached += read
            if read > restart:
                carried += read - restart
            # The provider goes by the size of the prompt that it will send next.
            is_full = index < last and contexts[index + 1] - dropped >= full
            is_far = context < paying_from or (
                index < near_index and cached < near_cached and context < near_context and carried < near_carried
            )
            if is_far and index < look and not is_full:
                continue
            if context >= paying_from and self._budgets_rotate(start, index, context, cached, carried):
                due = _Due(index, context)
            elif index == look:
                due = self._at_look(start, index, context, is_last=index == last)
                look = self._next_look(index + 1)
            if is_full and not due:
                due = _Due(index, context, _Cut.COMPACTION)
            if due:
                break
        self.cache_read -= unread
        self.reading -= unpaid
        self.cached -= unweighed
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
            first_index = self.near_index
        else:
            least = self.simulation.spent
            first_index = self.spent_index
        rotation_cost = context + self.least_cost
        may_pay_back = 0 < least.payback * rotation_cost <= carried
        if index < first_index and cached < least.cache_read and context < least.context and not may_pay_back:
            return False
        if self.least_cost and self._cannot_pay(context, index + 1 - start):
            return False
        usage = self._usage(start, index, context, cached, carried)
        status = assess(usage, self.config, self.thread.prices, self.plan)
        return automatic_cause(usage, status, ends_task) is not None

    def _cannot_pay(self, context: int, calls_so_far: int) -> bool:
        """Return whether the most that a rotation could save is too little, counted in tokens read from the cache."""
        saving = context - self.expected_restart
        calls = calls_allowed_to_pay(self.config.budget, calls_so_far)
        if not self.plan:
            return context + self.least_cost > saving * calls
        calls = min(calls, (self.full - context) // LEAST_GROWTH)
        return (context + self.least_cost_at_lowest) * (1 - SMALL_LOSS) > saving * calls

    def _at_look(self, start: int, index: int, context: int, is_last: bool) -> _Due | None:
        """Return the idle compaction or the planned rotation after this call, unless it is one that would not pay."""
        is_really_compacted = is_last and index + 1 < len(self.thread)
        if index in self.pauses and context >= self.full_when_idle and not is_really_compacted:
            return _Due(index, context, _Cut.IDLE_COMPACTION)
        if index not in self.planned:
            return None
        if self.policy.kind is not PolicyKind.BUDGETS:
            is_cold_return = self.policy.cold_returns and index in self.conversation.cold_returns
            return _Due(index, context, _Cut.EXTRACTED_HANDOFF if is_cold_return else _Cut.WRITTEN_HANDOFF)
        usage = self._usage(start, index, context, cached=0, carried=0)
        if assess(usage, self.config, self.thread.prices, self.plan).pays_on_cold_return:
            return _Due(index, context, _Cut.EXTRACTED_HANDOFF)
        return None

    def _usage(self, start: int, index: int, context: int, cached: int, carried: int) -> ContextUsage:
        """Return what a live agent's usage would be after this call, had it restarted at call `start`."""
        conversation = self.conversation
        calls = self.thread.calls
        end = index + 1
        recent = conversation.contexts[max(start, end - RECENT_CALLS) : end]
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
            recent_contexts=tuple(recent),  # Only their growth counts, which the dropped tokens do not change.
            compacts_at=self.full if self.full < NEVER else None,
            is_local=calls.is_local[index],
        )

    def _cut(self, due: _Due, goes_on: bool) -> None:
        """Replace the history, and charge the call that writes the handoff or the summary."""
        conversation = self.conversation
        contexts = conversation.contexts
        index = due.call
        is_compaction = due.cut in (_Cut.COMPACTION, _Cut.IDLE_COMPACTION)
        # A compaction policy counts its compactions, and any other policy counts only its rotations.
        if is_compaction == (self.policy.kind is PolicyKind.COMPACTION):
            self.rotations += 1
        if is_compaction:
            self.restart = self._after_compaction
        else:
            self.restart = with_dialogue(self.bare_restart, contexts[index])
            is_first_estimate = self.expected_restart == conversation.restart.expected
            if is_first_estimate and self.expected_restart != conversation.restart.size:
                self._expect_restart(conversation.restart.size)
            self.expected_restart = conversation.restart.size + self.restart - self.bare_restart
        self.dropped = 0
        new_tokens = 0
        if goes_on:
            self.dropped = contexts[index + 1] - self.restart
            new_tokens = max(0, contexts[index + 1] - contexts[index])
        if due.cut is not _Cut.EXTRACTED_HANDOFF:
            self._charge_writing(due, new_tokens, self.summary_tokens if is_compaction else self.handoff_tokens)

    def _charge_writing(self, due: _Due, new_tokens: int, output: int) -> None:
        """Charge one more call, which reads the conversation and sees the last tool results."""
        rates = self.conversation.rates(due.call, due.context)
        read, written = due.context, new_tokens
        # A compaction of a full context waits for the next prompt, by when the cache may have gone.
        if due.cut is _Cut.COMPACTION and due.call in self.conversation.cold_returns:
            read, written = 0, due.context + new_tokens
        self.cache_read += read
        self.reading += read * rates.read
        self.other += output * rates.output + written * self.conversation.write_rate(rates, due.call)
        self.fresh += output * rates.output + written * rates.input
        self.cached += read * rates.input

    def _reprice(self, index: int, is_cold: bool) -> int:
        """Price a call anew, and return the tokens that it reads from the cache.

        This is needed after a restart, on a cache miss, and where the price depends on the size of the prompt.
        """
        thread = self.thread
        real_context = self.conversation.contexts[index]
        real_read = self.conversation.reads[index]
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
        answering = thread.calls.output[index] * rates.output - thread.answering[index]
        self.other += answering
        self.fresh += answering + (prompt - read) * rates.input - thread.sent(index) * thread.input_rates[index]
        self.cached += read * rates.input - real_read * thread.input_rates[index]
        return read
