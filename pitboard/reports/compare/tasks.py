"""Tasks, and the signs of harm in each. A task is a user's prompt and the work up to the next, across rotations."""

from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import pairwise

from pitboard.ledger.read.queries import SessionRow
from pitboard.parsers.events import TimelineEvent
from pitboard.parsers.tools import undoing
from pitboard.reports.threads import Thread
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.prices import Prices


class Task:
    def __init__(self, agent: "AgentWork", began: float) -> None:
        self.agent = agent
        self.began = self.ended = began
        self.completed = False
        self.counts: Counter[str] = Counter()


class AgentWork:
    """A chain of sessions, fed in order. It remembers what it has read and edited through its rotations."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._read_in: dict[str, tuple[str, int]] = {}  # each file, and the conversation that read it last
        self._edits: set[tuple[str, int]] = set()

    def add(self, session: SessionRow, threads: list[Thread], rotated_at: list[float], as_paid: Prices) -> None:
        """Add the agent's next session.

        `rotated_at` has the times of its rotations in place, in order. `as_paid` gives its calls' weight or cost.
        """
        main = next((thread for thread in threads if not thread.name), None)
        timeline = main.timeline if main else []
        prompts = main.prompts if main else []
        # Such a session has the rest of a task that began in a session which the ledger cannot link to this one.
        is_remnant = not self.tasks and _begins_with_a_handoff(timeline)
        # Work before the first prompt carries on the last session's task, or else one whose prompt is not in the log.
        tasks = [self.tasks.pop() if self.tasks else Task(self, session.started or 0)]
        tasks += [Task(self, prompt.at) for prompt in prompts]
        starts = [prompt.at for prompt in prompts]
        for thread in threads:
            _add_calls(tasks, starts, thread, as_paid)
            self._add_tools(tasks, starts, thread, session.id, rotated_at)
        for event in timeline:
            if event.kind == "interrupt":
                # The next prompt can bear the same time, so the earlier task is taken.
                tasks[bisect_left(starts, event.at)].counts["interruptions"] += 1
        # A correction counts against the task before it.
        for task, next_prompt in zip(tasks, prompts, strict=False):
            if next_prompt.detail == "correction":
                task.counts["corrections"] += 1
        for task in tasks:
            is_over = task is not tasks[-1] or session.activity == "idle" or _ends_with_a_reply(main, task)
            task.completed = is_over and not task.counts["interruptions"]
        if is_remnant:
            tasks[0].completed = False
        self.tasks += [task for task in tasks if task.counts["calls"] or task is tasks[-1]]

    def _add_tools(
        self, tasks: list[Task], starts: list[float], thread: Thread, session: str, rotated_at: list[float]
    ) -> None:
        """Count the thread's test runs, reverted edits and repeated reads in the tasks that made them."""
        tools = thread.tools
        for index, kind in enumerate(tools.kind):
            if kind not in ("check", "revert", "edit", "read"):
                continue
            counts = tasks[bisect_right(starts, tools.at[index])].counts
            path = tools.target[index]
            if kind == "check":
                counts["test_runs"] += 1
                counts["failed_tests"] += tools.failed[index]
            elif tools.failed[index]:
                continue
            elif kind == "revert":
                counts["reverted_edits"] += 1
            elif kind == "edit":
                self._add_edit(counts, path, tools.digest[index])
            elif path and not thread.name:  # A subagent has to read for itself, with or without a rotation.
                conversation = session, bisect_left(rotated_at, tools.at[index])
                self._add_read(counts, path, tools.size[index], conversation)

    def _add_edit(self, counts: Counter[str], path: str, digest: int) -> None:
        undone = path, undoing(digest)
        if undone in self._edits:
            self._edits.remove(undone)
            counts["reverted_edits"] += 1
        else:
            self._edits.add((path, digest))

    def _add_read(self, counts: Counter[str], path: str, characters: int, conversation: tuple[str, int]) -> None:
        if path in self._read_in:
            counts["rereads"] += 1
            if self._read_in[path] != conversation:
                counts["handoff_rereads"] += 1
                counts["handoff_reread_tokens"] += round(characters / CHARACTERS_PER_TOKEN)
        self._read_in[path] = conversation


def _begins_with_a_handoff(timeline: list[TimelineEvent]) -> bool:
    """Return whether the first prompt is Pitboard's."""
    senders = (event.detail for event in timeline if event.kind == "prompt")
    return next(senders, "") == "pitboard"


def _ends_with_a_reply(main: Thread | None, task: Task) -> bool:
    """Return whether the task's last call used no tool. That marks its end where no reason for stopping is logged."""
    return main is not None and main.calls.at[-1] >= task.began and len(main) - 1 not in main.callers


def _add_calls(tasks: list[Task], starts: list[float], thread: Thread, as_paid: Prices) -> None:
    if thread.is_side:
        return
    paid = thread if as_paid is thread.prices else thread.with_calls(thread.calls, as_paid)
    calls = thread.calls
    edges = [0, *(bisect_left(calls.at, start) for start in starts), len(thread)]
    for task, (first, last) in zip(tasks, pairwise(edges), strict=True):
        if first < last:
            task.ended = max(task.ended, calls.at[last - 1])
            task.counts["calls"] += last - first
            task.counts["cache_read"] += sum(calls.cache_read[first:last])
            task.counts["output"] += sum(calls.output[first:last])
            task.counts["microdollars"] += round(sum(thread.costs[first:last]) * 1e6)
            task.counts["use"] += round(sum(paid.costs[first:last]) * 1e6)
