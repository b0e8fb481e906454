"""An agent's running subagents, each with what it uses."""

from pitboard.board.meters import burn_scope
from pitboard.board.model import AgentView, SubagentView
from pitboard.board.sessions import SessionFacts
from pitboard.board.waiting import SILENT_SECONDS
from pitboard.ledger.database import Ledger
from pitboard.ledger.read.changes import RunningSpend
from pitboard.ledger.read.queries import By, Scope
from pitboard.providers.registry import model_label
from pitboard.support.masking import mask
from pitboard.support.text import one_line
from pitboard.usage.spend import Spend
from pitboard.usage.weights import PlanWeights


def with_subagents(
    agent: AgentView, facts: SessionFacts, ledger: Ledger, spend: RunningSpend, plan: PlanWeights | None, now: float
) -> AgentView:
    """Return the agent with its running subagents, the heaviest first."""
    # A subagent writes nothing while it is held or waits for the user, however long that takes.
    is_stopped = bool(agent.held or (agent.attention and agent.attention.blocks))
    if not (agent.subagents or is_stopped):
        return agent
    running = [each for each in facts.subagents if is_stopped or now - each.last_at < SILENT_SECONDS]
    if not running:
        return agent

    def use(calls: Spend) -> float:
        return plan.of(calls) if plan else calls.cost.total

    def by_thread(scope: Scope) -> dict[str, Spend]:
        return spend.by(ledger, By.THREAD, scope._replace(sessions=facts.sessions))

    lately = by_thread(burn_scope(now))
    in_all = by_thread(Scope())
    main_use = use(by_thread(Scope(since=facts.task_began_at)).get("", Spend()))
    whole = Spend.sum(lately.values())
    views = []
    for each in running:
        recent, total = lately.get(each.id, Spend()), in_all.get(each.id, Spend())
        views.append(
            SubagentView(
                id=each.id,
                type=one_line(each.type, 40),
                description=one_line(mask(each.description), 120),
                model=each.model or "",
                model_label=one_line(model_label(each.model), 40) if each.model else "",
                context=each.context,
                calls=total.model_calls,
                cost=total.cost_usd,
                part_of_use=use(recent) / use(whole) if use(whole) else 0,
                part_of_dollars=recent.cost.total / whole.cost.total if whole.cost.total else 0,
                outweighs_parent=use(total) > main_use,
            )
        )
    views.sort(key=lambda view: (-view.part_of_use, -use(in_all.get(view.id, Spend()))))
    return agent._replace(subagents=len(views), running_subagents=tuple(views))
