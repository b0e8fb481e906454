"""The usual suspects. Their costs cut across the causes, and may overlap each other."""

from bisect import bisect_left
from collections import Counter, defaultdict

from pitboard.reports.why.threads import CHARACTERS_PER_TOKEN, Thread, Use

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
        last: dict[tuple[str, int], tuple[int, Use]] = {}
        seen: set[tuple[str, int]] = set()
        looping: Counter[tuple[str, int]] = Counter()
        calls, progress = set(), 0
        for use in thread.uses:
            payload = use.name, use.digest
            earlier = last.get(payload)
            progress += earlier is None and use.kind in _PROGRESS
            last[payload] = progress, use
            if use.call < thread.first:
                continue
            self.tool_calls += 1
            seen.add(payload)
            if earlier and use.kind != "skill":
                then, before = earlier
                if then == progress or (use.failed and before.failed and use.size == before.size):
                    looping[payload] += 1
                    calls.add(use.call)
        self.distinct += len(seen)
        self.looping += looping.total()
        self.cost += sum(thread.costs[index] for index in calls)
        for (name, _), times in looping.most_common(1):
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
        self.costs[source] += thread.cost_of_holding(tokens, index)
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
        invoked = {use.call + 1: use for use in thread.uses if use.kind == "skill"}
        loaded: Counter[int] = Counter()
        for mark in thread.marks:
            index, tokens = bisect_left(thread.times, mark.at), mark.size / CHARACTERS_PER_TOKEN
            if mark.kind == "compaction":
                self.compactions += mark.at >= self.since and not thread.name
            elif mark.kind == "hook_context":
                self.hooks.add(thread, mark.detail, tokens, index, mark.at >= self.since)
            elif mark.kind == "skill_context" and index in invoked:
                loaded[index] += mark.size
            elif mark.kind == "skill_context":  # the user invoked it
                self.skills.add(thread, mark.detail, tokens, index, mark.at >= self.since)
        for use in thread.uses:
            if use.kind == "skill":
                self._add_skill_call(thread, use, use.size + loaded.pop(use.call + 1, 0), invoked[use.call + 1] is use)
            elif use.size >= LARGE_RESULT:
                tokens = use.size / CHARACTERS_PER_TOKEN
                self.large_results.add(thread, use.name, tokens, use.call + 1, use.call >= thread.first)

    def _add_skill_call(self, thread: Thread, use: Use, characters: int, pays_for_call: bool) -> None:
        self.skills.add(thread, use.target, characters / CHARACTERS_PER_TOKEN, use.call + 1, use.call >= thread.first)
        self.skills.costs[use.target] += thread.costs[use.call] * pays_for_call
