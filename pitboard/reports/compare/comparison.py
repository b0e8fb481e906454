"""Two stretches of work compared: each side measured, the verdict, and the JSON."""

from collections import Counter, defaultdict
from math import exp, sqrt
from typing import Any, NamedTuple

from pitboard.ledger.happenings import Happening
from pitboard.ledger.read import queries
from pitboard.ledger.read.happenings import setting_changes
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.read.rotations import links_in
from pitboard.ledger.workspace import Workspace
from pitboard.reports.compare.tasks import AgentWork, Task
from pitboard.reports.plan import PlanUse, plan_use
from pitboard.reports.plans import Plans
from pitboard.reports.threads import moment, sessions_in
from pitboard.support.text import count

FEWEST_TASKS = 10  # completed, on each side
_FEWEST_AGENTS = 10
_Z_INTERVAL = 1.645  # 90%, two-sided
_Z_HARM = 2.0  # This is stricter than one test would need, because five are made.
_HALF = 0.5
# These tables of the config change nothing that an agent does. "" stands for a change that names no key.
_IDLE_TABLES = ("", "accounts", "alerts", "audit", "display", "hosts", "otel", "prices", "sources")
HARMS = {
    "rereads": "files read again",
    "failed_tests": "failed test runs",
    "reverted_edits": "reverted edits",
    "interruptions": "interruptions",
    "corrections": "corrections",
}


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
        """Return the count for each completed task, so that abandoned work is charged to those."""
        return self.totals[count] / self.completed if self.completed else None

    def per(self, count: str, unit: str) -> float | None:
        return self.totals[count] / self.totals[unit] if self.totals[unit] else None


def first_rotation(workspace: Workspace, scope: Scope) -> float | None:
    return min((link.at for link in links_in(workspace.ledger, scope)), default=None)


def last_change(workspace: Workspace, scope: Scope) -> Happening | None:
    """Return the period's latest change of a setting that bears on what agents use."""
    for change in setting_changes(workspace.ledger, scope.since or 0):
        if scope.covers(change.at) and change.reason.partition(".")[0] not in _IDLE_TABLES:
            return change
    return None


def measure(workspace: Workspace, choices: tuple[Selection, Selection]) -> tuple[Side, Side]:
    with workspace.one_view():
        plans = Plans(workspace)
        agents = _agents(workspace, [choice.scope for choice in choices], plans)
        first, second = (_side(workspace, choice, agents, plans) for choice in choices)
    return first, second


def _agents(workspace: Workspace, scopes: list[Scope], plans: Plans) -> dict[str, AgentWork]:
    """Return the work of each agent that the scopes touch, by the id of each of its sessions.

    Agents are read whole, because a task can begin before a period does.
    """
    links = links_in(workspace.ledger, Scope())
    older = {link.new: link.old for link in links if not link.in_place}
    touched = {row.id for row in queries.sessions(workspace.ledger) for scope in scopes if _touches(row, scope)}
    agents: dict[str, AgentWork] = {}
    for row, threads in sessions_in(workspace, Scope(sessions=tuple(_whole_chains(touched, older)))):
        agent = agents.get(older.get(row.id, ""))
        if agent is None:
            agent = AgentWork()
        rotated_at = [link.at for link in links if link.in_place and link.new == row.id]
        agent.add(row, threads, rotated_at, plans.prices(row))
        agents[row.id] = agent
    return agents


def _touches(session: SessionRow, scope: Scope) -> bool:
    return (
        scope.provider in (None, session.provider)
        and (session.last_at or 0) >= (scope.since or 0)
        and (scope.until is None or (session.started or 0) < scope.until)
        and (scope.sessions is None or session.id in scope.sessions)
    )


def _whole_chains(sessions: set[str], older: dict[str, str]) -> set[str]:
    """Return these sessions with all that rotations link them to. `older` gives the session before each."""
    newer = {old: new for new, old in older.items()}
    found = set(sessions)
    unvisited = list(sessions)
    while unvisited:
        session = unvisited.pop()
        for neighbour in (older.get(session), newer.get(session)):
            if neighbour is not None and neighbour not in found:
                found.add(neighbour)
                unvisited.append(neighbour)
    return found


