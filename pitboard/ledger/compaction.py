"""Where a tool will compact a conversation, for callers that have no board."""

from pitboard.ledger.fixed_start import compaction_point
from pitboard.support.home import Home
from pitboard.usage.budgets import ContextUsage, context_window
from pitboard.usage.prices import Prices


def expected_point(home: Home, root: str, session: str, usage: ContextUsage, prices: Prices) -> int | None:
    price = prices.of(usage.model)
    window, _ = context_window(usage.window, usage.context, price.window if price else None, peak=usage.context or 0)
    return compaction_point(home, usage.provider, root, session, window, usage.context)
