"""An agent's conversation by task: each prompt with the calls, time and money that went into it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from pitboard.conversation.outline import Entry
from pitboard.parsers.events import HANDOFF_THREAD, Call
from pitboard.parsers.questions import closing_question
from pitboard.session.detail import Child
from pitboard.support import text
from pitboard.support.masking import mask
from pitboard.usage.cache import Rebuild
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

_AT = attrgetter("at")


class TaskStart(NamedTuple):
    at: float
    prompt: Entry | None  # None until the log has been read, and once it has gone
    follows: Entry | None = None  # the reply before it, or a prompt that got none


class LaunchedSubagent(NamedTuple):
    child: Child
    at: float  # of its first call
    launched_by: str  # a tool call's id, if known
    below: tuple["LaunchedSubagent", ...]

    @property
    def spend(self) -> Spend:
        """Return its spend with the subagents that it launched."""
        return Spend.sum([self.child.spend, *(run.spend for run in self.below)])


class MainWork(NamedTuple):
    """What the main thread did in a task."""

    spend: Spend
    growth: int  # of the context, whatever compactions took away
    rebuilds: list[Rebuild]
    last: Call | None


class SessionTask(NamedTuple):
    number: int  # 0 for what came before the first prompt
    at: float
    seconds: float
    prompt: Entry | None
    follows: Entry | None
    main: MainWork
    spend: Spend  # with subagents and side calls
    entries: Sequence[Entry]
    subagents: list[LaunchedSubagent]
    handoffs_usd: float = 0  # of the calls that wrote them in a fork

    @property
    def refers_to(self) -> str:
        """Return the question or the unanswered prompt before it, without which a terse prompt says little."""
        if not self.follows or self.follows.is_prompt:
            return self.follows.words() if self.follows else ""
        question = text.one_line(mask(closing_question(self.follows.closing)).replace("**", ""), 500)
        return re.sub(r"^[^?]*[.!] (?=[A-Z].*\?)", "", question)  # without the sentences that lead up to it

    @property
    def rebuild_cause(self) -> str:
        rebuilds = self.main.rebuilds
        return text.one_line(max(rebuilds, key=lambda rebuild: rebuild.cost or 0).words) if rebuilds else ""

    def causes(self) -> list[tuple[str, float]]:
        """Return where its money went, the most first. The causes add up to its cost."""
        main, cost = self.main.spend, self.main.spend.cost
        rebuilds, new = self.main.rebuilds, cost.input + cost.cache_write
        extra = min(new, sum(rebuild.cost or 0 for rebuild in rebuilds))
        subagents = sum(run.spend.cost.total for run in self.subagents)
        each = text.tokens(main.cache_read / (main.model_calls or 1))
        if main.model_calls > 1:
            each += " each"
        found = {
            f"{text.count(main.model_calls, 'call')} re-read ~{each}": cost.cache_read,
            text.count(len(rebuilds), "cache rebuild"): extra,
            "new context": new - extra,
            "output": cost.output,
            text.count(len(self.subagents), "subagent"): subagents,
            "writing handoffs": self.handoffs_usd,
        }
        found["side calls and fees"] = self.spend.cost.total - sum(found.values())
        return sorted(((words, usd) for words, usd in found.items() if usd > 1e-9), key=lambda cause: -cause[1])


def _first_entries(starts: list[TaskStart], entries: list[Entry]) -> list[int]:
    """Return the index of each task's first entry."""
    indexes, last_prompt = [], 0
    for start in starts:
        if start.prompt:
            last_prompt = entries.index(start.prompt, last_prompt)
            indexes.append(last_prompt)
        else:
            indexes.append(bisect_left(entries, start.at, key=_AT))
    return indexes


class TaskBuilder:
    """Keeps the sums of the tasks whose calls have not changed."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._known: dict[tuple[int, int], MainWork] = {}

    def tasks(
        self,
        starts: list[TaskStart],
        calls: list[Call],
        rebuilds: dict[str, Rebuild],
        entries: list[Entry],
        subagents: list[LaunchedSubagent],
        side_calls: list[Call],
    ) -> list[SessionTask]:
        """Divide a session into tasks. `rebuilds` are by the id of the call that paid."""
        times = [start.at for start in starts]
        runs, beside = defaultdict(list), defaultdict(list)
        for run in sorted(subagents, key=_AT):
            runs[bisect_right(times, run.at)].append(run)
        writing: dict[int, float] = defaultdict(float)
        for call in side_calls:
            beside[number := bisect_right(times, call.at)].append(spend := Spend.of(call, self.prices))
            if call.thread == HANDOFF_THREAD:
                writing[number] += spend.cost.total
        call_cuts = [0, *(bisect_left(calls, at, key=_AT) for at in times), len(calls)]
        entry_cuts = _first_entries(starts, entries)
        known, self._known, tasks = self._known, {}, list[SessionTask]()
        spans = zip(pairwise(call_cuts), pairwise([0, *entry_cuts, len(entries)]), strict=True)
        for number, ((first, end), (top, bottom)) in enumerate(spans):
            main = known.get((first, end))
            if not main or (main.last and main.last is not calls[end - 1]):
                main = self._main_work(calls, first, end, rebuilds)
            self._known[first, end] = main
            others = [*(run.spend for run in runs[number]), *beside[number]]
            spend = Spend.sum([main.spend, *others]) if others else main.spend
            before_any_prompt = TaskStart(calls[0].at if calls else 0, None)
            at, prompt, follows = starts[number - 1] if number else before_any_prompt
            if number == 1 and not tasks:
                top = 0  # what was injected before the first prompt is no task of its own
            if number or first < end or runs[0] or (not starts and (entries or beside[0])):
                seconds = max(0, main.last.at - at) if main.last else 0
                own = entries[top:bottom]
                tasks.append(
                    SessionTask(number, at, seconds, prompt, follows, main, spend, own, runs[number], writing[number])
                )
            else:
                beside[1] += beside[0]
        return tasks

    def _main_work(self, calls: list[Call], first: int, end: int, rebuilds: dict[str, Rebuild]) -> MainWork:
        own = calls[first:end]
        measured = (call for call in calls[max(0, first - 1) : end] if call.context)
        growth = sum(
            b.context - a.context for a, b in pairwise(measured) if (a.session, a.epoch) == (b.session, b.epoch)
        )
        spend = Spend.sum(Spend.of(call, self.prices) for call in own)
        return MainWork(spend, growth, [rebuilds[c.id] for c in own if c.id in rebuilds], own[-1] if own else None)
