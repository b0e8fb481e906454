"""Where a tool would compact a conversation, for callers that do not know its context window."""

from pitboard.ledger.fixed_start import compaction_point
from pitboard.support.home import Home
from pitboard.usage.budgets import context_window
from pitboard.usage.prices import Price


def expected_point(home: Home, provider: str, root: str, session: str, price: Price | None, context: int) -> int | None:
    """Go by the usual window of the model with that price, or by the large one if the context has outgrown it."""
    window, _ = context_window(None, context, price.window if price else None, peak=context)
    return compaction_point(home, provider, root, session, window, context)
