"""Splitting cost into causes. Every dollar goes to exactly one, so that the parts add up to the whole."""

from collections import defaultdict

from pitboard.parsers.events import SIDE
from pitboard.reports.why.threads import CHARACTERS_PER_TOKEN, Thread

LABELS = {
    "history": "history carried",
    "cache_rebuilds": "cache rebuilds",
    "output": "output",
    "subagents": "subagents",
    "tool_results": "tool results",
    "fixed_start": "fixed start",
    "side_calls": "side calls",
}


class Causes:
    def __init__(self, young: int) -> None:
        self.costs = dict.fromkeys(LABELS, 0.0)
        self.young = young  # calls after this many in one stint are old
        self.old_calls = 0
        self.old_history = 0.0  # the part of history that old calls carried
        self.longest = 0, 0  # the calls and the last context of the longest stint
        self.starts: list[int] = []

    def add(self, thread: Thread, start: int) -> None:
        """`start` is what the session's first call held: system prompt, tools and project instructions."""
        rebuilt = sum(rebuild.cost or 0 for rebuild in thread.rebuilds)
        self.costs["cache_rebuilds"] += rebuilt
        if thread.name:
            self.costs["side_calls" if thread.name == SIDE else "subagents"] += sum(thread.costs) - rebuilt
        else:
            self.starts.append(start)
            self._add_main(thread, start)

    def _add_main(self, thread: Thread, start: int) -> None:
        rebuilds = {rebuild.index: rebuild for rebuild in thread.rebuilds}
        arriving: dict[int, int] = defaultdict(int)
        for use in thread.uses:
            arriving[use.call + 1] += use.size
        output = fixed = results = history = 0.0
        age = epoch = 0
        for index, call in enumerate(thread.calls):
            age, epoch = (age + 1 if call.epoch == epoch else 1), call.epoch
            if index < thread.first:
                continue
            rates, sent, read = thread.rates[index], call.input + call.cache_write, call.cache_read
            sending_rate = thread.sending[index] / sent if sent else 0
            if rebuild := rebuilds.get(index):  # its extra cost is counted already, which leaves that of a read
                sent, read = sent - rebuild.tokens, read + rebuild.tokens
            # A prompt is the start, then the history, then what is new; the cache serves it from the front.
            start_read = start if start < read else read
            start_sent = min(start - start_read, sent)
            result = min(arriving.get(index, 0) / CHARACTERS_PER_TOKEN, sent - start_sent)
            carried = (read - start_read) * rates.read + (sent - start_sent - result) * sending_rate
            output += call.output * rates.output
            fixed += start_read * rates.read + start_sent * sending_rate
            results += result * sending_rate
            history += carried
            if age > self.young:
                self.old_calls += 1
                self.old_history += carried
            if age > self.longest[0]:
                self.longest = age, call.context
        for cause, cost in (
            ("output", output),
            ("fixed_start", fixed),
            ("tool_results", results),
            ("history", history),
        ):
            self.costs[cause] += cost
