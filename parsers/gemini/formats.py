"""The chat file, as a format."""

from pitboard.parsers.base import Format, MutableReader
from pitboard.parsers.gemini.chat import ChatParser, document_changes
from pitboard.parsers.gemini.chat_files import (
    document_as_lines,
    document_session,
    is_chat_document,
    is_document,
    is_subagent_document,
    session_files,
    subagent_files,
)
from pitboard.parsers.gemini.conversation import describe_tool, document_tool_record, steps

CHAT = Format(
    name="gemini",
    provider="gemini",
    parser=ChatParser,
    recognises=lambda record: "sessionId" in record and "projectHash" in record,
    accepts=lambda name: name.endswith(".jsonl") or (name.startswith("session-") and is_document(name)),
    accepts_place=is_subagent_document,
    version=3,
    steps=steps,
    describe_tool=describe_tool,
    companions=subagent_files,
    conversation_files=lambda path: [(each, None) for each in session_files(path)],
    folders=("*", "chats", "*"),
    mutable=MutableReader(
        is_document, is_chat_document, document_changes, document_session, document_as_lines, document_tool_record
    ),
)
