"""The JSON files of OpenCode before 1.2. An upgrade leaves them in place, and does not always copy them.

Under `storage`, a session is `session/<project>/<id>.json`, its messages are in `message/<id>/`, and each message's
parts are in `part/<its id>/`. The session's own file stands for them all.
"""

import os
import time
from contextlib import suppress

from pitboard.parsers.base import Json, mapping, string
from pitboard.parsers.opencode.store import Message, MessagePart, Store, StoredSession, parsed, seconds

_AT_REST_NS = 86_400 * 10**9


def is_session_file(path: str) -> bool:
    *_, storage, kind, _, name = ["", "", "", *path.split(os.sep)]
    return (storage, kind) == ("storage", "session") and name.endswith(".json")


def id_of(path: str) -> str:
    return os.path.basename(path).removesuffix(".json")


def _storage_of(session_file: str) -> str:
    return os.path.dirname(os.path.dirname(os.path.dirname(session_file)))


def _files_in(folder: str) -> list[str]:
    """Return them in the order of their ids, which is that of time."""
    try:
        return sorted(os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".json"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _load(path: str) -> Json:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return parsed(file.read())
    return {}


def _changed_ns(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return 0


def last_change_ns(session_file: str) -> int:
    """Return when a session's messages last changed. A reply is rewritten in place, which its folder does not show."""
    storage = _storage_of(session_file)
    folder = os.path.join(storage, "message", id_of(session_file))
    times = [_changed_ns(folder)]
    if time.time_ns() - times[0] < _AT_REST_NS:
        with suppress(OSError):
            for message in _files_in(folder)[-2:]:
                parts = _files_in(os.path.join(storage, "part", id_of(message)))
                times += map(_changed_ns, [message, *parts])
    return max(times)


class Files(Store):
    """One session and its relatives, which lie in the same project's folder."""

    title_rank = 1  # a database that has the session too has its latest title

    def __init__(self, session_file: str) -> None:
        self._project, self._storage = os.path.dirname(session_file), _storage_of(session_file)
        self._messages: dict[str, list[Message]] = {}

    def path_of(self, session: str) -> str:
        return os.path.join(self._project, f"{session}.json")

    def session(self, key: str) -> StoredSession | None:
        if not os.path.exists(self.path_of(key)):
            return None
        info = _load(self.path_of(key))
        return StoredSession(
            id=key,
            parent=os.path.basename(string(info.get("parentID"))),
            folder=string(info.get("directory")),
            title=string(info.get("title")),
            version=string(info.get("version")),
            created=seconds(mapping(info.get("time")).get("created")),
            undone_from=string(mapping(info.get("revert")).get("messageID")),
        )

    def messages(self, session: str) -> list[Message]:
        if session not in self._messages:
            found = (_message(path, session) for path in _files_in(os.path.join(self._storage, "message", session)))
            self._messages[session] = sorted(found, key=lambda message: (message.created, message.id))
        return self._messages[session]

    def parts(self, message: Message) -> list[MessagePart]:
        return self._parts(message.id, message.created)

    def prompt_parts(self, reply: Message) -> list[MessagePart]:
        prompt = string(reply.data.get("parentID"))
        return self._parts(prompt, reply.created) if prompt.isidentifier() else []

    def _parts(self, message: str, at: float) -> list[MessagePart]:
        found = []
        for path in _files_in(os.path.join(self._storage, "part", message)):
            data = _load(path)
            times = mapping(mapping(data.get("state")).get("time") or data.get("time"))
            found.append(MessagePart(id_of(path), seconds(times.get("start")) or at, data))
        return found

    def part(self, session: str, key: str) -> Json:
        """Look through the session's messages, the latest first."""
        for message in reversed(_files_in(os.path.join(self._storage, "message", session))):
            if data := _load(os.path.join(self._storage, "part", id_of(message), f"{key}.json")):
                return data
        return {}

    def every_id(self) -> list[str]:
        return [id_of(path) for path in _files_in(self._project)]


def _message(path: str, session: str) -> Message:
    data = _load(path)
    return Message(
        id_of(path), session, seconds(mapping(data.get("time")).get("created")), _changed_ns(path) / 1e9, data
    )
