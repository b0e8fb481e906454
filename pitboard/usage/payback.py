"""The arithmetic of rotating, at API prices. docs/counting.md derives it."""

import math
from typing import NamedTuple

from pitboard.support.config import RotationSettings
from pitboard.usage.prices import Price

TYPICAL_START = 27_000  # the median first call of published sessions
LARGEST_FRESH_START = 100_000  # a first call above this was a resume or a pasted document


class Payback(NamedTuple):
    context: int
    restart: int  # the fresh conversation's size once it is back at work
    cost: float  # of one rotation
    saving: float  # on each later call

    @property
    def calls(self) -> int | None:
        """How many more calls make up for the rotation; None if none would."""
        return math.ceil(self.cost / self.saving) if self.saving > 0 else None


def restart_size(start_context: int | None, assume: RotationSettings) -> int:
    """The fixed start of a conversation, the handoff, and what the agent reads again."""
    start = start_context if start_context and start_context <= LARGEST_FRESH_START else TYPICAL_START
    return start + assume.handoff_tokens + assume.reread_tokens


def payback(price: Price, context: int, restart: int, hour_cache: bool, assume: RotationSettings) -> Payback:
    """For a handoff that the agent writes while its cache is warm."""
    write = price.cache_write_1h if hour_cache else price.cache_write_5m
    cost = price.cache_read * context + price.output * assume.handoff_tokens + (write - price.cache_read) * restart
    return Payback(context, restart, cost / 1e6, price.cache_read * (context - restart) / 1e6)
