"""The event log and the database beside it, as a format."""

from pitboard.parsers.base import Format, MutableReader, mapping
from pitboard.parsers.copilot import session_store
from pitboard.parsers.copilot.conversation import steps
from pitboard.parsers.copilot.event_log import EventLogParser
from pitboard.parsers.copilot.records import request_of


def _accepts(name: str) -> bool:
    # Early versions kept each session in one file, named by its id.
    return name in ("events.jsonl", "session-store.db") or (name.endswith(".jsonl") and name.count("-") == 4)


EVENT_LOG = Format(
    name="copilot",
    provider="copilot",
    parser=EventLogParser,
    recognises=lambda record: record.get("type") in ("session.start", "user.message") and "data" in record,
    accepts=_accepts,
    steps=steps,
    describe_tool=lambda record, tool_id: request_of(mapping(record.get("data"))).telling_text(),
    version=3,
    folders=("*",),
    # The database has only figures. Conversations are read from the event logs.
    mutable=MutableReader(
        applies_to=lambda path: path.endswith(".db"),
        recognises=session_store.is_store,
        changes=session_store.changes,
        sessions=lambda path: [],
        as_lines=lambda path: b"",
        tool_record=lambda path, tool_id: {},
    ),
)
