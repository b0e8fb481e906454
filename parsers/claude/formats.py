"""The transcript, as a format."""

from collections.abc import Iterable

from pitboard.parsers.base import Format, Survey
from pitboard.parsers.claude.branches import ending_at
from pitboard.parsers.claude.conversation import describe_tool, steps
from pitboard.parsers.claude.transcript import open_parser, subagent_logs


def _survey(path: str, lines: Iterable[bytes], with_line_ids: bool) -> Survey | None:
    from pitboard.parsers.claude.survey import survey  # Hooks load this module, and must not wait for msgspec.

    return survey(path, lines, with_line_ids)


TRANSCRIPT = Format(
    name="claude",
    provider="claude",
    parser=open_parser,
    recognises=lambda record: {"sessionId", "type"} <= record.keys() or "parentUuid" in record or "agentType" in record,
    accepts=lambda name: name.endswith(".jsonl") or (name.startswith("agent-") and name.endswith(".meta.json")),
    steps=steps,
    describe_tool=describe_tool,
    version=3,
    companions=subagent_logs,
    described_in=lambda path: path.removesuffix(".jsonl") + ".meta.json",
    ending_at=ending_at,
    survey=_survey,
)
