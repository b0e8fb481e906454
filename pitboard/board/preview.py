"""What a rotation would cost and save, in words."""

from pitboard.board.model import AgentView
from pitboard.control.rotation.state import Method
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.masking import mask


def preview(agent: AgentView, extracted: bool, now: float) -> list[str]:
    """Return sentences on the context before and after a rotation, and on its cost and saving."""
    payback = agent.budget_status.payback
    if not payback:
        return ["Cost and saving are unknown until its next priced call."]
    rewrite = payback.rewriting if agent.is_idle_and_cold(now) else 0
    # Going on with a cold cache rewrites the whole context too, which only the extracted handoff avoids.
    cost = payback.restarting if extracted else payback.cost + rewrite
    calls = payback._replace(cost=cost - rewrite).calls
    sizes = f"Context {text.tokens(payback.context)} → ~{text.tokens(payback.restart)}."
    unit = agent.budget_status.unit
    costs = f"Costs {unit.words(cost)}"
    if calls is None and payback.context > payback.restart and unit.is_weight:
        return [sizes, f"{costs}. This plan seems to count no cache reads, so it saves only on a cold cache."]
    if calls is None:
        return [sizes, f"{costs} and saves nothing yet: the conversation is still small."]
    when = "at once" if calls <= 0 else f"in {text.count(calls, 'call')}"
    if unit.is_weight:
        horizon = agent.budget_status.horizon
        saves = f"{unit.figure(payback.saving * horizon)} in {text.count(horizon, 'call')}"
        return [sizes, f"{costs} once, saves {saves}: pays back {when} on this plan."]
    return [sizes, f"{costs} once, saves ~${payback.saving:.3f} a call: pays back {when} at API prices."]


def how_it_clears(agent: AgentView) -> str:
    """Say how the agent's history would be replaced, or return "" if it cannot be."""
    way = agent.rotation_method
    if not way or not agent.process:
        return ""
    if way.method is Method.IN_PLACE:
        return f"It rotates {way.words}. At a safe point a handoff replaces the tool work, and your dialogue stays."
    live = PROVIDERS[agent.provider].live
    if agent.process.can_be_cleared:
        clearing = "At a safe point the session is cleared for you."
    else:
        clearing = f"When the handoff is ready, type {live.clear_command} in the agent."
    if live.clear_ends_background and (commands := live.background(agent.process).commands):
        named = ", ".join(f"`{text.one_line(mask(command), 60)}`" for command in commands)
        clearing += f" The clear ends any command that still runs. Running now: {named}."
    return f"It rotates {way.words}. {clearing}"
