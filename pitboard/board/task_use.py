"""What an agent's task has used. It comes from the ledger, so that it needs no set-up."""

from pitboard.board.model import TaskUse
from pitboard.control import processes, tasks
from pitboard.control.pacing.task_budget import Allowance
from pitboard.ledger.workspace import Workspace
from pitboard.usage.spend import Spend
from pitboard.usage.weights import PlanWeights


def task_use(workspace: Workspace, session: str, spend: Spend, plan: PlanWeights | None) -> TaskUse:
    """Return the use of a task whose calls add up to `spend`, with the point at which its budget is spent."""
    own, task = processes.OwnTaskBudget(), tasks.Task()
    if not workspace.detached:
        own, task = processes.choices(workspace.home, session).task_budget, tasks.load(workspace.home, session)
    allowance = Allowance(own.over(workspace.config.budget), plan)
    percent = None
    if plan and not allowance.lacks_scale and spend.cost_usd is not None:
        percent = allowance.amount(tasks.Spent(fresh=spend.fresh, cached=spend.cached))
    return TaskUse(spend.cost_usd, percent, allowance.reached_at(task), is_on_plan=plan is not None)
