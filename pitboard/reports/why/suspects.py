"""The usual suspects. Their costs cut across the causes, and may overlap each other."""

from bisect import bisect_left
from collections import Counter, defaultdict

from pitboard.parsers.events import TimelineEvent
from pitboard.reports.threads import Thread
from pitboard.support.text import CHARACTERS_PER_TOKEN

LARGE_RESULT = 20_000  # characters
# A new tool call of one of these kinds may change what a repeated call finds.
_PROGRESS = ("edit", "shell", "revert", "agent")


class Loops:
    """Tool calls that are repeated with no progress.

    Running the tests again after a new edit is work. A repeat goes round in a loop if nothing new was tried since the
    last time, or if it fails just as it did then.
    """

    def __init__(self) -> None:
        self.tool_calls = self.distinct = self.looping = 0
        self.cost = 0.0  # of the model calls that made the looping ones
        self.worst = 0, "", ""  # the most looping repeats of one payload, its tool and its session

    def add(self, thread: Thread, session: str) -> None:
        tools, first = thread.tools, thread.first_tool
        payloads = list(zip(tools.name, tools.target, tools.digest, strict=True))
        # Going backwards leaves the first index of each payload. The loop below moves it on to each repeat.
        last_seen = dict(zip(reversed(payloads), reversed(range(len(payloads))), strict=True))
        self.tool_calls += len(payloads) - first
        self.distinct += len(set(payloads[first:])) if first else len(last_seen)
        if len(last_seen) == len(payloads):
            return
        progress = sorted([index for index in last_seen.values() if tools.kind[index] in _PROGRESS])
        repeats = sorted(set(range(len(payloads))).difference(last_seen.values()))
        looping: Counter[tuple[str, str, int]] = Counter()
        callers = set()
        for index in repeats:
            payload = payloads[index]
            before = last_seen[payload]
            last_seen[payload] = index
            tried_nothing = bisect_left(progress, index) == bisect_left(progress, before + 1)
            fails_alike = tools.failed[index] and tools.failed[before] and tools.size[index] == tools.size[before]
            if (tried_nothing or fails_alike) and index >= first and tools.kind[index] != "skill":
                looping[payload] += 1
                callers.add(thread.callers[index])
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
        """Add a text that call `index` is the first to see."""
        self.costs[source] += cost_of_holding(thread, tokens, index)
        if in_period:
            self.times += 1
            self.tokens += tokens


class Suspects:
    def __init__(self, since: float) -> None:
        self.since = since
        self.loops = Loops()
        self.skills = Added()
        self.hooks = Added()
        self.large_results = Added()
        self.compactions = 0

    def add(self, thread: Thread, session: str) -> None:
        self.loops.add(thread, session)
        self._add_skills(thread)
        self._add_large_results(thread)
        for event in thread.timeline:
            if event.kind == "hook_context":
                self._add_event(self.hooks, thread, event)
            elif event.kind == "compaction" and event.at >= self.since and not thread.name:
                self.compactions += 1

    def _add_event(self, added: Added, thread: Thread, event: TimelineEvent) -> None:
        reader = bisect_left(thread.calls.at, event.at)
        added.add(thread, event.detail, event.size / CHARACTERS_PER_TOKEN, reader, event.at >= self.since)

    def _add_skills(self, thread: Thread) -> None:
        tools = thread.tools
        skill_tools = []
        if "skill" in tools.kind:
            skill_tools = [index for index, kind in enumerate(tools.kind) if kind == "skill"]
        # A skill's text is first read by the call after the one that asked for it.
        last_tool_by_reader = {thread.callers[index] + 1: index for index in skill_tools}
        loaded: Counter[int] = Counter()
        for event in thread.timeline:
            if event.kind != "skill_context":
                continue
            reader = bisect_left(thread.calls.at, event.at)
            if reader in last_tool_by_reader:
                loaded[reader] += event.size
            else:  # The user invoked it.
                self._add_event(self.skills, thread, event)
        for index in skill_tools:
            skill = tools.target[index]
            reader = thread.callers[index] + 1
            tokens = (tools.size[index] + loaded.pop(reader, 0)) / CHARACTERS_PER_TOKEN
            self.skills.add(thread, skill, tokens, reader, tools.at[index] >= self.since)
            # The model call that asked is charged once, however many skills it asked for.
            if last_tool_by_reader[reader] == index:
                self.skills.costs[skill] += thread.costs[reader - 1]

    def _add_large_results(self, thread: Thread) -> None:
        tools = thread.tools
        for index, size in enumerate(tools.size):
            if size >= LARGE_RESULT and tools.kind[index] != "skill":
                tokens = size / CHARACTERS_PER_TOKEN
                reader = thread.callers[index] + 1
                self.large_results.add(thread, tools.name[index], tokens, reader, tools.at[index] >= self.since)


def cost_of_holding(thread: Thread, tokens: float, index: int) -> float:
    """Return the cost of text that call `index` sends, and that each later call reads until a compaction."""
    stretch = next((stretch for stretch in thread.stretches if index in stretch), None)
    if stretch is None:
        return 0
    rereading = sum(thread.read_rates[index + 1 : stretch.stop])
    return min(tokens, thread.sent(index)) * (thread.sending_rate(index) + rereading)
