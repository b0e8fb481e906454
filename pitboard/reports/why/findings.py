"""One pass over the period's calls, which gathers all the evidence."""

from collections import Counter
from typing import NamedTuple

from pitboard.ledger.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.coverage import Coverage
from pitboard.reports.plan_use import PlanUse, plan_use
from pitboard.reports.threads import sessions_in
from pitboard.reports.unused import UnusedInProject, unused_by_project
from pitboard.reports.why.caching import Caching
from pitboard.reports.why.causes import Causes
from pitboard.reports.why.multipliers import Multipliers
from pitboard.reports.why.subagents import Subagents
from pitboard.reports.why.suspects import Suspects
from pitboard.support.config import Budget
from pitboard.usage.payback import LARGEST_FRESH_START, TYPICAL_START


class Findings(NamedTuple):
    covered: Coverage
    shell_calls: int
    causes: Causes
    suspects: Suspects
    caching: Caching
    subagents: Subagents
    multipliers: Multipliers
    plan: list[PlanUse]
    unused: list[UnusedInProject]

    @property
    def cost(self) -> float:
        return self.covered.totals.cost.total

    @property
    def unused_cost(self) -> float:
        """It is part of the fixed start."""
        return min(sum(each.cost_in_period for each in self.unused), self.causes.costs["fixed_start"])

    def share(self, cost: float) -> float:
        return cost / self.cost if self.cost else 0

    def notes(self) -> list[str]:
        unlogged = self.subagents.unlogged
        missing = f"Costs leave out {unlogged:,} of the subagent launches, whose calls are in no log."
        return [missing] * bool(unlogged) + self.covered.notes()

    @property
    def hit_rate(self) -> float | None:
        totals = self.covered.totals
        return totals.cache_read / sent if (sent := totals.tokens - totals.output) else None


def investigate(workspace: Workspace, scope: Scope) -> Findings:
    with workspace.one_view():
        causes = Causes(young=workspace.config.budget.model_calls or Budget().model_calls)
        covered, suspects, caching = Coverage(workspace), Suspects(scope.since or 0), Caching()
        subagents, multipliers = Subagents(workspace.ledger), Multipliers()
        shell_calls = 0
        for session, threads in sessions_in(workspace, scope):
            covered.add(session, threads)
            start = session.start_context or TYPICAL_START
            kinds: Counter[str] = Counter()
            for thread in threads:
                rebuilds = caching.add(thread, session)
                causes.add(thread, start if start <= LARGEST_FRESH_START else TYPICAL_START, rebuilds)
                suspects.add(thread, session.name)
                multipliers.add(thread)
                kinds.update(thread.tools.kind[thread.first_tool :])
            subagents.add(session.id, threads)
            shell_calls += kinds["shell"] + kinds["check"] + kinds["revert"]
        plan = plan_use(workspace, scope)
        unused = unused_by_project(workspace, (row for row, _ in covered.sessions), scope)
    return Findings(covered, shell_calls, causes, suspects, caching, subagents, multipliers, plan, unused)
