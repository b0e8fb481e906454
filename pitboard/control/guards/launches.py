"""A subagent's launch: it has no cache to lose yet, so its model is chosen here, by its work and by the Opus cap."""

from typing import NamedTuple

from pitboard.control.guards import opus_cap, work_kinds
from pitboard.ledger import spool
from pitboard.providers.hooks import AgentProcess, ModelChoice, SubagentLaunch
from pitboard.support.config import Guards, Routing
from pitboard.support.home import Home


class LaunchPlan(NamedTuple):
    changes: ModelChoice = ModelChoice()
    words: str = ""  # what was done, for the board


def respond(home: Home, guards: Guards, process: AgentProcess, launch: SubagentLaunch) -> ModelChoice | None:
    """Return what to change about the subagent's model and effort, or None."""
    plan = _plan_by_work(guards.routing, launch)
    cap = guards.opus.cap
    if launch.fixed:
        model = launch.inherited.model
    else:
        model = plan.changes.model or launch.named.model or launch.inherited.model
    if cap and not opus_cap.admit_subagent(home, cap, process, launch, model):
        words = f"subagent launched on Sonnet: the Opus cap of {cap} was reached"
        plan = LaunchPlan(plan.changes._replace(model=opus_cap.FALLBACK), words)
    if plan.changes == ModelChoice():
        return None
    spool.leave_guard_event(home, process, plan.words, call=launch.call)
    return plan.changes


def _plan_by_work(routing: Routing, launch: SubagentLaunch) -> LaunchPlan:
    """Return the changes that routing asks for. A model or effort that somebody named stays."""
    if not routing.enabled or launch.fixed or launch.named.model:
        return LaunchPlan()
    route = work_kinds.choose(routing, *launch.task, agent_type=launch.agent_type, usual_kind=launch.usual_work)
    if not route:
        return LaunchPlan()
    choice = route.choice._replace(effort="") if launch.named.effort else route.choice
    changes = choice
    if not choice.model or work_kinds.is_a(choice.model, launch.inherited.model):
        changes = changes._replace(model="")
        if choice.effort == launch.inherited.effort:
            changes = changes._replace(effort="")
    return LaunchPlan(changes, f"subagent routed to {choice.words} for {route.work}")
