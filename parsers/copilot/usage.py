"""Copilot CLI's figures for one call, which its event log and its database give under different names."""

from typing import Any, NamedTuple

from pitboard.parsers.base import Json, amount, string
from pitboard.parsers.events import SIDE

_NANO_CREDITS_PER_USD = 1e11  # an AI credit is a cent
_MOST_NANO_CREDITS = 1e18
_IN_CONVERSATION = ("", "user", "agent", "sub-agent")


class EventTokens(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def of(cls, usage: Json) -> "EventTokens":
        keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
        return cls._split(*(amount(usage.get(key)) for key in keys))

    @classmethod
    def of_row(cls, row: Json) -> "EventTokens":
        keys = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        return cls._split(*(amount(row.get(key)) for key in keys))

    @classmethod
    def _split(cls, sent: int, output: int, read: int, written: int) -> "EventTokens":
        """Take the cache out of the input. An input that is smaller than the cache's part never held it."""
        return cls(sent - read - written if sent >= read + written else sent, output, read, written)

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


def credits_in_usd(nano_credits: Any) -> float:
    """Return 0 for anything but a price."""
    is_price = type(nano_credits) in (int, float) and 0 < nano_credits < _MOST_NANO_CREDITS
    return float(nano_credits / _NANO_CREDITS_PER_USD) if is_price else 0.0


def thread_for(initiator: Any, thread: str) -> str:
    """Return the thread of a call. One that a compaction or an MCP server asked for belongs to no conversation."""
    return thread if string(initiator) in _IN_CONVERSATION else SIDE + initiator
