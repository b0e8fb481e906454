"""How well the prompt cache served one thread. `calls` are that thread's, in order."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from pitboard.parsers.events import SIDE, Call
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.model_names import canonical
from pitboard.usage.prices import Prices


class RebuildCause(StrEnum):
    """The values are for people, and are in the JSON."""

    IDLE_5M = "idle past the 5-minute lifetime"
    IDLE_1H = "idle past the 1-hour lifetime"
    IDLE = "idle for over 5 minutes"  # where the provider caches by itself and reports no lifetime
    COMPACTION = "compaction"
    MODEL_SWITCH = "model switch"
    UPGRADE = "upgrade"
    FAST_MODE = "fast mode switched on"
    EFFORT_CHANGE = "effort changed"
    SYSTEM_CHANGED = "system prompt changed"
    TOOLS_CHANGED = "tools changed"
    MESSAGES_CHANGED = "earlier messages changed"
    OTHER = "another change to the request"  # the API gave a reason that is not listed here
    UNKNOWN = "unknown"

    @property
    def is_expiry(self) -> bool:
        return self in (RebuildCause.IDLE, RebuildCause.IDLE_5M, RebuildCause.IDLE_1H)


_API_REASONS = {
    "model_changed": RebuildCause.MODEL_SWITCH,
    "system_changed": RebuildCause.SYSTEM_CHANGED,
    "tools_changed": RebuildCause.TOOLS_CHANGED,
    "messages_changed": RebuildCause.MESSAGES_CHANGED,
}
_NO_REASON = ("", "unavailable", "previous_message_not_found")  # the API could not compare the two requests

# The last turn is often written twice. A loss must be larger than that to count as a rebuild.
FEWEST_TOKENS = 2000
_SMALLEST_SHARE = 0.1


class Rebuild(NamedTuple):
    index: int  # type: ignore[assignment]  # of the call that paid for it
    cause: RebuildCause
    tokens: int  # that the cache had held, and that were sent again
    cost: float | None  # dollars beyond reading them from the cache; None if the model is unpriced
    reason: str = ""  # the API's own, where the cause is OTHER

    @property
    def words(self) -> str:
        return self.reason or self.cause.value


def rebuilds(calls: Sequence[Call], provider: str, prices: Prices, start: int = 0) -> list[Rebuild]:
    """Those paid for by the calls from `start` on."""

    def earlier() -> Iterator[Call]:
        return filter(_has_prompt, (calls[index] for index in reversed(range(start))))

    found, before = [], next(earlier(), None)
    long_cache = next((call.write_1h > 0 for call in earlier() if call.cache_write), None)
    for index, call in enumerate(calls[start:], start):
        if not _has_prompt(call):
            continue
        if before and (rebuild := rebuild_at(index, before, call, provider, long_cache, prices)):
            found.append(rebuild)
        if call.cache_write:
            long_cache = call.write_1h > 0
        before = call
    return found


def _has_prompt(call: Call) -> bool:
    return bool(call.counts and call.context) and not call.thread.startswith(SIDE)


def rebuild_at(
    index: int, before: Call, call: Call, provider: str, long_cache: bool | None, prices: Prices
) -> Rebuild | None:
    """For two neighbouring calls. `long_cache` is the kind of the thread's latest write, if it has made one."""
    if not (tokens := _lost_tokens(before, call)):
        return None
    cause = _cause(before, call, provider, long_cache)
    reason = call.miss_reason[:60].replace("_", " ") if cause is RebuildCause.OTHER else ""
    return Rebuild(index, cause, tokens, _extra_cost(call, tokens, prices), reason)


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


def _cause(before: Call, call: Call, provider: str, long_cache: bool | None) -> RebuildCause:
    """Where several apply, the one that would have lost the cache whatever else had happened."""
    if call.epoch > before.epoch:
        return RebuildCause.COMPACTION
    lifetime = None if long_cache is None else lifetime_of_write(provider, long_cache)
    if call.at - before.at > (lifetime or UNSTATED):
        return RebuildCause.IDLE if lifetime is None else RebuildCause.IDLE_1H if long_cache else RebuildCause.IDLE_5M
    if canonical(call.model) != canonical(before.model):
        return RebuildCause.MODEL_SWITCH
    if call.version and before.version and call.version != before.version:
        return RebuildCause.UPGRADE
    if call.miss_reason not in _NO_REASON:
        return _API_REASONS.get(call.miss_reason, RebuildCause.OTHER)
    if call.fast and not before.fast:
        return RebuildCause.FAST_MODE
    is_changed = call.effort and before.effort and call.effort != before.effort
    return RebuildCause.EFFORT_CHANGE if is_changed else RebuildCause.UNKNOWN


def _extra_cost(call: Call, tokens: int, prices: Prices) -> float | None:
    rates = prices.rates_of(call)
    if not rates.is_known:
        return None
    sending = rates.of_sending(call.input, call.cache_write, call.write_1h) / (call.input + call.cache_write)
    return tokens * (sending - rates.read)
