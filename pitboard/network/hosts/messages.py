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
SILENCE_SECONDS = 45  # after which either end gives the other up
GREETING = re.compile(rb"pitboard-remote ([\w.+-]{1,40}) (\w{8}) (\d{1,12})\r?\n")  # version, build, clock
STYLES = ("bold", "dim", "italic", "underline", "reverse", "strike")
_MOST_ALERTS, _MOST_SPANS = 50, 50_000
_MOST_WINDOWS, _MOST_READINGS = 200, 20_000
_LONGEST_WORDS = 2000
_LARGEST_NUMBER = 10**11  # as a time, it is still a date
_Value = TypeVar("_Value")


class Watch(Struct, tag=True, frozen=True):
    """Asks for the board: once, or whenever it changes. A later one replaces it."""

    follow: bool
    ended: int = 0
    sought: str = ""
    provider: str | None = None


class Known(Struct, tag=True):
    """Asks for the calls of sessions active since then, but for those whose marks the asker has."""

    since: float
    marks: dict[str, str]


class HostRequest(Struct, tag=True):
    number: int
    operation: str
    arguments: list[Any]


class Ping(Struct, tag=True):
    """The host sends each one back."""


ScreenAction = Literal["open", "hand_off"]


class OpenScreen(Struct, tag=True):
    """Has the host run one of an agent's screens, in the place of any before it."""

    number: int
    session: str
    action: ScreenAction
    width: int
    height: int
    theme: str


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
    """One piece of news from a screen."""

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
    session: HostSession
    since: float | None
    calls: tuple[PricedCall, ...]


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
_FROM_HOST = msgspec.json.Decoder(FromHost, strict=False)  # SQLite gives 0 and 1 for booleans


def line_of(message: ToHost | FromHost) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def from_host(line: bytes) -> FromHost:
    """Raises ValueError."""
    try:
        sent: FromHost = _FROM_HOST.decode(line)
        _check(message := bounded(sent, whole_texts=isinstance(sent, Frame) and not sent.lines))
    except (msgspec.MsgspecError, RecursionError, ArithmeticError, LookupError) as error:
        raise ValueError(str(error)) from None
    return message


def _check(message: FromHost) -> None:
    match message:
        case BoardNews(board):
            if len(board.agents) > MOST_AGENTS or len(board.limits) > _MOST_WINDOWS:
                raise ValueError("its board is too large")
            board.as_json()  # which divides by what must not be 0
        case AlertsNews(alerts) if len(alerts) > _MOST_ALERTS:
            raise ValueError("it has too many alerts")
        case Frame(lines=lines) if len(lines) + sum(map(len, lines)) > _MOST_SPANS:
            raise ValueError("its screen is too large")
        case ReadingsNews(accounts):
            minutes = [reading.minutes for account in accounts for reading in account.readings]
            if len(accounts) * len({*minutes}) > _MOST_WINDOWS or len(minutes) > _MOST_READINGS or 0 in minutes:
                raise ValueError("no plan has such readings")


def bounded(value: _Value, whole_texts: bool = False) -> _Value:
    """With no control character, and no number too large to draw. Texts become one line, unless `whole_texts`."""

    def cut(item: Any) -> Any:
        if item is None or isinstance(item, bool | Enum):
            return item
        if isinstance(item, int | float):
            return item if abs(item) <= _LARGEST_NUMBER else type(item)(_LARGEST_NUMBER if item > 0 else 0)
        if isinstance(item, str):
            return plain(item) if whole_texts else plain(item[:_LONGEST_WORDS]).replace("\n", " ").replace("\t", " ")
        if isinstance(item, tuple | list | set | frozenset):
            return getattr(item, "_make", type(item))(map(cut, item))
        if isinstance(item, dict):
            return {cut(key): cut(each) for key, each in item.items()}
        if isinstance(item, Struct):
            return type(item)(*map(cut, msgspec.structs.astuple(item)))
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            return dataclasses.replace(item, **{f.name: cut(getattr(item, f.name)) for f in dataclasses.fields(item)})
        return item

    result: _Value = cut(value)
    return result


@cache
def build() -> str:
    """Tells apart two installs from git that have one version number and different fields."""

    def names(kind: Any) -> list[Any]:
        fields = [(field.name, names(field.type)) for field in getattr(kind, "fields", ())]
        inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
        inner += [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
        members = [each.value for each in kind.cls] if isinstance(kind, msgspec.inspect.EnumType) else []
        return [*fields, *members, *sorted((names(each) for each in inner if each), key=repr)]

    return f"{crc32(repr(names(msgspec.inspect.type_info(ToHost | FromHost))).encode()):08x}"


def greeting(now: float) -> bytes:
    """It starts a line of its own, whatever the login scripts have printed."""
    return f"\npitboard-remote {__version__} {build()} {now:.0f}\n".encode()
