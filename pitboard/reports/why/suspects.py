"""The usual suspects. Their costs cut across the causes, and may overlap each other."""

from bisect import bisect_left
from collections import Counter, defaultdict

from pitboard.reports.threads import Thread
from pitboard.support.text import CHARACTERS_PER_TOKEN

LARGE_RESULT = 20_000  # characters
_PROGRESS = ("edit", "shell", "revert", "agent")  # a new one of these may change what a repeated call finds


class Loops:
    """Running the tests again after a new edit is work. A repeat goes round in a loop if nothing new was tried since
    the last time, or if it fails just as it did then."""

    def __init__(self) -> None:
        self.tool_calls = self.distinct = self.looping = 0
        self.cost = 0.0  # of the model calls that made the looping ones
        self.worst = 0, "", ""  # the most looping repeats of one payload, its tool and its session

    def add(self, thread: Thread, session: str) -> None:
        tools, first = thread.tools, thread.first_tool
        payloads = list(zip(tools.name, tools.target, tools.digest, strict=True))
        latest = dict(zip(reversed(payloads), reversed(range(len(payloads))), strict=True))  # first sightings, so far
        self.tool_calls += len(payloads) - first
        self.distinct += len(set(payloads[first:]) if first else latest)
        if len(latest) == len(payloads):
            return
        progress = sorted([n for n in latest.values() if tools.kind[n] in _PROGRESS])
        looping: Counter[tuple[str, str, int]] = Counter()
        callers = set()
        for n in sorted(set(range(len(payloads))).difference(latest.values())):
            before, latest[payloads[n]] = latest[payloads[n]], n
            idle = bisect_left(progress, n) == bisect_left(progress, before + 1)
            stuck = tools.failed[n] and tools.failed[before] and tools.size[n] == tools.size[before]
            if (idle or stuck) and n >= first and tools.kind[n] != "skill":
                looping[payloads[n]] += 1
                callers.add(thread.callers[n])
        self.looping += looping.total()
        self.cost += sum(thread.costs[index] for index in callers)
        for (name, _, _), times in looping.most_common(1):
            self.worst = max(self.worst, (times, name, session))


class Added:
    """Text from one kind of source, and the cost of sending it and carrying it afterwards."""

    def __init__(self) -> None:
        self.times = 0
        self.tokens = 0.0
        self.costs: dict[str, float] = defaultdict(float)  # by the skill, hook or tool

    @property
    def cost(self) -> float:
        return sum(self.costs.values())

    @property
    def dearest(self) -> str:
        return max(self.costs, key=self.costs.__getitem__, default="")

    def add(self, thread: Thread, source: str, tokens: float, index: int, in_period: bool) -> None:
        """Call `index` is the first to see it."""
        self.costs[source] += _cost_of_holding(thread, tokens, index)
        if in_period:
            self.times += 1
            self.tokens += tokens


class Suspects:
    def __init__(self, since: float) -> None:
        self.since = since
        self.loops, self.skills, self.hooks, self.large_results = Loops(), Added(), Added(), Added()
        self.compactions = 0

    def add(self, thread: Thread, session: str) -> None:
        self.loops.add(thread, session)
        tools = thread.tools
        skills = [n for n, kind in enumerate(tools.kind) if kind == "skill"] if "skill" in tools.kind else []
        invoked = {thread.callers[n] + 1: n for n in skills}
        loaded: Counter[int] = Counter()
        for event in thread.timeline:
            index, tokens = bisect_left(thread.calls.at, event.at), event.size / CHARACTERS_PER_TOKEN
            if event.kind == "compaction":
                self.compactions += event.at >= self.since and not thread.name
            elif event.kind == "hook_context":
                self.hooks.add(thread, event.detail, tokens, index, event.at >= self.since)
            elif event.kind == "skill_context" and index in invoked:
                loaded[index] += event.size
            elif event.kind == "skill_context":  # the user invoked it
                self.skills.add(thread, event.detail, tokens, index, event.at >= self.since)
        for n in skills:
            index, tokens = (
                thread.callers[n] + 1,
                (tools.size[n] + loaded.pop(thread.callers[n] + 1, 0)) / CHARACTERS_PER_TOKEN,
            )
            self.skills.add(thread, tools.target[n], tokens, index, tools.at[n] >= self.since)
            if invoked[index] == n:  # the model call that asked for it, once
                self.skills.costs[tools.target[n]] += thread.costs[index - 1]
        for n, size in enumerate(tools.size):
            if size >= LARGE_RESULT and tools.kind[n] != "skill":
                tokens = size / CHARACTERS_PER_TOKEN
                self.large_results.add(thread, tools.name[n], tokens, thread.callers[n] + 1, tools.at[n] >= self.since)


def _cost_of_holding(thread: Thread, tokens: float, index: int) -> float:
    """Of text that call `index` is the first to see: sent once, then read by each call until a compaction."""
    stretch = next((stretch for stretch in thread.stretches if index in stretch), None)
    if stretch is None:
        return 0
    rereading = sum(thread.read_rates[index + 1 : stretch.stop])
    return min(tokens, thread.sent(index)) * (thread.sending_rate(index) + rereading)