def _side(workspace: Workspace, choice: Selection, agents: dict[str, AgentWork], plans: Plans) -> Side:
    scope = choice.scope
    active = queries.sessions_with_calls(workspace.ledger, scope)
    since = scope.since or 0
    until = float("inf") if scope.until is None else scope.until
    own = dict.fromkeys(agents[session] for session in active if session in agents)
    tasks = [task for agent in own for task in agent.tasks if task.counts["calls"] and since <= task.ended < until]
    totals: Counter[str] = Counter()
    for task in tasks:
        totals.update(task.counts)
    return Side(
        name=choice.name,
        scope=scope,
        sessions=len(active),
        tasks=tasks,
        totals=totals,
        rotations=Counter(link.cause for link in links_in(workspace.ledger, scope)),
        plan=plan_use(workspace, scope, plans),
    )


class Ratio(NamedTuple):
    """Of a figure per finished task, second side to first."""

    ratio: float
    interval: tuple[float, float] | None  # None where there are too few tasks to tell


class Conclusion(NamedTuple):
    result: str  # of cached input per task: halved, halved_with_harm, not_halved or too_little
    headline: str
    detail: str
    use: Ratio | None = None  # a plan's calls by their weight, and others by their cost
    cached: Ratio | None = None
    rises: tuple[str, ...] = ()  # keys of HARMS


def judge(first: Side, second: Side) -> Conclusion:
    """Return how the use per finished task changed from the first side to the second, and whether harm rose."""
    sizes = f"{first.completed:,} and {second.completed:,} finished tasks"
    use, cached = _ratio(first, second, "use"), _ratio(first, second, "cache_read")
    if min(first.completed, second.completed) < FEWEST_TASKS:
        needs = f"There are {sizes}; each side needs {count(FEWEST_TASKS, 'task')}."
        return Conclusion("too_little", "Too little to tell.", needs, use, cached)
    rises = tuple(key for key in HARMS if _rose(first, second, key))
    subject, lead = "Use", use
    if not use:  # The calls have no price.
        subject, lead = "Cached input", cached
    if not lead or not lead.interval:
        return Conclusion("too_little", "Too little to tell.", "The first side has no use to compare with.")
    low, high = lead.interval
    headline = f"{subject} per finished task {_movement(lead.ratio)}"
    if low <= 1 <= high:
        headline += ", which chance could explain"
    detail = f"That is {lead.ratio:.0%} of the first side's (90% interval {low:.0%} to {high:.0%}), over {sizes}."
    if rises:
        headline += f". Harm rose: {', '.join(HARMS[key] for key in rises)}"
    else:
        detail += " No sign of harm rose beyond chance."
    return Conclusion(_result(cached, rises), f"{headline}.", detail, use, cached, rises)


def _movement(ratio: float) -> str:
    percent = round((ratio - 1) * 100)
    if not percent:
        return "moved by under 1%"
    return f"rose by {percent:,}%" if percent > 0 else f"fell by {-percent}%"


def _result(cached: Ratio | None, rises: tuple[str, ...]) -> str:
    if not cached:
        return "too_little"
    if cached.ratio > _HALF:
        return "not_halved"
    return "halved_with_harm" if rises else "halved"


def _ratio(first: Side, second: Side, key: str) -> Ratio | None:
    before, after = first.per_task(key), second.per_task(key)
    if not before or after is None:
        return None
    ratio = after / before
    if min(first.completed, second.completed) < FEWEST_TASKS:
        return Ratio(ratio, None)
    spread = exp(_Z_INTERVAL * sqrt(_relative_variance(first, key) + _relative_variance(second, key)))
    return Ratio(ratio, (ratio / spread, ratio * spread))


