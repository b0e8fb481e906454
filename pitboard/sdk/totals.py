"""Results and limits that run on through rotations, although /clear restarts Claude Code's own counts."""

from dataclasses import replace
from typing import Any

from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, ResultMessage

from pitboard.parsers.base import Json, amount
from pitboard.parsers.events import Call
from pitboard.usage.prices import Prices

_ADDABLE = (int, float, list)
_NOT_COUNTS = ("contextWindow", "maxOutputTokens")
_RUNNING = ("total_cost_usd", "model_usage", "duration_api_ms")
_PER_TURN = ("usage", "num_turns", "duration_ms", "permission_denials")
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _plus(earlier: Any, later: Any) -> Any:
    """Add two values of a result. Numbers add up, lists join, dicts add by key, and otherwise the later one wins."""
    if later is None:
        return earlier
    if isinstance(earlier, dict) and isinstance(later, dict):
        total = dict(earlier)
        for key, value in later.items():
            total[key] = value if key in _NOT_COUNTS else _plus(earlier.get(key), value)
        return total
    if type(earlier) in _ADDABLE and type(later) in _ADDABLE:
        return earlier + later
    return later


class Totals:
    def __init__(self, options: ClaudeAgentOptions, prices: Prices) -> None:
        self._options = options
        self._prices = prices
        self._earlier: Json = {}  # running totals of the conversations before this one
        self._latest: Json = {}  # of this one
        self._unreported: Json = {}  # of the turns that the host has not seen
        self._unsettled: dict[str | None, float] = {}  # estimated dollars of each call since the last result
        self._tool_rounds = 0  # in this task; they are what `max_turns` counts
        self._task_rotated = False

    def begin_task(self) -> None:
        self._tool_rounds = 0
        self._task_rotated = False

    def count_tool_round(self) -> None:
        self._tool_rounds += 1

    def count_call(self, message: AssistantMessage) -> None:
        """Estimate a call's cost, which counts against `max_budget_usd` until the next result states it."""
        if self._options.max_budget_usd and message.usage:
            given, output, read, written = (amount(message.usage.get(key)) for key in _USAGE)
            call = Call.of_tokens(message.model, given, output, read, written)
            self._unsettled[message.message_id] = self._prices.cost(call).total

    def take(self, result: ResultMessage) -> None:
        self._latest = {key: getattr(result, key) for key in _RUNNING}
        self._unreported = _plus(self._unreported, {key: getattr(result, key) for key in _PER_TURN})
        self._unsettled.clear()

    def cleared(self, by_rotation: bool) -> None:
        """Note that Claude Code has restarted its counts. Ours run on, unless the host itself sent /clear."""
        self._earlier = _plus(self._earlier, self._latest) if by_rotation else {}
        self._latest = {}
        self._task_rotated = by_rotation

    def report(self, result: ResultMessage) -> ResultMessage:
        """Return a result that `take` has seen, as it would read had there been no rotation."""
        sums = _plus(self._earlier, self._latest) | self._unreported
        self._unreported = {}
        return replace(result, **sums)

    def limit_reached(self) -> Json:
        """Return a result's fields for a limit of the host's that is reached, or else {}.

        A limit is checked here only once a rotation has made Claude Code lose count.
        """
        turns = self._options.max_turns
        dollars = self._options.max_budget_usd
        spent = sum(part.get("total_cost_usd") or 0 for part in (self._earlier, self._latest))
        if turns and self._task_rotated and self._tool_rounds >= turns:
            return _error("error_max_turns", f"Reached maximum number of turns ({turns})")
        if dollars and self._earlier and spent + sum(self._unsettled.values()) >= dollars:
            return _error("error_max_budget_usd", f"Reached maximum budget (${dollars})")
        return {}


def _error(subtype: str, words: str) -> Json:
    return {"subtype": subtype, "is_error": True, "errors": [words], "result": None}
