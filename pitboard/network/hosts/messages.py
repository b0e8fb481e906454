"""What crosses ssh: Pitboard's own typed values, as one line of JSON each.

The types are the whole format, so both ends must be of one build. Whatever arrives is checked against them, and its
texts and numbers are cut to size.
"""

import dataclasses
import re
from enum import Enum, StrEnum
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from pitboard import __version__
from pitboard.alerts.outbox import Alert
from pitboard.board.model import Board
from pitboard.ledger.host_calls import HostSession, PricedCall
from pitboard.parsers.events import Reading
from pitboard.support.text import plain

LONGEST_LINE = 8 << 20
MOST_AGENTS = 1000
PING_SECONDS = 10
SILENCE_SECONDS = 45  # After this, either end gives the other up.
GREETING = re.compile(rb"pitboard-remote (?P<version>[\w.+-]{1,40}) (?P<build>\w{8}) (?P<clock>\d{1,12})\r?\n")
STYLES = ("bold", "dim", "italic", "underline", "reverse", "strike")
_MOST_ALERTS = 50
_MOST_SPANS = 50_000
_MOST_WINDOWS = 200
_MOST_READINGS = 20_000
_LONGEST_TEXT = 2000
_LARGEST_NUMBER = 10**11  # Read as a time, this is still a valid date.
_Value = TypeVar("_Value")


class Watch(Struct, tag=True, frozen=True):
    """Asks for the board: once, or whenever it changes. A later one replaces it."""

    follow: bool
    ended: int = 0
    sought: str = ""
    provider: str | None = None


class Known(Struct, tag=True):
    """Asks for the calls of the sessions that have been active since a time, except those that the asker has."""

    since: float
    fingerprints: dict[str, str]  # by session; each changes when the session's calls or their prices do


class HostRequest(Struct, tag=True):
    """Asks the host to perform an operation. The Answer has the same number."""

    number: int
    operation: str
    arguments: list[Any]


class Ping(Struct, tag=True):
    """The host sends each one back."""


ScreenAction = Literal["open", "hand_off"]


class OpenScreen(Struct, tag=True):
    """Asks the host to run one of an agent's screens, which replaces any that is open."""

    number: int
    session: str
    action: ScreenAction
    width: int
    height: int
    theme: str
    at: float | None = None  # the moment at which to open the session, which may be one that has left the board


class Gesture(StrEnum):
    KEY = "key"
    PASTE = "paste"
    CLICK = "click"
    SCROLL_UP = "scroll_up"
    SCROLL_DOWN = "scroll_down"
    RESIZE = "resize"
    LEAVE = "leave"


class ScreenInput(Struct, tag=True):
    number: int
    gesture: Gesture
    name: str = ""  # of a key
    text: str = ""
    x: int = 0
    y: int = 0


class Span(NamedTuple):
    text: str
    colour: int | None
    background: int | None
    flags: int  # a bit for each of STYLES


class Frame(Struct, tag=True):
    """What a screen that runs on the host shows, has copied, or refuses, or that it has closed."""

    number: int
    lines: tuple[tuple[Span, ...], ...] = ()
    copied: str = ""
    is_last: bool = False
    refusal: str = ""


class AlertsNews(Struct, tag=True):
    alerts: tuple[Alert, ...]


class BoardNews(Struct, tag=True):
    board: Board


class CallsPart(NamedTuple):
    """Some of a session's calls. They replace those from `since` on, or with None add to the part before."""

    session: HostSession
    since: float | None
    calls: tuple[PricedCall, ...]

    @property
    def size(self) -> int:
        """Count its calls, and one more for the session, so that parts without calls also count against a limit."""
        return len(self.calls) + 1


class CallsNews(Struct, tag=True):
    parts: tuple[CallsPart, ...]


class AccountReadings(NamedTuple):
    provider: str
    account: str
    readings: tuple[Reading, ...]


class ReadingsNews(Struct, tag=True):
    accounts: tuple[AccountReadings, ...]


class Settled(Struct, tag=True):
    """All that was asked for once has been sent."""


class Answer(Struct, tag=True):
    number: int
    value: msgspec.Raw = msgspec.Raw(b"null")
    refusal: str = ""


