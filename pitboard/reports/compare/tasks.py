"""Tasks, and the signs of harm in each. A task is a user's prompt and the work up to the next, across rotations."""

from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import pairwise

from pitboard.ledger.read.queries import SessionRow
from pitboard.parsers.tools import undoing
from pitboard.reports.threads import Thread
from pitboard.support.text import CHARACTERS_PER_TOKEN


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

    def add(self, session: SessionRow, threads: list[Thread], rotated_at: list[float]) -> None:
        """`rotated_at` has the times of its rotations in place, in order."""
        main = next((thread for thread in threads if not thread.name), None)
        timeline, prompts = (main.timeline, main.prompts) if main else ([], [])
        # The rest of a task whose beginning is counted in a session that the ledger cannot link to this one.
        is_remnant = not self.tasks and next((m.detail for m in timeline if m.kind == "prompt"), "") == "pitboard"
        # Work before the first prompt carries on the last session's task, or else one whose prompt is not in the log.
        tasks = [
            self.tasks.pop() if self.tasks else Task(self, session.started or 0),
            *(Task(self, event.at) for event in prompts),
        ]
        starts = [event.at for event in prompts]
        for thread in threads:
            _add_calls(tasks, starts, thread)
            self._add_tools(tasks, starts, thread, session.id, rotated_at)
        for event in timeline:
            if event.kind == "interrupt":  # the next prompt can bear the same time
                tasks[bisect_left(starts, event.at)].counts["interruptions"] += 1
        for task, prompt in zip(tasks, prompts, strict=False):
            task.counts["corrections"] += prompt.detail == "correction"
        for task in tasks:
            over = task is not tasks[-1] or session.activity == "idle" or _ends_with_a_reply(main, task)
            task.completed = over and not task.counts["interruptions"] and not (is_remnant and task is tasks[0])
        self.tasks += [task for task in tasks if task.counts["calls"] or task is tasks[-1]]

    def _add_tools(
        self, tasks: list[Task], starts: list[float], thread: Thread, session: str, rotated_at: list[float]
    ) -> None:
        tools = thread.tools
        for n, kind in enumerate(tools.kind):
            if kind not in ("check", "revert", "edit", "read"):
                continue
            counts, path = tasks[bisect_right(starts, tools.at[n])].counts, tools.target[n]
            if kind == "check":
                counts["test_runs"] += 1
                counts["failed_tests"] += tools.failed[n]
            elif tools.failed[n]:
                continue
            elif kind == "revert":
                counts["reverted_edits"] += 1
            elif kind == "edit":
                if (undone := (path, undoing(tools.digest[n]))) in self._edits:
                    self._edits.remove(undone)
                    counts["reverted_edits"] += 1
                else:
                    self._edits.add((path, tools.digest[n]))
            elif path and not thread.name:  # a subagent has to read for itself, rotation or not
                conversation = session, bisect_left(rotated_at, tools.at[n])
                if (earlier := self._read_in.get(path)) is not None:
                    counts["rereads"] += 1
                    if earlier != conversation:
                        counts["handoff_rereads"] += 1
                        counts["handoff_reread_tokens"] += round(tools.size[n] / CHARACTERS_PER_TOKEN)
                self._read_in[path] = conversation


def _ends_with_a_reply(main: Thread | None, task: Task) -> bool:
    """Some versions log no reason for stopping, and then a last call that used no tool is the sign."""
    return main is not None and main.calls.at[-1] >= task.began and len(main) - 1 not in main.callers


def _add_calls(tasks: list[Task], starts: list[float], thread: Thread) -> None:
    if thread.is_side:
        return
    calls = thread.calls
    edges = [0, *(bisect_left(calls.at, start) for start in starts), len(thread)]
    for task, (first, last) in zip(tasks, pairwise(edges), strict=True):
        if first < last:
            task.ended = max(task.ended, calls.at[last - 1])
            task.counts["calls"] += last - first
            task.counts["cache_read"] += sum(calls.cache_read[first:last])
            task.counts["output"] += sum(calls.output[first:last])
            task.counts["microdollars"] += round(sum(thread.costs[first:last]) * 1e6)
