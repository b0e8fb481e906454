"""The two things compared, measured."""

from collections import Counter
from typing import NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.links import links_in
from pitboard.ledger.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.compare.tasks import AgentWork, Task
from pitboard.reports.plan_use import PlanUse, plan_use
from pitboard.reports.threads import sessions_in


class Selection(NamedTuple):
    name: str
    scope: Scope


class Side(NamedTuple):
    name: str
    scope: Scope
    sessions: int
    tasks: list[Task]  # those that ended in the period, each with all its work
    totals: Counter[str]
    rotations: Counter[str]  # by cause
    plan: list[PlanUse]

    @property
    def completed(self) -> int:
        return sum(task.completed for task in self.tasks)

    def per_task(self, count: str) -> float | None:
        """Abandoned work is charged to the tasks that were completed."""
        return self.totals[count] / self.completed if self.completed else None

    def per(self, count: str, unit: str) -> float | None:
        return self.totals[count] / self.totals[unit] if self.totals[unit] else None


def first_rotation(workspace: Workspace, scope: Scope) -> float | None:
    return min((link.at for link in links_in(workspace.ledger, scope)), default=None)


def measure(workspace: Workspace, choices: tuple[Selection, Selection]) -> tuple[Side, Side]:
    with workspace.one_view():
        agents = _agents(workspace, [choice.scope for choice in choices])
        first, second = (_side(workspace, choice, agents) for choice in choices)
    return first, second


def _agents(workspace: Workspace, scopes: list[Scope]) -> dict[str, AgentWork]:
    """By the id of each of its sessions. They are read whole, because a task can begin before a period does."""
    every_link = links_in(workspace.ledger, Scope())
    older = {link.new: link.old for link in every_link if not link.in_place}
    newer = {old: new for new, old in older.items()}
    wanted = {
        row.id
        for row in queries.sessions(workspace.ledger)
        for scope in scopes
        if scope.provider in (None, row.provider)
        and (row.last_at or 0) >= (scope.since or 0)
        and (scope.until is None or (row.started or 0) < scope.until)
        and (scope.sessions is None or row.id in scope.sessions)
    }
    reached = wanted
    while reached := {links[id] for id in reached for links in (older, newer) if id in links} - wanted:
        wanted = wanted | reached
    agents: dict[str, AgentWork] = {}
    for row, threads in sessions_in(workspace, Scope(sessions=tuple(wanted))):
        agents[row.id] = agents.get(older.get(row.id, "")) or AgentWork()
        agents[row.id].add(row, threads, [link.at for link in every_link if link.in_place and link.new == row.id])
    return agents


def _side(workspace: Workspace, choice: Selection, agents: dict[str, AgentWork]) -> Side:
    scope = choice.scope
    active = queries.sessions_with_calls(workspace.ledger, scope)
    since, until = scope.since or 0, float("inf") if scope.until is None else scope.until
    own = dict.fromkeys(agents[session] for session in active if session in agents)
    tasks = [task for agent in own for task in agent.tasks if task.counts["calls"] and since <= task.ended < until]
    totals: Counter[str] = Counter()
    for task in tasks:
        totals.update(task.counts)
    rotations = Counter(link.cause for link in links_in(workspace.ledger, scope))
    return Side(choice.name, scope, len(active), tasks, totals, rotations, plan_use(workspace, scope))
