"""Splitting cost into causes. Every dollar goes to exactly one, so that the parts add up to the whole."""

from collections import defaultdict

from pitboard.parsers.events import HANDOFF_THREAD
from pitboard.reports.threads import Thread
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.cache import Rebuild

LABELS = {
    "history": "history carried",
    "cache_rebuilds": "cache rebuilds",
    "output": "output",
    "subagents": "subagents",
    "tool_results": "tool results",
    "fixed_start": "fixed start",
    "side_calls": "side calls",
    "handoffs": "writing handoffs",
}


class Causes:
    def __init__(self, young: int) -> None:
        self.costs = defaultdict(float, {cause: 0.0 for cause in LABELS if cause != "handoffs"})  # few have any
        self.young = young  # calls after this many in one stretch are old
        self.old_calls = 0
        self.old_history = 0.0  # what old calls paid to re-read history
        self.longest = 0, 0  # the calls and the last context of the longest stretch
        self.starts: list[int] = []

    def add(self, thread: Thread, start: int, rebuilds: list[Rebuild]) -> None:
        """`start` is what the session's first call held: system prompt, tools and project instructions."""
        parts = {"cache_rebuilds": sum(rebuild.cost or 0.0 for rebuild in rebuilds)}
        if not thread.name:
            # A rebuild's extra cost is counted above. What remains of those tokens is the cost of reading them.
            lost = {rebuild.index: rebuild.tokens for rebuild in rebuilds}
            parts["output"] = sum(thread.answering)
            parts["fixed_start"], taken = _fixed_start(thread, start, lost)
            parts["tool_results"] = _tool_results(thread, lost | taken)
            self._add_age(thread, start)
        rest = "side_calls" if thread.is_side else "subagents" if thread.name else "history"
        rest = "handoffs" if thread.name == HANDOFF_THREAD else rest
        parts[rest] = max(0, round(sum(thread.costs) - sum(parts.values()), 12))
        for cause, cost in parts.items():
            self.costs[cause] += cost

    def _add_age(self, thread: Thread, start: int) -> None:
        self.starts.append(start)
        for stretch in thread.stretches:
            if stretch.stop > thread.first:
                self.longest = max(self.longest, (len(stretch), thread.calls.context[stretch[-1]]))
                old = slice(max(stretch.start + self.young, thread.first), stretch.stop)
                reads = zip(thread.calls.cache_read[old], thread.read_rates[old], strict=True)
                self.old_history += sum([(read - start) * rate for read, rate in reads if read > start])
                self.old_calls += len(thread.read_rates[old])


def _fixed_start(thread: Thread, start: int, lost: dict[int, int]) -> tuple[float, dict[int, int]]:
    """Its cost; and for calls that did not read all of it, how many of the tokens that they sent are now explained.

    A prompt is the start, then the history, then what is new, and the cache serves it from the front.
    """
    cost, taken = start * sum(thread.read_rates), {}
    for index, read in enumerate(thread.calls.cache_read):
        if read < start:
            rebuilt = lost.get(index, 0)
            unread = max(0, start - read - rebuilt)
            sent = min(unread, thread.sent(index) - rebuilt)
            cost += sent * thread.sending_rate(index) - unread * thread.read_rates[index]
            taken[index] = rebuilt + sent
    return cost, taken


def _tool_results(thread: Thread, taken: dict[int, int]) -> float:
    """Sending each for the first time. After that it is history."""
    arriving: dict[int, int] = defaultdict(int)
    for caller, size in zip(thread.callers, thread.tools.size, strict=True):
        arriving[caller + 1] += size
    arriving.pop(len(thread), None)
    cost, input, written, sending = 0.0, thread.calls.input, thread.calls.cache_write, thread.sending
    for index, characters in arriving.items():
        if sent := input[index] + written[index]:
            tokens, room = characters / CHARACTERS_PER_TOKEN, sent - taken.get(index, 0)
            cost += (tokens if tokens < room else room) * sending[index] / sent
    return cost
