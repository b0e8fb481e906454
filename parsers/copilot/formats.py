"""The event log, as a format."""

from pitboard.parsers.base import Format, mapping
from pitboard.parsers.copilot.conversation import steps
from pitboard.parsers.copilot.event_log import EventLogParser
from pitboard.parsers.copilot.records import request_of

EVENT_LOG = Format(
    name="copilot",
    provider="copilot",
    parser=EventLogParser,
    recognises=lambda record: record.get("type") in ("session.start", "user.message") and "data" in record,
    # Early versions kept each session in one file, named by its id.
    accepts=lambda name: name == "events.jsonl" or (name.endswith(".jsonl") and name.count("-") == 4),
    steps=steps,
    describe_tool=lambda record, tool_id: request_of(mapping(record.get("data"))).telling_text(),
    folders=("*",),
)
