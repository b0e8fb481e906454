"""Copilot CLI's token figures, and what its totals at shutdown add to them.

Older versions log only each reply's output. The rest is known once the run ends, from totals that cover that run in
some versions, and every run of the session in others.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pitboard.parsers.base import Json, amount, mapping

_NANO_CREDITS_PER_USD = 1e11  # an AI credit is a cent


class EventTokens(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def of(cls, usage: Json) -> "EventTokens":
        keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
        context, output, read, written = (amount(usage.get(key)) for key in keys)
        return cls(max(0, context - read - written), output, read, written)

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


def stated_usd(billed: Json) -> float:
    credits = billed.get("totalNanoAiu")
    return credits / _NANO_CREDITS_PER_USD if isinstance(credits, int | float) and 0 < credits < 1e18 else 0.0


class RunTotals:
    """`state` is JSON. Each of its rows is a model's calls, followed by its tokens."""

    def __init__(self, state: Json) -> None:
        self._state = state

    def add(self, model: str, tokens: EventTokens) -> None:
        shown = self._state.setdefault("shown", {})
        shown[model] = [a + b for a, b in zip(shown.get(model, [0] * 5), (1, *tokens), strict=True)]

    def begin(self) -> None:
        self._state.pop("shown", None)

    def end(self, metrics: Json) -> Iterator[tuple[str, EventTokens]]:
        """By model, what the run used beyond what it showed."""
        totals = {
            model: [amount(mapping(row.get("requests")).get("count")), *EventTokens.of(mapping(row.get("usage")))]
            for model, row in zip(metrics, map(mapping, metrics.values()), strict=True)
        }
        shown, before = self._state.pop("shown", {}), self._state.get("totals", {})
        self._state["totals"] = totals or before
        both = {model: _less(_less(totals.get(model), row), shown.get(model)) for model, row in before.items()}
        is_cumulative = all(min(row) >= 0 for row in both.values())
        for model, total in totals.items():
            rest = both[model] if is_cumulative and model in both else _less(total, shown.get(model))
            if any(tokens := EventTokens(*(max(0, figure) for figure in rest[1:]))):
                yield model, tokens


def _less(row: list[int] | None, other: list[int] | None) -> list[int]:
    return [a - b for a, b in zip(row or [0] * 5, other or [0] * 5, strict=True)]
