"""The settings as lists, for `pitboard config`, the settings screen and the manual."""

import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from pitboard.support import config
from pitboard.support.config import NOT_SET, SETTINGS, Config, Rule
from pitboard.support.config_editing import Key, as_toml, current_text, leaves

ANY_NAME = "NAME"  # It stands for a name that the user chooses, such as a host's.


class Section(NamedTuple):
    name: str
    help: str


class Entry(NamedTuple):
    """One setting, with its value."""

    parts: Key
    section: Section
    value: Any
    default: Any  # None if only the file can give it
    help: str
    rule: Rule
    is_from_file: bool = False

    @property
    def key(self) -> str:
        return dotted(self.parts)

    @property
    def is_set(self) -> bool:
        return self.value not in (None, NOT_SET)


def dotted(parts: Key) -> str:
    return tomlkit.key(parts).as_string()


def written(value: Any) -> str:
    """Return a value as the file would have it."""
    if value in (None, NOT_SET):
        return "not set"
    return as_toml(value)


def in_force(path: str) -> list[Entry]:
    """Return each setting with the value that it has now. Raise PitboardError if the file is wrong."""
    text = current_text(path)
    found = entries_of(config.parse(text, path))
    given = {parts for parts, _ in leaves(tomllib.loads(text.removeprefix("\ufeff")))}
    return [entry._replace(is_from_file=entry.parts in given) for entry in found]


def entries_of(chosen: Config) -> list[Entry]:
    return list(_entries(chosen, Config(), (), Section("", "")))


def declared() -> list[Entry]:
    """Return each setting once, with its default. A table whose names the user chooses has the one name ANY_NAME."""
    return entries_of(_with_any_name(Config()))


def _with_any_name(section: Any) -> Any:
    changes = {}
    for name, kind in type(section).__annotations__.items():
        value = getattr(section, name)
        if kind in SETTINGS:
            changes[name] = _with_any_name(value)
        elif isinstance(value, dict):
            inner = kind.__args__[1]
            changes[name] = {ANY_NAME: inner() if inner in SETTINGS else None}
    return section._replace(**changes)


def _entries(values: Any, defaults: Any, above: Key, section: Section) -> Iterator[Entry]:
    for name, setting in SETTINGS[type(values)].items():
        parts, value, default = (*above, name), getattr(values, name), getattr(defaults, name)
        if type(value) in SETTINGS:
            yield from _entries(value, default, parts, Section(dotted(parts), setting.help))
        elif setting.rule is None:
            for key, inner in value.items():
                named = Section(dotted((*parts, key)), setting.help)
                yield from _entries(inner, default.get(key, type(inner)()), (*parts, key), named)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield Entry((*parts, key), section, inner, None, setting.help, setting.rule)
        else:
            yield Entry(parts, section, value, default, setting.help, setting.rule)
