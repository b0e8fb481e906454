"""Small versioned JSON files that hooks, commands and the monitor share: one folder a kind, one file a key."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from enum import Enum
from types import UnionType
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_origin

import orjson

from pitboard.support.files import locked, names_in, remove, remove_older_than, safe_name, write_atomically
from pitboard.support.home import Home

Record = TypeVar("Record", bound=NamedTuple)
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]


class StateFiles(Generic[Record]):
    """`upgrades[0]` turns the fields of version 1 into those of version 2, and so on. A file without a version is 1.

    A new field with a default needs no upgrade. A damaged file, or one of a later version, reads as none.
    """

    def __init__(self, folder: str, kind: type[Record], upgrades: tuple[Upgrade, ...] = ()) -> None:
        self.folder, self._kind, self._upgrades = folder, kind, upgrades
        self._version = len(upgrades) + 1

    def path(self, home: Home, key: object, suffix: str = ".json") -> str:
        return home.path(self.folder, safe_name(str(key)) + suffix)

    def load(self, home: Home, key: object) -> Record | None:
        with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            with open(self.path(home, key), "rb") as file:
                fields = orjson.loads(file.read())
            if 1 <= (version := fields.pop("version", 1)) <= self._version:
                for upgrade in self._upgrades[version - 1 :]:
                    fields = upgrade(fields)
                record: Record = decode(self._kind, fields)
                return record
        return None

    def save(self, home: Home, key: object, record: Record) -> None:
        home.make(self.folder)
        write_atomically(self.path(home, key), encode(record._asdict() | {"version": self._version}))

    def remove(self, home: Home, key: object) -> None:
        remove(self.path(home, key))

    def keys(self, home: Home) -> list[str]:
        return [name.removesuffix(".json") for name in names_in(home.path(self.folder), ".json")]

    def every(self, home: Home) -> Iterator[Record]:
        return filter(None, (self.load(home, key) for key in self.keys(home)))

    def prune(self, home: Home, kept_seconds: float, is_needed: Callable[[str], bool] = lambda key: False) -> None:
        """Remove the records, and the files beside them, that have not changed for that long and are not needed."""
        remove_older_than(home.path(self.folder), kept_seconds, lambda name: is_needed(name.partition(".")[0]))

    def lock(self, home: Home, patience: float = 2) -> AbstractContextManager[None]:
        """Lock the whole folder, so hold it only to read and replace a file. It raises TimeoutError."""
        return locked(os.path.join(home.make(self.folder), ".lock"), patience)


def encode(value: object) -> bytes:
    """Encode a value as JSON, with named tuples as objects."""
    return orjson.dumps(value, default=lambda record: record._asdict())


def decode(kind: Any, value: Any) -> Any:
    """Return the value of that type which `encode` wrote. Importing msgspec for this would slow every hook."""
    if type(value) is kind:  # Most values are plain, and the bridge reads several records at each step of its agent.
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else decode(parts[0], value)
    if origin is tuple:
        return tuple(decode(parts[0], item) for item in value)
    if origin in (dict, Mapping):
        return {key: decode(parts[1], item) for key, item in value.items()}
    if hasattr(kind, "_fields"):
        return kind(**{name: decode(each, value[name]) for name, each in kind.__annotations__.items() if name in value})
    if issubclass(kind, Enum):
        return kind(value)
    if not isinstance(value, (int, float) if kind is float else kind):
        raise TypeError(f"{value!r:.40} is no {kind.__name__}")
    return value
