"""A place in which OpenCode keeps sessions. Whatever its layout, it answers in the terms of OpenCode 1.

A message keeps its id when OpenCode moves it from files into its database, and from there into the tables of version 2.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, NamedTuple

from pitboard.parsers.base import LAST_MOMENT, Json, Malformed, load, mapping, string

_DEEPEST = 32  # subagents of subagents


def parsed(data: Any) -> Json:
    """Return the JSON object in a column or a file, or an empty one if it holds none."""
    with suppress(Malformed):
        return load(data if type(data) is bytes else string(data).encode())
    return {}


def seconds(milliseconds: Any) -> float:
    is_time = type(milliseconds) in (int, float) and 0 < milliseconds < LAST_MOMENT * 1000
    return float(milliseconds / 1000) if is_time else 0.0


class StoredSession(NamedTuple):
    id: str
    parent: str = ""
    folder: str = ""
    title: str = ""
    version: str = ""  # of the OpenCode that began it
    agent: str = ""
    created: float = 0
    undone_from: str = ""  # a message. It and those after it stay until the next prompt


class Message(NamedTuple):
    """One prompt, one model response, or a note such as the end of a turn."""

    id: str
    session: str
    created: float
    updated: float
    data: Json

    @property
    def role(self) -> str:
        return string(self.data.get("role"))

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant"

    @property
    def is_summary(self) -> bool:
        return self.data.get("summary") is True

    @property
    def completed(self) -> float:
        return seconds(mapping(self.data.get("time")).get("completed"))

    @property
    def is_open(self) -> bool:
        return self.is_reply and not mapping(self.data.get("time")).get("completed")

    @property
    def error(self) -> Json:
        return mapping(self.data.get("error"))

    @property
    def was_interrupted(self) -> bool:
        return self.error.get("name") == INTERRUPTED


class MessagePart(NamedTuple):
    id: str
    created: float
    data: Json


INTERRUPTED = "MessageAbortedError"
TURN_END, USER_SHELL, NOTE = "turn end", "user's shell", "note"  # as roles, for what only OpenCode 2 has messages for


class Store(ABC):
    title_rank = 2

    @abstractmethod
    def session(self, key: str) -> StoredSession | None: ...

    @abstractmethod
    def messages(self, session: str) -> list[Message]:
        """Return them all, the oldest first."""

    @abstractmethod
    def parts(self, message: Message) -> list[MessagePart]: ...

    @abstractmethod
    def prompt_parts(self, reply: Message) -> list[MessagePart]:
        """Return the parts of the message that asked for this reply."""

    def opening(self, session: str) -> list[Message]:
        """Return the first prompt and the first reply."""
        return self.messages(session)[:2]

    def latest(self, session: str) -> Message | None:
        """Return the last message that says how the session stands."""
        return next(reversed(self.messages(session)), None)

    def summaries(self, session: str) -> list[Message]:
        return [message for message in self.messages(session) if message.is_summary]

    def is_counted_elsewhere(self, message: Message) -> bool:
        return False

    def root_of(self, key: str) -> str:
        for _ in range(_DEEPEST):
            session = self.session(key)
            if not (session and session.parent):
                break
            key = session.parent
        return key
