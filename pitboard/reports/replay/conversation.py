"""What replay needs to know about a conversation, worked out once for all policies."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from statistics import median_low
from typing import NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.read.rotations import links_in, sizes_around
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability, AutoCompaction
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.threads import Thread
from pitboard.usage.payback import LARGEST_FRESH_START, restart_size
from pitboard.usage.prices import Prices, Rates
from pitboard.usage.weights import PlanWeights

# A first call of more than this many times the project's usual start is taken for a resume.
_RESUMED_FROM = 2


@lru_cache(maxsize=8)
def _weighed(prices: Prices, read_weight: float) -> Prices:
    """Return the same weighed prices for every conversation, so that each rate is worked out once."""
    return prices.weighed(read_weight)


class Restart(NamedTuple):
    size: int
    expected: int  # what the budgets take it to be, until a first rotation has measured it
    fixed_start: int


class Restarts:
    """The size of a fresh conversation for each session.

    A session's own first call shows its fixed start only if it began fresh. Otherwise its project's sessions do.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.assume = workspace.config.rotation
        links = links_in(workspace.ledger, Scope())
        self._rotated = {link.new for link in links if not link.in_place}
        sizes = (sizes_around(workspace.ledger, link) for link in links if link.in_place)
        self._after_in_place = {each.link.new: each.after for each in sizes if each.after}  # The latest one wins.
        starts: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for row in queries.sessions(workspace.ledger):
            if row.start_context and row.start_context <= LARGEST_FRESH_START and row.id not in self._rotated:
                starts[row.provider, row.project].append(row.start_context)
                starts[row.provider, None].append(row.start_context)
        self._usual = {key: median_low(each) for key, each in starts.items()}

    def of(self, session: SessionRow) -> Restart:
        own = session.start_context
        if own and session.id in self._rotated:  # Its first call measured the restart, handoff included.
            size = own + self.assume.reread_tokens
            return Restart(size, expected=size, fixed_start=max(0, own - self.assume.handoff_tokens))
        start = self._usual.get((session.provider, session.project)) or self._usual.get((session.provider, None))
        if own and start and own <= min(LARGEST_FRESH_START, start * _RESUMED_FROM):
            start = own
        size = restart_size(start, self.assume)
        fixed_start = size - self.assume.handoff_tokens - self.assume.reread_tokens
        if measured := self._after_in_place.get(session.id):
            size = measured + self.assume.reread_tokens
        return Restart(size, restart_size(own, self.assume), fixed_start)


