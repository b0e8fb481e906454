"""The tables of OpenCode 1.2 and later, and what those of version 2 have in common with them."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pitboard.parsers.base import Json, mapping, number, string
from pitboard.parsers.opencode.store import Message, MessagePart, Store, StoredSession, parsed, seconds
from pitboard.parsers.sqlite_file import Database, columns, named_rows

_IS_SUMMARY = "CASE WHEN json_valid(data) THEN json_type(data, '$.summary') = 'true' END"


class Tables(Store):
    message_table: str
    order: tuple[str, ...]  # the columns that sort a session's messages

    def __init__(self, database: Database, session_table: str) -> None:
        self.database, self.session_table = database, session_table

    def select(self, where: str, *values: Any) -> list[Message]:
        query = f"SELECT id, session_id, time_created, time_updated, data FROM {self.message_table} WHERE {where}"
        return [
            Message(string(key), string(session), seconds(created), seconds(updated), parsed(data))
            for key, session, created, updated, data in self.database.execute(query, values)
        ]

    def last_row(self, table: str) -> int:
        return int(number(self.database.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0]) or 0)

    def session(self, key: str) -> StoredSession | None:
        for row in named_rows(self.database, f"SELECT * FROM {self.session_table} WHERE id = ?", key):
            return StoredSession(
                id=key,
                parent=string(row["parent_id"]),
                folder=string(row["directory"]),
                title=string(row["title"]),
                version=string(row.get("version")),
                agent=string(row.get("agent")),
                created=seconds(row["time_created"]),
                undone_from=string(parsed(row.get("revert")).get("messageID")),
            )
        return None

    def messages(self, session: str) -> list[Message]:
        return self.select(f"session_id = ? ORDER BY {', '.join(self.order)}", session)

    @abstractmethod
    def part(self, key: str) -> Json: ...

    def with_new_parts(self, state: Json) -> list[Message]:
        """Return the messages that have gained parts since the last time, which it notes in `state`."""
        return []

    def undone(self, session: str, counted: dict[str, int]) -> Iterator[tuple[Message, list[MessagePart]]]:
        """Return the messages that an undo has deleted, where they can still be found."""
        return iter(())


class FirstTables(Tables):
    message_table, order = "message", ("time_created", "id")

    def parts(self, message: Message) -> list[MessagePart]:
        return self._parts(message.id)

    def prompt_parts(self, reply: Message) -> list[MessagePart]:
        return self._parts(string(reply.data.get("parentID")))

    def _parts(self, message: str) -> list[MessagePart]:
        query = "SELECT id, time_created, data FROM part WHERE message_id = ? ORDER BY id"
        rows = self.database.execute(query, (message,))
        return [MessagePart(string(key), seconds(created), parsed(data)) for key, created, data in rows]

    def part(self, key: str) -> Json:
        row = self.database.execute("SELECT data FROM part WHERE id = ?", (key,)).fetchone()
        return parsed(row[0]) if row else {}

    def opening(self, session: str) -> list[Message]:
        return self.select("session_id = ? ORDER BY time_created, id LIMIT 2", session)

    def latest(self, session: str) -> Message | None:
        return next(iter(self.select("session_id = ? ORDER BY time_created DESC, id DESC LIMIT 1", session)), None)

    def summaries(self, session: str) -> list[Message]:
        return self.select(f"session_id = ? AND {_IS_SUMMARY}", session)

    def with_new_parts(self, state: Json) -> list[Message]:
        newest = self.last_row("part")
        since, state["part"] = state.get("part", newest), newest
        return self.select("id IN (SELECT message_id FROM part WHERE rowid > ?)", since)

    def undone(self, session: str, counted: dict[str, int]) -> Iterator[tuple[Message, list[MessagePart]]]:
        """Find them in the history of changes that newer versions keep.

        `counted` has how many each session had lost when it was last read, since that history is long.
        """
        if {"aggregate_id", "type", "seq", "data"} - columns(self.database, "event"):
            return
        removed = {string(event.get("messageID")) for event in self._history(session, "message.removed.1")} - {""}
        if len(removed) == counted.get(session, 0):
            return
        counted[session] = len(removed)
        last: dict[str, Json] = {}
        their_parts: dict[str, dict[str, MessagePart]] = defaultdict(dict)
        for event in self._history(session, "message.updated.1"):
            key = string(mapping(event.get("info")).get("id"))
            if key in removed:
                last[key] = event["info"]
        for event in self._history(session, "message.part.updated.1"):
            data = mapping(event.get("part"))
            key, part = (
                string(data.get("messageID")),
                MessagePart(string(data.get("id")), seconds(event.get("time")), data),
            )
            if key in removed:
                their_parts[key][part.id] = part
        for key, data in last.items():
            created = seconds(mapping(data.get("time")).get("created"))
            yield Message(key, session, created, created, data), list(their_parts[key].values())

    def _history(self, session: str, kind: str) -> Iterator[Json]:
        query = "SELECT data FROM event WHERE aggregate_id = ? AND type = ? ORDER BY seq"
        return (parsed(data) for (data,) in self.database.execute(query, (session, kind)))
