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


def routed(routing: Routing, launch: SubagentLaunch) -> LaunchPlan:
    if not routing.enabled or launch.fixed or launch.named.model:
        return LaunchPlan()
    if not (
        route := work_kinds.choose(routing, *launch.task, agent_type=launch.agent_type, usual_kind=launch.usual_work)
    ):
        return LaunchPlan()
    wanted = route.choice._replace(effort="") if launch.named.effort else route.choice
    model = "" if work_kinds.is_a(wanted.model, launch.inherited.model) else wanted.model
    effort = wanted.effort if model or wanted.effort != launch.inherited.effort else ""
    return LaunchPlan(ModelChoice(model, effort), f"subagent routed to {wanted.words} for {route.work}")


def respond(home: Home, guards: Guards, process: AgentProcess, launch: SubagentLaunch) -> ModelChoice | None:
    plan, cap = routed(guards.routing, launch), guards.opus.cap
    model = launch.inherited.model if launch.fixed else plan.changes.model or launch.named.model
    if cap and not opus_cap.admit_subagent(home, cap, process, launch, model or launch.inherited.model):
        words = f"subagent launched on Sonnet: the Opus cap of {cap} was reached"
        plan = LaunchPlan(plan.changes._replace(model=opus_cap.FALLBACK), words)
    if plan.changes == ModelChoice():
        return None
    spool.leave_guard_event(home, process, plan.words)
    return plan.changes
