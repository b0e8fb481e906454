"""Results and limits that run on through rotations, although /clear restarts Claude Code's own counts."""

from dataclasses import replace
from typing import Any

from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, ResultMessage

from pitboard.parsers.base import Json, amount
from pitboard.parsers.events import Call
from pitboard.usage.prices import Prices

_NOT_COUNTS = ("contextWindow", "maxOutputTokens")
_RUNNING = ("total_cost_usd", "model_usage", "duration_api_ms")
_PER_TURN = ("usage", "num_turns", "duration_ms", "permission_denials")
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _plus(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {k: v if k in _NOT_COUNTS else _plus(earlier.get(k), v) for k, v in later.items()}
    if later is None:
        return earlier
    return earlier + later if type(earlier) in (int, float, list) and type(later) in (int, float, list) else later


class Totals:
    def __init__(self, options: ClaudeAgentOptions, prices: Prices) -> None:
        self._options, self._prices = options, prices
        self._earlier: Json = {}  # running totals of the conversations before this one
        self._latest: Json = {}  # of this one
        self._unreported: Json = {}  # of the turns that the host has not seen
        self._unsettled: dict[str | None, float] = {}  # estimated dollars of each call since the last result
        self._steps = 0
        self._task_rotated = False

    def begin_task(self) -> None:
        self._steps, self._task_rotated = 0, False

    def step(self) -> None:
        self._steps += 1

    def call(self, message: AssistantMessage) -> None:
        if self._options.max_budget_usd and message.usage:
            given, output, read, written = (amount(message.usage.get(key)) for key in _USAGE)
            call = Call.of_tokens(message.model, given, output, read, written)
            self._unsettled[message.message_id] = self._prices.cost(call).total

    def take(self, result: ResultMessage) -> None:
        self._latest = {key: getattr(result, key) for key in _RUNNING}
        self._unreported = _plus(self._unreported, {key: getattr(result, key) for key in _PER_TURN})
        self._unsettled.clear()

    def cleared(self, by_rotation: bool) -> None:
        self._earlier, self._latest = _plus(self._earlier, self._latest) if by_rotation else {}, {}
        self._task_rotated = by_rotation

    def report(self, result: ResultMessage) -> ResultMessage:
        """A result already taken, as it would read had there been no rotation."""
        sums, self._unreported = _plus(self._earlier, self._latest) | self._unreported, {}
        return replace(result, **sums)

    def limit_reached(self) -> Json:
        """A result's fields for the host's limit, if it is reached and Claude Code has lost count; else {}."""
        turns, dollars = self._options.max_turns, self._options.max_budget_usd
        spent = sum(part.get("total_cost_usd") or 0 for part in (self._earlier, self._latest))
        if turns and self._task_rotated and self._steps >= turns:
            subtype, error = "error_max_turns", f"Reached maximum number of turns ({turns})"
        elif dollars and self._earlier and spent + sum(self._unsettled.values()) >= dollars:
            subtype, error = "error_max_budget_usd", f"Reached maximum budget (${dollars})"
        else:
            return {}
        return {"subtype": subtype, "is_error": True, "errors": [error], "result": None}
