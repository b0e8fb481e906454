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
LAST_MOMENT = 4e9
REUSED_IDS = "reused_ids"  # the key under which the ledger tells a parser of them, in its state


class Malformed(ValueError):
    """A line is no sound record. It costs that line and nothing else. Any other exception is a fault of ours."""


class Parser(ABC):
    """Reads one file's lines in order. `state` is JSON, and lets a later parser carry on where this one stopped."""

    def __init__(self, path: str, state: Json) -> None:
        self.path = path
        self.state = state
        self.events = Events()
        self.events.reused_ids.update(state.get(REUSED_IDS, ()))
        self.start_over: Json | None = None  # set if earlier lines were misread: the state to read them again with

    @abstractmethod
    def feed(self, line: bytes, position: int) -> None:
        """Add the line's events to `self.events`, or raise Malformed."""

    @abstractmethod
    def finish(self) -> Events:
        """Sum up the lines fed, and bring `state` up to date."""


class Format(NamedTuple):
    name: str
    provider: str  # the tool that writes it, as `--agent` names it
    parser: Callable[[str, Json], Parser]
    recognises: Callable[[Json], bool]  # given a record of a file that the user named
    accepts: Callable[[str], bool]  # given the name of a file in one of its folders
    steps: Callable[[Iterable[Json]], Iterator[Step]]
    describe_tool: Callable[[Json, str], str]  # given a record and the id of a tool call in it
    version: int = 1  # raise it when the parser would make other rows of the same log: logs are then read again
    home_files: tuple[str, ...] = ()  # files of a home, outside its log folders, that the parser reads too
    companions: Callable[[str], list[str]] = lambda path: []  # the logs of a session's subagents
    # The files that hold a session's conversation, oldest first, each with the offset at which its part ends.
    history: Callable[[str], list[tuple[str, int | None]]] = lambda path: [(path, None)]


def load(line: bytes) -> Json:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # JavaScript writes half an emoji as a lone surrogate when it cuts a string, and strict JSON refuses that.
        try:
            record = orjson.loads(re.sub(r"\\u[dD][89a-fA-F]..", r"\\ufffd", line.decode("utf-8-sig", "replace")))
        except orjson.JSONDecodeError:
            raise Malformed("not JSON") from None
    if type(record) is not dict:
        raise Malformed("not a JSON object")
    return record


def string(value: Any) -> str:
    return value if type(value) is str else ""


def mapping(value: Any) -> Json:
    return value if type(value) is dict else {}


def required(value: Any) -> Json:
    if type(value) is not dict:
        raise Malformed("an object is missing")
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def number(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < MOST_TOKENS else None


def amount(value: Any) -> int:
    """A token count. Absent is 0; anything else that is no count spoils the record."""
    if type(value) is int and 0 <= value < MOST_TOKENS:
        return value
    if value is None:
        return 0
    if type(value) is float and value.is_integer():
        return amount(int(value))
    raise Malformed("not a token count")


def moment(value: Any, default: float) -> float:
    try:
        parsed = datetime.fromisoformat(value)
        seconds = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError):
        return default
    return seconds if 0 < seconds < LAST_MOMENT else default


def epoch_seconds(value: Any) -> float | None:
    seconds = number(value)
    return seconds if seconds and seconds < LAST_MOMENT else None


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if type(content) is str:
        return content
    return "\n".join(block["text"] for block in objects(content) if type(block.get("text")) is str)