class Conversation:
    """A session's main thread, within the period.

    `plan` is its account's, or the assumption if it is not known to have one.
    """

    def __init__(self, thread: Thread, restart: Restart, plan: PlanWeights, has_plan: bool) -> None:
        calls = thread.calls
        self.thread = thread
        self.plan = plan
        self.has_plan = has_plan
        self.restart = restart
        in_period = [stretch for stretch in thread.stretches if stretch.stop > thread.first]
        self.stretches = [range(max(stretch.start, thread.first), stretch.stop) for stretch in in_period]
        self.length = len(thread) - thread.first
        # Every policy goes through these two. As arrays they lie together in memory, and a fork need not copy them.
        self.contexts = array("q", calls.context)
        self.reads = array("q", calls.cache_read)
        self.largest = max(calls.context)
        self.largest_in = {stretch: max(calls.context[stretch.start : stretch.stop]) for stretch in self.stretches}
        self.least_costs: dict[tuple[int, int, float | None], int] = {}  # Every policy asks for the same ones.
        listed = {thread.prices.of(model, at) for model in set(calls.model) for at in (calls.at[0], calls.at[-1])}
        self.prices = [price for price in listed if price]
        # In a tiered conversation, the rates depend on the size of the prompt.
        self.tiered = any(price.long and self.largest > price.long.above for price in self.prices)
        # This holds True if it made long writes to the cache, and False if it made short ones.
        self.lifetimes = {bool(hour) for hour, write in zip(calls.write_1h, calls.cache_write, strict=True) if write}
        self.ends_task = [False] * (len(thread) - 1) + [True]
        for prompt in thread.prompts:
            if after := bisect_right(calls.at, prompt.at):
                self.ends_task[after - 1] = True

    @cached_property
    def outputs(self) -> list[int]:
        """Return the output before each call, and then the total."""
        return [0, *accumulate(self.thread.calls.output)]

    @cached_property
    def tool_calls(self) -> list[int]:
        """Return the number of tool calls before each call, and then the total."""
        made = [0] * len(self.thread)
        for caller in self.thread.callers:
            made[caller] += 1
        return [0, *accumulate(made)]

    def _before_expiries(self) -> list[int]:
        """Return the calls after which the cache expired before the user's next prompt."""
        thread = self.thread
        ends = compress(range(len(thread) - 1), self.ends_task)
        return [index for index in ends if thread.calls.at[index + 1] > thread.goes_cold_at(index)]

    @cached_property
    def cold_returns(self) -> set[int]:
        """Return the calls after which the cache expired before the user's next prompt, if a rotation could follow."""
        provider = PROVIDERS.get(self.thread.provider)
        if not provider or not provider.cache_lifetimes or not provider.can(Ability.ROTATE):
            return set()
        return set(self._before_expiries())

    @cached_property
    def long_pauses(self) -> set[int]:
        """Return the calls after which a long cache was left to expire. One follows the last call of all."""
        last = len(self.thread) - 1
        return {index for index in (*self._before_expiries(), last) if self.thread.long_cache(index)}

    @cached_property
    def compaction(self) -> AutoCompaction | None:
        provider = PROVIDERS.get(self.thread.provider)
        return provider.auto_compaction if provider else None

    @cached_property
    def window(self) -> int | None:
        """Return its model's usual window. One that it outgrew was not the window that it had."""
        usual = max((price.window or 0 for price in self.prices), default=0)
        return usual if self.largest <= usual else None

    @cached_property
    def is_small(self) -> bool:
        """Return whether it stays within the size of a restart, and below any at which its provider compacts."""
        if self.largest > min(self.restart.size, self.restart.expected):
            return False
        compaction = self.compaction
        if not compaction:
            return True
        window = min(compaction.default_window, self.window or compaction.default_window)
        return self.largest < min(window - compaction.reserve, compaction.idle_from)

    def weighed(self) -> "Conversation":
        """Return the conversation with weights in the place of its costs."""
        prices = _weighed(self.thread.prices, self.plan.read.value)
        return Conversation(self.thread.with_calls(self.thread.calls, prices), self.restart, self.plan, self.has_plan)

    def with_half_the_start(self) -> "Conversation":
        """Return the conversation as it would have been with half of its fixed start.

        That is the front of each prompt, so what goes was read from the cache as far as the start was.
        """
        calls = self.thread.calls
        start = self.restart.fixed_start
        cut = start // 2
        reads = list(calls.cache_read)
        writes = list(calls.cache_write)
        long_writes = list(calls.write_1h)
        inputs = list(calls.input)
        contexts = [context - cut for context in calls.context]
        for index, cached in enumerate(calls.cache_read):
            if cached >= start:
                reads[index] -= cut
                continue
            gone = min(start, calls.context[index]) // 2
            unread = min(gone, cached // 2)
            unwritten = min(gone - unread, writes[index])
            reads[index] -= unread
            writes[index] -= unwritten
            long_writes[index] = min(long_writes[index], writes[index])
            inputs[index] = max(0, inputs[index] - (gone - unread - unwritten))
            contexts[index] = calls.context[index] - gone
        smaller = calls._replace(
            cache_read=reads, cache_write=writes, write_1h=long_writes, input=inputs, context=contexts
        )
        size = self.restart.size - cut
        restart = Restart(size, expected=max(self.restart.expected - cut, size), fixed_start=start - cut)
        return Conversation(self.thread.with_calls(smaller), restart, self.plan, self.has_plan)

    def write_rate(self, rates: Rates, index: int) -> float:
        return rates.write(self.thread.long_cache(index))

    def rates(self, index: int, context: int) -> Rates:
        """Return the rates that this call would have paid with a context of that size."""
        if self.tiered:
            return self.thread.prices.rates_of(self.thread.calls.call(index)._replace(context=context))
        return self.thread.rates[index]
