"""The database, as a format."""

from pitboard.parsers.base import Format, InPlace, NoLines
from pitboard.parsers.opencode.changes import changes
from pitboard.parsers.opencode.conversation import as_lines, every_session, steps, subagent_sessions, tool_record
from pitboard.parsers.opencode.database import is_database
from pitboard.parsers.opencode.parts import request_of

DATABASE = Format(
    name="opencode",
    provider="opencode",
    parser=NoLines,
    recognises=lambda record: False,
    accepts=lambda name: name.startswith("opencode") and name.endswith(".db"),
    steps=steps,
    describe_tool=lambda record, tool_id: request_of(record).telling_text(),
    companions=subagent_sessions,
    folders=(),
    in_place=InPlace(lambda path: True, is_database, changes, every_session, as_lines, tool_record),
)
