"""The tables of OpenCode 2, put into the terms of OpenCode 1. A message has a type, and holds its own parts."""

from typing import Any

from pitboard.parsers.base import Json, mapping, number, objects, string, text_of
from pitboard.parsers.opencode.store import (
    INTERRUPTED,
    NOTE,
    TURN_END,
    USER_SHELL,
    Message,
    MessagePart,
    parsed,
    seconds,
)
from pitboard.parsers.opencode.tables import Tables
from pitboard.parsers.sqlite_file import Database, columns

_ROLES = {"user": "user", "assistant": "assistant", "compaction": "assistant", "idle": TURN_END, "shell": USER_SHELL}
_OF_A_TURN = "type IN ('user', 'assistant', 'compaction', 'idle')"


class SecondTables(Tables):
    message_table, order = "session_message", ("seq",)

    def __init__(self, database: Database, session_table: str) -> None:
        super().__init__(database, session_table)
        self._has_first_tables = bool(columns(database, "message"))
        self._has_part_table = bool(columns(database, "session_part"))

    def select(self, where: str, *values: Any) -> list[Message]:
        query = f"SELECT id, session_id, type, seq, time_created, time_updated, data FROM session_message WHERE {where}"
        found = []
        for key, session, kind, place, created, updated, data in self.database.execute(query, values).fetchall():
            message = Message(string(key), string(session), seconds(created), seconds(updated), parsed(data))
            found.append(message._replace(data=self._translated(message, string(kind), place)))
        return found

    def _translated(self, message: Message, kind: str, place: Any) -> Json:
        if not message.data:
            return {}
        data = message.data | {"role": _ROLES.get(kind, NOTE), "type": kind}
        if kind in ("assistant", "compaction"):
            return data | _reply_fields(data, self._model(message) if kind == "compaction" else data.get("model"))
        if kind == "idle" and data.get("outcome") in ("failed", "interrupted"):
            error = {"type": "aborted"} if data["outcome"] == "interrupted" else mapping(data.get("error"))
            before = self._latest_data(message.session, f"{_OF_A_TURN} AND seq < ?", place)
            data |= {"error": _error(error), "repeats_error": "error" in before}
            data["modelID"] = mapping(self._model(message)).get("id")
        return data

    def _model(self, message: Message) -> Any:
        """Return the model of a message, or else of the reply before it. A compaction that failed names none."""
        earlier = "type = 'assistant' AND time_created <= ?"
        return message.data.get("model") or self._latest_data(message.session, earlier, message.created * 1000).get(
            "model"
        )

    def _latest_data(self, session: str, where: str, value: Any) -> Json:
        query = f"SELECT data FROM session_message WHERE session_id = ? AND {where} ORDER BY seq DESC LIMIT 1"
        row = self.database.execute(query, (session, value)).fetchone()
        return parsed(row[0]) if row else {}

    def parts(self, message: Message) -> list[MessagePart]:
        data = message.data
        if data.get("type") == "assistant":
            content = self._content(message)
            is_streaming = message.is_open and "streamed" not in mapping(data.get("time"))
            return [
                _part(message, index, item, is_arriving=is_streaming and index == len(content) - 1)
                for index, item in enumerate(content)
            ]
        if message.is_summary:
            return [_part(message, 0, {"type": "text", "text": data.get("summary_text")}, message.is_open)]
        if message.role in ("user", NOTE):
            text = {"type": "text", "text": data.get("text"), "synthetic": message.role == NOTE}
            return [MessagePart(message.id, message.created, text)]
        return []

    def _content(self, message: Message) -> list[Json]:
        """Return a reply's content. OpenCode takes it from a table of parts where that has any."""
        query = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
        rows = self.database.execute(query, (message.id,)).fetchall() if self._has_part_table else []
        return [parsed(data) for (data,) in rows] or objects(message.data.get("content"))

    def prompt_parts(self, reply: Message) -> list[MessagePart]:
        is_automatic = reply.is_summary and reply.data.get("reason") == "auto"
        return [MessagePart(reply.id, reply.created, {"type": "compaction", "auto": True})] if is_automatic else []

    def part(self, key: str) -> Json:
        messages = self.select("id = ?", key.rpartition(":")[0])
        return next((part.data for message in messages for part in self.parts(message) if part.id == key), {})

    def opening(self, session: str) -> list[Message]:
        return self.select("session_id = ? AND type IN ('user', 'assistant') ORDER BY seq LIMIT 2", session)

    def latest(self, session: str) -> Message | None:
        return next(iter(self.select(f"session_id = ? AND {_OF_A_TURN} ORDER BY seq DESC LIMIT 1", session)), None)

    def summaries(self, session: str) -> list[Message]:
        return self.select("session_id = ? AND type = 'compaction'", session)

    def is_counted_elsewhere(self, message: Message) -> bool:
        """Tell whether the older tables have it. An upgrade copies them, but without some of their figures."""
        if not self._has_first_tables:
            return False
        if self.session_table == "session_v2":
            return bool(self.database.execute("SELECT 1 FROM message WHERE id = ?", (message.id,)).fetchone())
        # Some versions of OpenCode 1 write a session both ways, under different ids.
        return bool(self.database.execute("SELECT 1 FROM message WHERE session_id = ?", (message.session,)).fetchone())


def _reply_fields(data: Json, model: Any) -> Json:
    model, tokens = mapping(model), data.get("tokens")
    fields = {"modelID": model.get("id"), "providerID": model.get("providerID"), "variant": model.get("variant")}
    if type(tokens) is dict:  # the total says that the five figures do not overlap
        figures = [tokens.get(key) for key in ("input", "output", "reasoning")] + [
            *mapping(tokens.get("cache")).values()
        ]
        fields["tokens"] = tokens | {"total": sum(number(figure) or 0 for figure in figures)}
    if "error" in data:
        fields["error"] = _error(mapping(data["error"]))
    if data["type"] == "compaction":
        times = mapping(data.get("time"))
        ended = {} if data.get("status") == "running" else {"completed": times.get("created")}
        fields |= {"summary": True, "summary_text": data.get("summary"), "time": times | ended}
    return fields


def _error(error: Json) -> Json:
    return error | {"name": INTERRUPTED if error.get("type") == "aborted" else error.get("type")}


def _part(message: Message, index: int, item: Json, is_arriving: bool) -> MessagePart:
    times, key = mapping(item.get("time")), f"{message.id}:{index}"
    created = seconds(times.get("created")) or message.created
    if item.get("type") != "tool":
        return MessagePart(key, created, item | {"time": {"end": not is_arriving}})
    state = mapping(item.get("state"))
    metadata = mapping(state.get("metadata"))
    translated = {
        "status": "pending" if state.get("status") == "streaming" else state.get("status"),
        "input": state.get("input"),
        "output": text_of(state.get("content")),
        "error": mapping(state.get("error")).get("message"),
        "metadata": metadata | {"sessionId": metadata.get("sessionID")},
        "time": {"end": times.get("completed")},
    }
    return MessagePart(key, created, {"type": "tool", "tool": item.get("name"), "state": translated})
