"""The rollout, as a format."""

from pitboard.parsers.base import (
    Format,
    Json,
    Parser,
)
from pitboard.parsers.codex.conversation import describe_tool, steps
from pitboard.parsers.codex.names import INDEX, NamesParser
from pitboard.parsers.codex.rollout import RolloutParser
from pitboard.parsers.codex.thread_files import conversation_files, subagent_logs
from pitboard.parsers.lines import COMPRESSED


def _open_parser(path: str, state: Json) -> Parser:
    return (NamesParser if path.endswith(INDEX) else RolloutParser)(path, state)


ROLLOUT = Format(
    name="codex",
    provider="codex",
    parser=_open_parser,
    recognises=lambda record: record.get("type") in ("session_meta", "turn_context", "response_item", "event_msg"),
    accepts=lambda name: name.startswith("rollout-") and name.removesuffix(COMPRESSED).endswith(".jsonl"),
    steps=steps,
    describe_tool=describe_tool,
    version=3,
    companions=subagent_logs,
    conversation_files=conversation_files,
)
