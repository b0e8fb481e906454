"""The arithmetic of rotating, at API prices. docs/counting.md derives it."""

import math
from typing import NamedTuple

from pitboard.support.config import RotationSettings
from pitboard.usage.prices import Cost, Price

TYPICAL_START = 27_000  # the median first call of published sessions
LARGEST_FRESH_START = 100_000  # a first call above this was a resume or a pasted document
LEAST_COLD_SAVING = 1.0  # dollars


class Payback(NamedTuple):
    context: int
    restart: int  # the fresh conversation's size once it is back at work
    cost: float  # of one rotation, with a handoff that the agent writes while its cache is warm
    saving: float  # on each later call
    restarting: float = 0  # the part of the cost that caches the fresh conversation: all that an extracted one costs
    rewriting: float = 0  # what the next call of the old conversation pays in addition if its cache has gone cold
    cold_call: float = 0  # all that such a call pays for its prompt
    fresh_call: float = 0  # and the first call of the fresh conversation

    @property
    def calls(self) -> int | None:
        """How many more calls make up for the rotation; None if none would."""
        return math.ceil(self.cost / self.saving) if self.saving > 0 else None

    @property
    def pays_on_cold_return(self) -> bool:
        """An extracted handoff spares enough of the first call to a cold cache to be worth losing the history."""
        return self.cold_call - self.fresh_call >= LEAST_COLD_SAVING


def restart_size(start_context: int | None, assume: RotationSettings) -> int:
    """The fixed start of a conversation, the handoff, and what the agent reads again."""
    start = start_context if start_context and start_context <= LARGEST_FRESH_START else TYPICAL_START
    return start + assume.handoff_tokens + assume.reread_tokens


def payback(
    price: Price,
    context: int,
    restart: int,
    long_cache: bool,
    assume: RotationSettings,
    fast: bool = False,
    us_only: bool = False,
) -> Payback:
    def both_ways(size: int, output: int) -> Cost:
        """Of reading a prompt, and of writing it, at the rates that its size earns."""
        return price.cost(0, output, size, size, size if long_cache else 0, size, fast, us_only)

    old, fresh = both_ways(context, assume.handoff_tokens), both_ways(restart, 0)
    restarting = fresh.cache_write - fresh.cache_read
    return Payback(
        context=context,
        restart=restart,
        cost=old.cache_read + old.output + restarting,
        saving=old.cache_read - fresh.cache_read,
        restarting=restarting,
        rewriting=old.cache_write - old.cache_read,
        cold_call=old.cache_write,
        fresh_call=fresh.cache_write,
    )
