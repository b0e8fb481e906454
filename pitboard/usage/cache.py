"""How well the prompt cache served one thread. `calls` are that thread's, in order."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from pitboard.parsers.events import SIDE, Call
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.model_names import canonical
from pitboard.usage.prices import Prices

# The last turn is often written twice. A loss must be larger than that to count as a rebuild.
FEWEST_TOKENS = 2000
_SMALLEST_SHARE = 0.1
_LONGEST_REASON = 60  # characters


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
# With these, the API could not compare the two requests.
_NO_REASON = ("", "unavailable", "previous_message_not_found")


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
    """Return the rebuilds that the calls from `start` on paid for."""
    before, long_cache = _state_before(calls, start)
    found = []
    for index, call in enumerate(calls[start:], start):
        if not _has_prompt(call):
            continue
        if before:
            rebuild = rebuild_at(index, before, call, provider, long_cache, prices)
            if rebuild:
                found.append(rebuild)
        if call.cache_write:
            long_cache = call.write_1h > 0
        before = call
    return found


def rebuild_at(
    index: int, before: Call, call: Call, provider: str, long_cache: bool | None, prices: Prices
) -> Rebuild | None:
    """Return the rebuild between two neighbouring calls, or None if there was none.

    `long_cache` is the kind of the thread's latest write, or None if it has made none.
    """
    tokens = _lost_tokens(before, call)
    if not tokens:
        return None
    cause = _cause(before, call, provider, long_cache)
    reason = ""
    if cause is RebuildCause.OTHER:
        reason = call.miss_reason[:_LONGEST_REASON].replace("_", " ")
    return Rebuild(index, cause, tokens, _extra_cost(call, tokens, prices), reason)


def under_minimum(calls: Sequence[Call], prices: Prices) -> int:
    """Count the prompts that were too short for their model to cache. A model whose minimum is unknown has none."""
    too_short = 0
    for call in calls:
        if call.cache_read or call.cache_write or not call.counts:
            continue
        price = prices.of(call.model)
        if price and price.min_cacheable and 0 < call.context < price.min_cacheable:
            too_short += 1
    return too_short


def _has_prompt(call: Call) -> bool:
    return bool(call.counts and call.context) and not call.thread.startswith(SIDE)


def _state_before(calls: Sequence[Call], start: int) -> tuple[Call | None, bool | None]:
    """Return the last call with a prompt before `start`, and whether the latest write until then was a long one."""
    last = None
    for index in reversed(range(start)):
        call = calls[index]
        if not _has_prompt(call):
            continue
        if last is None:
            last = call
        if call.cache_write:
            return last, call.write_1h > 0
    return last, None


def _lost_tokens(before: Call, call: Call) -> int:
    """Return what `before` left in the cache and `call` had to send again, or 0 if that is too little to count."""
    if not before.cache_read and not before.cache_write:
        return 0
    # A provider that reports no writes caches the whole prompt.
    cached = before.context
    if before.cache_write or call.cache_write:
        cached -= before.input
    held = min(cached, call.context)
    lost = min(held - call.cache_read, call.input + call.cache_write)
    return lost if lost >= max(FEWEST_TOKENS, held * _SMALLEST_SHARE) else 0


def _cause(before: Call, call: Call, provider: str, long_cache: bool | None) -> RebuildCause:
    """Return why the cache was lost. Of several causes, pick the one that would have lost it in any case."""
    if call.epoch > before.epoch:
        return RebuildCause.COMPACTION
    lifetime = None if long_cache is None else lifetime_of_write(provider, long_cache)
    if call.at - before.at > (lifetime or UNSTATED):
        if lifetime is None:
            return RebuildCause.IDLE
        return RebuildCause.IDLE_1H if long_cache else RebuildCause.IDLE_5M
    if canonical(call.model) != canonical(before.model):
        return RebuildCause.MODEL_SWITCH
    if call.version and before.version and call.version != before.version:
        return RebuildCause.UPGRADE
    if call.miss_reason not in _NO_REASON:
        return _API_REASONS.get(call.miss_reason, RebuildCause.OTHER)
    if call.fast and not before.fast:
        return RebuildCause.FAST_MODE
    if call.effort and before.effort and call.effort != before.effort:
        return RebuildCause.EFFORT_CHANGE
    return RebuildCause.UNKNOWN


def _extra_cost(call: Call, tokens: int, prices: Prices) -> float | None:
    """Return what sending these tokens cost beyond reading them, or None if the call has no price."""
    rates = prices.rates_of(call)
    if not rates.is_known:
        return None
    sending = rates.of_sending(call.input, call.cache_write, call.write_1h) / (call.input + call.cache_write)
    return tokens * (sending - rates.read)