def _mean_and_variance(side: Side, key: str) -> tuple[float, float]:
    """Return the mean per task, and that mean's variance.

    One agent's tasks resemble each other, so where there are enough agents they are taken as the sample too.
    """
    mean = side.totals[key] / len(side.tasks)
    by_task = [task.counts[key] - mean for task in side.tasks]
    by_agent: dict[AgentWork, float] = defaultdict(float)
    for task, deviation in zip(side.tasks, by_task, strict=True):
        by_agent[task.agent] += deviation
    samples = [by_task]
    if len(by_agent) >= _FEWEST_AGENTS:
        samples.append(list(by_agent.values()))
    squares = max(sum(each * each for each in sample) * len(sample) / (len(sample) - 1) for sample in samples)
    return mean, squares / len(side.tasks) ** 2


def _relative_variance(side: Side, key: str) -> float:
    mean, variance = _mean_and_variance(side, key)
    return variance / mean**2 if mean else 0


def _rose(first: Side, second: Side, key: str) -> bool:
    """Return whether this count per task rose by more than chance explains."""
    before, variance_before = _mean_and_variance(first, key)
    after, variance_after = _mean_and_variance(second, key)
    return after - before > _Z_HARM * sqrt(variance_before + variance_after)


class Comparison(NamedTuple):
    title: str
    sides: tuple[Side, Side]
    verdict: Conclusion
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        verdict = self.verdict
        judged = {"result": verdict.result, "text": f"{verdict.headline} {verdict.detail}"}
        cached, cached_interval = verdict.cached or (None, None)
        use, use_interval = verdict.use or (None, None)
        figures = {
            "use_per_task_ratio": use,
            "use_interval": use_interval,
            "cache_read_per_task_ratio": cached,
            "interval": cached_interval,
            "harm_rose": verdict.rises,
        }
        return {"verdict": judged | figures, "sides": [_side_json(side) for side in self.sides], "notes": self.notes}


def cost_per_task(side: Side) -> float | None:
    microdollars = side.per_task("microdollars")
    return microdollars / 1e6 if microdollars else None


def _side_json(side: Side) -> dict[str, Any]:
    return {
        "name": side.name,
        "since": side.scope.since,
        "until": side.scope.until,
        "sessions": side.sessions,
        "tasks": len(side.tasks),
        "completed_tasks": side.completed,
        "model_calls": side.totals["calls"],
        "calls_per_task": side.per_task("calls"),
        "cache_read_per_call": side.per("cache_read", "calls"),
        "cache_read_per_task": side.per_task("cache_read"),
        "output_per_task": side.per_task("output"),
        "cost_usd_per_task": cost_per_task(side),
        "rotations": dict(side.rotations.most_common()),
        "plan": [use.as_json() for use in side.plan],
        "harm": {key: side.totals[key] for key in (*HARMS, "handoff_rereads", "handoff_reread_tokens", "test_runs")},
    }


def compare(workspace: Workspace, title: str, first: Selection, second: Selection) -> Comparison:
    sides = measure(workspace, (first, second))
    return Comparison(title, sides, judge(*sides), queries.health(workspace.ledger).notes())


def around(workspace: Workspace, scope: Scope, split: float, what: str) -> Comparison:
    """Compare the work before and after a moment. `what` says what happened then, or is ""."""
    before = Selection("before", scope._replace(until=split))
    after = Selection("after", scope._replace(since=split))
    when = f"{what}, {moment(split)}" if what else moment(split)
    return compare(workspace, f"Before and after {when}", before, after)


def around_last_change(workspace: Workspace, scope: Scope) -> Comparison:
    """Compare the work before and after the last change of a setting, or else the first rotation."""
    if change := last_change(workspace, scope):
        return around(workspace, scope, change.at, f"the last change ({change.text})")
    return around_first_rotation(workspace, scope, "No change of a setting and no rotation is recorded")


def around_first_rotation(workspace: Workspace, scope: Scope, if_none: str = "No rotation is recorded") -> Comparison:
    if (split := first_rotation(workspace, scope)) is not None:
        return around(workspace, scope, split, "the first rotation")
    found = compare(workspace, "So far", Selection("before", scope), Selection("after", scope._replace(sessions=())))
    advice = f"{if_none} in this history. Choose what to compare with --split, --periods or --projects."
    return found._replace(verdict=found.verdict._replace(detail=advice))
