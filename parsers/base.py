"""The contract between a log format and the rest of Pitboard, and helpers for reading untrusted JSON."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from pitboard.parsers.events import Events
from pitboard.parsers.steps import Step

Json = dict[str, Any]
# What careless use of untrusted JSON can raise. A parser may raise none of these but `Malformed`.
MALFORMED = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError)
MOST_TOKENS = 1 << 36  # far above any real figure, and low enough that sums fit in SQLite's integers
LAST_MOMENT = 4e9  # epoch seconds, in the year 2096
REUSED_IDS = "reused_ids"  # the key in a parser's state under which the ledger lists the ids that a relay reuses
UNKNOWN_FORMAT = "its format is not one that this Pitboard knows. A newer Pitboard may read it"
_EPOCH = datetime.fromtimestamp(0, UTC)
_SURROGATE = r"\\u[dD][89a-fA-F].."


class Malformed(ValueError):
    """A line is no sound record. It costs that line and nothing else. Any other exception is a fault of ours."""


class UnknownFormat(OSError):
    """A file is where a tool keeps its logs, but is laid out in another way. It costs that file and nothing else."""

    def __init__(self) -> None:
        super().__init__(0, UNKNOWN_FORMAT)


class Parser(ABC):
    """Reads one file's lines in order. `state` is JSON, and lets a later parser carry on where this one stopped."""

    def __init__(self, path: str, state: Json) -> None:
        self.path = path
        self.state = state
        self.events = Events()
        self.events.reused_ids.update(state.get(REUSED_IDS, ()))
        self.start_over: Json | None = None  # set if earlier lines were misread: the state to read them again with

    @property
    def is_unknown(self) -> bool:
        """Tell whether the lines so far are of a format that it was not written for. The user then gets a notice."""
        return False

    @abstractmethod
    def feed(self, line: bytes, position: int) -> None:
        """Add the line's events to `self.events`, or raise Malformed."""

    @abstractmethod
    def finish(self) -> Events:
        """Sum up the lines fed, and bring `state` up to date."""


class NoLines(Parser):
    """The parser of a format whose logs are all databases or documents."""

    def feed(self, line: bytes, position: int) -> None:
        raise Malformed("this format has no lines")

    def finish(self) -> Events:
        return self.events


class Changes(NamedTuple):
    """What one read of a database or a document found. It may repeat events, and never takes one back."""

    events: Events
    skipped: int = 0  # malformed records, in the whole log
    more: bool = False  # it stopped early, to bound memory
    notice: str = ""  # why a part of it could not be read


class HeldSession(NamedTuple):
    """One of the conversations in a database or a document."""

    path: str
    session: str  # its root's id, if it is a subagent's
    modified: float


class MutableReader(NamedTuple):
    """How to read a log that is a database or a whole document: see mutable_logs.py.

    Each function is given a path, and may raise OSError.
    """

    applies_to: Callable[[str], bool]  # by its name; other logs of the format are appended lines
    recognises: Callable[[str], bool]  # by its content, for a file that the user named
    changes: Callable[[str, Json], Changes]  # since the last read, which it notes in the JSON
    sessions: Callable[[str], list[HeldSession]]
    as_lines: Callable[[str], bytes]  # one session's records, for `Format.steps`
    tool_record: Callable[[str, str], Json]  # given a tool call's id: its record, for `Format.describe_tool`
    changed_ns: Callable[[str], int] = lambda path: 0  # the latest change to other files that the log stands for


class Survey(NamedTuple):
    """What a log could bear on, found without making its events.

    Ids are joined into one string, which takes less than half the memory of many.
    """

    last_at: float  # the latest time on any of its lines
    ids: str = ""  # of its sessions, calls and tool calls, and perhaps of its lines

    @classmethod
    def of(cls, last_at: float, ids: list[str]) -> "Survey":
        return cls(last_at, "\0".join(ids))

    def has_any(self, ids: set[str]) -> bool:
        return not ids.isdisjoint(self.ids.split("\0"))


