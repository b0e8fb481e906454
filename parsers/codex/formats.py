"""The rollout, as a format."""

from pitboard.parsers.base import (
    Format,
)
from pitboard.parsers.codex.conversation import describe_tool, steps
from pitboard.parsers.codex.rollout import RolloutParser
from pitboard.parsers.codex.thread_files import history, subagent_logs

ROLLOUT = Format(
    name="codex",
    provider="codex",
    parser=RolloutParser,
    recognises=lambda record: record.get("type") in ("session_meta", "turn_context", "response_item", "event_msg"),
    accepts=lambda name: name.startswith("rollout-") and name.endswith(".jsonl"),
    steps=steps,
    describe_tool=describe_tool,
    companions=subagent_logs,
    history=history,
)
