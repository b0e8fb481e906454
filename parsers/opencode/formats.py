"""The database and the older files, as a format."""

from pitboard.parsers.base import Format, MutableReader, NoLines
from pitboard.parsers.opencode import files, sessions
from pitboard.parsers.opencode.changes import changes
from pitboard.parsers.opencode.conversation import as_lines, steps
from pitboard.parsers.opencode.parts import request_of

DATABASE = Format(
    name="opencode",
    provider="opencode",
    parser=NoLines,
    recognises=lambda record: False,
    accepts=lambda name: name.startswith("opencode") and name.endswith(".db"),
    accepts_place=files.is_session_file,
    steps=steps,
    describe_tool=lambda record, tool_id: request_of(record).telling_text(),
    version=3,
    companions=sessions.subagent_sessions,
    folders=("storage", "session", "*"),
    mutable=MutableReader(
        applies_to=lambda path: True,
        recognises=sessions.is_store,
        changes=changes,
        sessions=sessions.every_session,
        as_lines=as_lines,
        tool_record=sessions.tool_record,
        changed_ns=lambda path: files.last_change_ns(path) if files.is_session_file(path) else 0,
    ),
)