class Format(NamedTuple):
    """One kind of log: how to find its files, count them and read their conversations."""

    name: str
    provider: str  # the tool that writes it, as `--agent` names it
    parser: Callable[[str, Json], Parser]
    recognises: Callable[[Json], bool]  # given a record of a file that the user named
    accepts: Callable[[str], bool]  # given the name of a file in one of its folders
    steps: Callable[[Iterable[Json]], Iterator[Step]]
    describe_tool: Callable[[Json, str], str]  # given a record and the id of a tool call in it
    accepts_place: Callable[[str], bool] = lambda path: False  # given a whole path, for logs whose names say nothing
    version: int = 1  # raise it when the parser would make other rows of the same log: logs are then read again
    folders: tuple[str, ...] | None = None  # that logs lie in, under a log folder: a name or "*" for each level
    mutable: MutableReader | None = None  # for logs that are databases or whole documents
    companions: Callable[[str], list[str]] = lambda path: []  # the logs of a session's subagents
    described_in: Callable[[str], str] = lambda path: path  # the file whose start gives such a subagent's type
    # This lists the files of a session's conversation, oldest first, each with the offset at which its part ends.
    conversation_files: Callable[[str], list[tuple[str, int | None]]] = lambda path: [(path, None)]
    # This makes a record which says that the conversation now ends at the message with that id.
    ending_at: Callable[[str], Json] | None = None
    # This is given a log's path, its lines and whether their own ids are wanted. It returns None if only reading tells.
    survey: Callable[[str, Iterable[bytes], bool], Survey | None] | None = None


def load(line: bytes) -> Json:
    """Decode a JSON object, or raise Malformed. Broken characters are replaced, and a BOM is ignored."""
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # JavaScript writes half an emoji as a lone surrogate when it cuts a string, and strict JSON refuses that.
        mended = re.sub(_SURROGATE, r"\\ufffd", line.decode("utf-8-sig", "replace"))
        try:
            record = orjson.loads(mended)
        except orjson.JSONDecodeError:
            raise Malformed("not JSON") from None
    if type(record) is not dict:
        raise Malformed("not a JSON object")
    return record


def string(value: Any) -> str:
    """Return the value if it is a string, or else ""."""
    return value if type(value) is str else ""


def first_string(record: Json, *keys: str) -> str:
    """Return the first of these fields that holds some text, or else ""."""
    for key in keys:
        value = record.get(key)
        if value and type(value) is str:
            return value
    return ""


def mapping(value: Any) -> Json:
    """Return the value if it is an object, or else an empty one."""
    return value if type(value) is dict else {}


def required(value: Any) -> Json:
    """Return the value if it is an object, or else raise Malformed."""
    if type(value) is not dict:
        raise Malformed("an object is missing")
    return value


def objects(value: Any) -> list[Json]:
    """Return the objects in a list. Anything but a list has none."""
    if type(value) is not list:
        return []
    return [item for item in value if type(item) is dict]


def as_list(value: Any) -> list[Any]:
    """Return the items of a field that holds either a list or a single item."""
    return value if type(value) is list else [value]


def number(value: Any) -> float | None:
    """Return the value if it is a number that is neither negative nor absurdly large."""
    return value if type(value) in (int, float) and 0 <= value < MOST_TOKENS else None


def whole_number(value: Any) -> int:
    """Return a number without its fraction, or 0 if the value is no `number`."""
    return int(number(value) or 0)


def amount(value: Any) -> int:
    """Return a token count, which is 0 if it is absent. Raise Malformed for anything else that is no count."""
    if type(value) is int and 0 <= value < MOST_TOKENS:
        return value
    if value is None:
        return 0
    if type(value) is float and value.is_integer():
        return amount(int(value))
    raise Malformed("not a token count")


def moment(value: Any, default: float) -> float:
    """Return an ISO 8601 time as epoch seconds, or else the default. A time without a zone is in UTC."""
    try:
        parsed = datetime.fromisoformat(value)
        if parsed.tzinfo is None:
            parsed = parsed.replace(tzinfo=UTC)
        seconds = (parsed - _EPOCH).total_seconds()
    except (TypeError, ValueError):
        return default
    return seconds if 0 < seconds < LAST_MOMENT else default


def epoch_seconds(value: Any) -> float | None:
    """Return the value if it is a plausible time in epoch seconds."""
    seconds = number(value)
    if seconds and seconds < LAST_MOMENT:
        return seconds
    return None


def text_of(content: Any) -> str:
    """Return the text of a message's content, which is a string or a list of blocks."""
    if type(content) is str:
        return content
    return "\n".join(block["text"] for block in objects(content) if type(block.get("text")) is str)
