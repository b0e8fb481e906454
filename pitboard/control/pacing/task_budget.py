"""Whether a task has reached its budget, and the words for that. These are pure functions."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pitboard.control.tasks import Spent, Task
from pitboard.support import text
from pitboard.support.config import Budget
from pitboard.usage.weights import PlanWeights

WINDOW_MINUTES = 300
MAIN_THREAD = "the main thread"
_UNNAMED = "a subagent"
_LONGEST_REST = 30  # seconds
_REST_PART = 0.25  # of the task's age, so that a young task is watched closely
_RESTS_BELOW = 0.5  # of the budget


class Allowance(NamedTuple):
    """A task's budget, in what pays for it: percent of a plan's 5-hour window, or dollars."""

    budget: Budget
    plan: PlanWeights | None

    @property
    def limit(self) -> float:
        return self.budget.task_percent if self.plan else self.budget.task_usd

    @property
    def holds(self) -> bool:
        return self.budget.task_action == "hold"

    @property
    def lacks_scale(self) -> bool:
        return self.plan is not None and not self.plan.scale(WINDOW_MINUTES)

    def amount(self, spent: Spent) -> float:
        """Return what the calls count for. On a plan that is 0 until its scale is known."""
        if not self.plan:
            return spent.usd
        return self.plan.of(spent) * (self.plan.scale(WINDOW_MINUTES) or 0)

    def part_used(self, task: Task) -> float:
        """Return the part of its present budget that the task has used, or 0 if it has no budget."""
        if not self.limit:
            return 0
        return self.amount(task.total.minus(task.allowed_from)) / self.limit

    def reached_at(self, task: Task) -> float:
        """Return the task's whole use at which its present budget is spent, or 0 if it has no budget."""
        if not self.limit:
            return 0
        return self.limit + self.amount(task.allowed_from)

    def words(self, amount: float) -> str:
        if not self.plan:
            return text.dollars(amount)
        return f"{text.percent(amount, estimated=True)} of the {text.window(WINDOW_MINUTES)} window"


def judged(task: Task, allowance: Allowance, now: float) -> Task:
    """Return the task with its verdict. A budget that is raised or turned off takes an earlier verdict back."""
    if allowance.part_used(task) < 1:
        if task.spent_limit and task.spent_limit == allowance.limit:
            return task  # A new fit has lowered the plan's scale, which must not end a hold or repeat an alert.
        return task.within_budget()._replace(rests_until=_rests_until(task, allowance, now))
    words = f"task has used {allowance.words(allowance.amount(task.total))}"
    return task._replace(spent_at=task.spent_at or now, spent_limit=allowance.limit, words=words, rests_until=0)


def progress(task: Task, allowance: Allowance) -> str:
    """Return a sentence on a task that is near its budget, or over it."""
    used = allowance.words(allowance.amount(task.total))
    if task.spent_at or allowance.part_used(task) >= 1:
        return f"This task has used {used}, which is over its budget."
    outcome = "is held" if allowance.holds else "alerts you"
    limit = allowance.reached_at(task)
    figure = text.percent(limit) if allowance.plan else text.dollars(limit)
    return f"This task has used {used}. It {outcome} at {figure}."


def _rests_until(task: Task, allowance: Allowance, now: float) -> float:
    """Return until when the task may go uncounted. Counting takes a hook twice as long as all else that it does."""
    if allowance.holds or not 0 < allowance.part_used(task) < _RESTS_BELOW:
        return 0
    counted_at = max(counted.at for counted in task.sessions.values())
    return counted_at + min(_LONGEST_REST, (min(counted_at, now) - task.counts_from) * _REST_PART)


def largest_spender(task: Task, allowance: Allowance, types: Mapping[str, str]) -> str:
    """Say what has spent most of the task. Subagents of one type count together. `types` is by thread."""
    groups: dict[str, list[Spent]] = defaultdict(list)
    for thread, spent in task.threads.items():
        groups[types.get(thread, _UNNAMED) if thread else MAIN_THREAD].append(spent)
    amounts = {name: sum(map(allowance.amount, group)) for name, group in groups.items()}
    name = max(amounts, key=amounts.__getitem__)
    part = amounts[name] / sum(amounts.values())
    calls = text.count(sum(spent.calls for spent in groups[name]), "call")
    if len(groups[name]) > 1:
        kind = "" if name == _UNNAMED else f"{name} "
        name = f"{len(groups[name])} {kind}subagents"
    return f"{part:.0%} of it in {name} ({calls})"
