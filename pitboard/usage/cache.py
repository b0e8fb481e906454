"""How well the prompt cache served one thread. `calls` are that thread's, in order."""

from collections.abc import Sequence
from typing import NamedTuple

from pitboard.parsers.events import SIDE, Call
from pitboard.usage.prices import Prices, canonical

IDLE_5M = "idle past the 5-minute lifetime"
IDLE_1H = "idle past the 1-hour lifetime"
IDLE = "idle for over 5 minutes"  # where the provider caches by itself and reports no lifetime
COMPACTION = "compaction"
MODEL_SWITCH = "model switch"
UPGRADE = "upgrade"
FAST_MODE = "fast mode switched on"
EFFORT_CHANGE = "effort changed"
UNKNOWN = "unknown"
API_REASONS = {
    "model_changed": MODEL_SWITCH,
    "system_changed": "system prompt changed",
    "tools_changed": "tools changed",
    "messages_changed": "earlier messages changed",
}
_NO_REASON = ("", "unavailable", "previous_message_not_found")  # the API could not compare the two requests

# The last turn is often written twice. A loss must be larger than that to count as a rebuild.
FEWEST_TOKENS = 2000
_SMALLEST_SHARE = 0.1


class Rebuild(NamedTuple):
    index: int  # type: ignore[assignment]  # of the call that paid for it
    cause: str
    tokens: int  # that the cache had held, and that were sent again
    cost: float | None  # dollars beyond reading them from the cache; None if the model is unpriced


def rebuilds(calls: Sequence[Call], prices: Prices) -> list[Rebuild]:
    found, before, lifetime = [], None, None
    for index, call in enumerate(calls):
        if not call.counts or not call.context or call.thread.startswith(SIDE):
            continue
        if before and (rebuild := rebuild_at(index, before, call, lifetime, prices)):
            found.append(rebuild)
        if call.cache_write:
            lifetime = 3600 if call.write_1h else 300
        before = call
    return found


def rebuild_at(index: int, before: Call, call: Call, lifetime: int | None, prices: Prices) -> Rebuild | None:
    """For two neighbouring calls. `lifetime` is that of the thread's latest write, in seconds."""
    tokens = _lost_tokens(before, call)
    return Rebuild(index, _cause(before, call, lifetime), tokens, _extra_cost(call, tokens, prices)) if tokens else None


def hit_rate(calls: Sequence[Call]) -> float | None:
    """The fraction of all prompt tokens that were read from the cache."""
    sent = sum(call.input + call.cache_read + call.cache_write for call in calls)
    return sum(call.cache_read for call in calls) / sent if sent else None


def under_minimum(calls: Sequence[Call], prices: Prices) -> int:
    """How many prompts were too short for their model to cache. A model whose minimum is unknown has none."""
    uncached = (call for call in calls if not call.cache_read and not call.cache_write and call.counts)
    return sum(0 < call.context < (price.min_cacheable or 0) for call in uncached if (price := prices.of(call.model)))


def _lost_tokens(before: Call, call: Call) -> int:
    """What `before` left in the cache and `call` had to send again; 0 if that is too little to be a rebuild."""
    if not before.cache_read and not before.cache_write:
        return 0
    # A provider that reports no writes caches the whole prompt.
    held = min(
        before.context - before.input if before.cache_write or call.cache_write else before.context, call.context
    )
    lost = min(held - call.cache_read, call.input + call.cache_write)
    return lost if lost >= max(FEWEST_TOKENS, held * _SMALLEST_SHARE) else 0


def _cause(before: Call, call: Call, lifetime: int | None) -> str:
    """Where several apply, the one that would have lost the cache whatever else had happened."""
    if call.epoch > before.epoch:
        return COMPACTION
    if call.at - before.at > (lifetime or 300):
        return IDLE if lifetime is None else IDLE_1H if lifetime == 3600 else IDLE_5M
    if canonical(call.model) != canonical(before.model):
        return MODEL_SWITCH
    if call.version and before.version and call.version != before.version:
        return UPGRADE
    if call.miss_reason not in _NO_REASON:
        return API_REASONS.get(call.miss_reason, call.miss_reason[:60].replace("_", " "))
    if call.fast and not before.fast:
        return FAST_MODE
    return EFFORT_CHANGE if call.effort and before.effort and call.effort != before.effort else UNKNOWN


def _extra_cost(call: Call, tokens: int, prices: Prices) -> float | None:
    if not (price := prices.of(call.model)):
        return None
    paid = price.cost(call.input, 0, tokens, call.cache_write, call.write_1h, call.context, call.fast, call.us_only)
    return (paid.input + paid.cache_write) * tokens / (call.input + call.cache_write) - paid.cache_read
