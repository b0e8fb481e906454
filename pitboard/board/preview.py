"""What a rotation would cost and save, in words."""

from pitboard.board.model import IDLE, AgentView
from pitboard.support import text
from pitboard.usage.prices import Prices


def preview(agent: AgentView, prices: Prices, extracted: bool, now: float) -> list[str]:
    payback, price, usage = agent.budget_status.payback, prices.of(agent.usage.model), agent.usage
    if not payback or not price:
        return ["Cost and saving are unknown until its next priced call."]
    write = (price.cache_write_1h if usage.cache_ttl == 3600 else price.cache_write_5m) / 1e6
    rewrite = (
        (write - price.cache_read / 1e6) * payback.context
        if agent.state == IDLE and (usage.cold_at or now) < now
        else 0
    )
    # Going on with a cold cache rewrites the whole context too, which only the extracted handoff avoids.
    cost = (write - price.cache_read / 1e6) * payback.restart if extracted else payback.cost + rewrite
    calls = payback._replace(cost=cost - rewrite).calls
    lines = [f"Context {text.tokens(payback.context)} → ~{text.tokens(payback.restart)}."]
    if calls is None:
        return [*lines, f"Costs {text.dollars(cost, True)} and saves nothing yet: the conversation is still small."]
    when = "at once" if calls <= 0 else f"in {text.count(calls, 'call')}"
    saving = f"~${payback.saving:.3f}"
    return [*lines, f"Costs {text.dollars(cost, True)} once, saves {saving} a call: pays back {when} at API prices."]


def how_it_clears(agent: AgentView) -> str:
    if agent.process and agent.process.can_be_cleared:
        return "At a safe point the session is cleared for you."
    return "When the handoff is ready, type /clear in the agent."