ToHost = Watch | Known | HostRequest | OpenScreen | ScreenInput | Ping
FromHost = BoardNews | CallsNews | ReadingsNews | AlertsNews | Frame | Settled | Answer | Ping
_FROM_HOST = msgspec.json.Decoder(FromHost, strict=False)  # SQLite gives 0 and 1 for booleans.


def line_of(message: ToHost | FromHost) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def from_host(line: bytes) -> FromHost:
    """Decode a line from a host and cut its values to size. Raise ValueError if it cannot be used."""
    try:
        sent: FromHost = _FROM_HOST.decode(line)
        # A frame without lines carries text to copy, which must stay whole.
        message = bounded(sent, whole_texts=isinstance(sent, Frame) and not sent.lines)
        _check(message)
    except (msgspec.MsgspecError, RecursionError, ArithmeticError, LookupError) as error:
        raise ValueError(str(error)) from None
    return message


def _check(message: FromHost) -> None:
    """Raise an error for a message that is too large, or that would break the board."""
    match message:
        case BoardNews(board):
            if len(board.agents) > MOST_AGENTS or len(board.limits) > _MOST_WINDOWS:
                raise ValueError("its board is too large")
            board.as_json()  # This raises if a number that the board divides by is 0.
        case AlertsNews(alerts) if len(alerts) > _MOST_ALERTS:
            raise ValueError("it has too many alerts")
        case Frame(lines=lines) if len(lines) + sum(map(len, lines)) > _MOST_SPANS:
            raise ValueError("its screen is too large")
        case ReadingsNews(accounts):
            minutes = [reading.minutes for account in accounts for reading in account.readings]
            windows = len(accounts) * len(set(minutes))
            if windows > _MOST_WINDOWS or len(minutes) > _MOST_READINGS or 0 in minutes:
                raise ValueError("no plan has such readings")


def bounded(value: _Value, whole_texts: bool = False) -> _Value:
    """Return a copy with no control character in any text, and no number too large to draw.

    Each text is also cut to one line of limited length, unless `whole_texts` is set.
    """

    def cut(item: Any) -> Any:
        if item is None or isinstance(item, bool | Enum):
            return item
        if isinstance(item, int | float):
            return _bounded_number(item)
        if isinstance(item, str):
            if whole_texts:
                return plain(item)
            return plain(item[:_LONGEST_TEXT]).replace("\n", " ").replace("\t", " ")
        if isinstance(item, tuple | list | set | frozenset):
            rebuild = getattr(item, "_make", type(item))  # A NamedTuple is built from an iterable by `_make`.
            return rebuild(map(cut, item))
        if isinstance(item, dict):
            return {cut(key): cut(each) for key, each in item.items()}
        if isinstance(item, Struct):
            return type(item)(*map(cut, msgspec.structs.astuple(item)))
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            fields = {field.name: cut(getattr(item, field.name)) for field in dataclasses.fields(item)}
            return dataclasses.replace(item, **fields)
        return item

    result: _Value = cut(value)
    return result


def _bounded_number(number: float) -> float:
    if abs(number) <= _LARGEST_NUMBER:
        return number
    return type(number)(_LARGEST_NUMBER if number > 0 else 0)


def greeting(now: float) -> bytes:
    """Return the host's first line. It starts with a line break, because a login script's output may lack one."""
    return f"\npitboard-remote {__version__} {build()} {now:.0f}\n".encode()


@cache
def build() -> str:
    """Return a checksum of the messages' fields, which tells apart two installs from git with one version number."""
    shape = _shape(msgspec.inspect.type_info(ToHost | FromHost))
    return f"{crc32(repr(shape).encode()):08x}"


def _shape(kind: Any) -> list[Any]:
    """List the names of a type's fields and enum members, and those of all the types within it."""
    shape: list[Any] = [(field.name, _shape(field.type)) for field in getattr(kind, "fields", ())]
    if isinstance(kind, msgspec.inspect.EnumType):
        shape += [member.value for member in kind.cls]
    inner = [getattr(kind, "item_type", None), getattr(kind, "value_type", None)]
    inner += [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    return shape + sorted((_shape(each) for each in inner if each), key=repr)
