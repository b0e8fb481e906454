"""Records as objects with typed fields. A field that no shape names is checked as JSON, and never built.

A shape is a plain class whose annotated fields all have defaults. msgspec decodes to it several times faster than to
dicts, but takes as long to import as a hook takes to run. So `conform` builds the same objects from a dict: in a
process that has read little, and for any line that msgspec refuses.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Generic, NewType, TypeVar, Union, cast, get_args, get_origin

from pitboard.parsers.base import MOST_TOKENS, Json, moment

Count = NewType("Count", int)  # of tokens
WORTH_IMPORTING = 3 << 20  # bytes read in this process
S = TypeVar("S", bound="Shape")


class Shape:
    pass


def expect_much() -> None:
    """For a process that knows that it will read enough to make the import worth it."""
    global WORTH_IMPORTING
    WORTH_IMPORTING = 0


def _choices(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (UnionType, Union) else (kind,)


def _is_shape(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Shape)


def _time(text: str) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if (seconds := moment(text, 0)) else None


def _builder(kind: Any) -> tuple[type, Callable[[Any], Any] | None]:
    """The type that JSON gives a value of this kind, and what turns one into the other."""
    if _is_shape(kind):
        return dict, lambda value: conform(kind, value)
    if get_origin(kind) is list:
        (item,) = get_args(kind)
        return list, lambda values: [conform(item, value) for value in values if type(value) is dict]
    return (str, _time) if kind is datetime else (int if kind is Count else kind, None)


@cache
def _builders(shape: type) -> list[tuple[str, dict[type, Callable[[Any], Any] | None] | None]]:
    fields = shape.__annotations__.items()
    return [(name, None if kind is Any else dict(map(_builder, _choices(kind)))) for name, kind in fields]


def conform(shape: type[S], record: Json) -> S:
    """A field of the wrong type keeps its default."""
    made = shape()
    fields = vars(made)
    for name, builders in _builders(cast(type, shape)):
        if (value := record.get(name)) is None:
            continue
        if builders is None:
            fields[name] = value
        elif type(value) in builders:
            fields[name] = build(value) if (build := builders[type(value)]) else value
    return made


def _for_msgspec(kind: Any) -> Any:
    import msgspec

    if len(choices := _choices(kind)) > 1:
        return reduce(or_, map(_for_msgspec, choices))
    if get_origin(kind) is list:
        return list.__class_getitem__(_for_msgspec(get_args(kind)[0]))
    if _is_shape(kind):
        fields = [(name, _for_msgspec(each), getattr(kind, name)) for name, each in kind.__annotations__.items()]
        return msgspec.defstruct(kind.__name__, fields, gc=False)
    if kind is Count:
        return Annotated[int, msgspec.Meta(ge=0, lt=MOST_TOKENS)]
    return Annotated[datetime, msgspec.Meta(tz=True)] if kind is datetime else kind


class LineDecoder(Generic[S]):
    """Call `strictly`, and if that raises one of REFUSED, `conform` the line's dict."""

    REFUSED = (ValueError, RecursionError)

    def __init__(self, shape: type[S]) -> None:
        self._shape, self._read = shape, 0
        self.strictly: Callable[[bytes], S] = self._until_worth_importing

    def _until_worth_importing(self, line: bytes) -> S:
        self._read += len(line)
        if self._read < WORTH_IMPORTING:
            raise ValueError("too little has been read")
        import msgspec

        self.strictly = msgspec.json.Decoder(_for_msgspec(self._shape)).decode
        return self.strictly(line)
