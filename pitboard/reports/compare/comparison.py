"""A comparison, and its JSON."""

from typing import Any, NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.compare.sides import Selection, Side, first_rotation, measure
from pitboard.reports.compare.verdict import HARMS, Conclusion, judge
from pitboard.reports.coverage import moment


class Comparison(NamedTuple):
    title: str
    sides: tuple[Side, Side]
    verdict: Conclusion
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        verdict = self.verdict
        judged = {"result": verdict.result, "text": f"{verdict.headline} {verdict.detail}"}
        figures = {"cache_read_per_task_ratio": verdict.ratio, "interval": verdict.interval, "harm_rose": verdict.rises}
        return {"verdict": judged | figures, "sides": [_side_json(side) for side in self.sides], "notes": self.notes}


def cost_per_task(side: Side) -> float | None:
    return cost / 1e6 if (cost := side.per_task("microdollars")) else None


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


def before_and_after(workspace: Workspace, scope: Scope, split: float | None = None) -> Comparison:
    """Split at the first rotation, unless told where."""
    at = first_rotation(workspace, scope) if split is None else split
    if at is not None:
        title = f"Before and after {'the first rotation, ' if split is None else ''}{moment(at)}"
        before, after = scope._replace(until=at), scope._replace(since=at)
        return compare(workspace, title, Selection("before", before), Selection("after", after))
    found = compare(workspace, "So far", Selection("before", scope), Selection("after", scope._replace(sessions=())))
    advice = "No rotation is recorded in this history. Choose what to compare with --split, --periods or --projects."
    return found._replace(verdict=found.verdict._replace(detail=advice))
