"""What replay needs to know about a conversation, worked out once for all policies."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from functools import cached_property
from itertools import accumulate, compress
from statistics import median_low
from typing import NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.read.rotations import links_in, sizes_around
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.threads import Thread
from pitboard.usage.payback import LARGEST_FRESH_START, restart_size
from pitboard.usage.prices import Rates

_RESUMED_FROM = 2  # times the project's usual start


class Restart(NamedTuple):
    size: int
    expected: int  # what the budgets take it to be, until a first rotation has measured it
    fixed_start: int


class Restarts:
    """A session's own first call shows its fixed start only if it began fresh. Otherwise its fellows' do."""

    def __init__(self, workspace: Workspace) -> None:
        self.assume = workspace.config.rotation
        links = links_in(workspace.ledger, Scope())
        self._rotated = {link.new for link in links if not link.in_place}
        sizes = (sizes_around(workspace.ledger, link) for link in links if link.in_place)
        self._after_in_place = {each.link.new: each.after for each in sizes if each.after}  # the latest of each
        starts: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for row in queries.sessions(workspace.ledger):
            if row.start_context and row.start_context <= LARGEST_FRESH_START and row.id not in self._rotated:
                starts[row.provider, row.project].append(row.start_context)
                starts[row.provider, None].append(row.start_context)
        self._usual = {key: median_low(each) for key, each in starts.items()}

    def of(self, session: SessionRow) -> Restart:
        own = session.start_context
        if own and session.id in self._rotated:  # measured, handoff included
            size = own + self.assume.reread_tokens
            return Restart(size, size, max(0, own - self.assume.handoff_tokens))
        usual = self._usual.get((session.provider, session.project)) or self._usual.get((session.provider, None))
        fresh = own and usual and own <= min(LARGEST_FRESH_START, usual * _RESUMED_FROM)
        size = restart_size(own if fresh else usual, self.assume)
        fixed_start = size - self.assume.handoff_tokens - self.assume.reread_tokens
        if measured := self._after_in_place.get(session.id):
            size = measured + self.assume.reread_tokens
        return Restart(size, restart_size(own, self.assume), fixed_start)


class Conversation:
    """A session's main thread, within the period."""

    def __init__(self, thread: Thread, restart: Restart) -> None:
        self.thread, self.restart, calls = thread, restart, thread.calls
        self.stretches = [range(max(s.start, thread.first), s.stop) for s in thread.stretches if s.stop > thread.first]
        self.length = len(thread) - thread.first
        listed = {thread.prices.of(model, at) for model in set(calls.model) for at in (calls.at[0], calls.at[-1])}
        self.prices = [price for price in listed if price]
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
