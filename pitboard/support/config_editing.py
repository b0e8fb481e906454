"""Working out an edit of config.toml, which keeps its comments and order. `control/settings.py` writes it."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pitboard.support import config
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError

Key = tuple[str, ...]
_MULTIPLES = {"k": 1000, "m": 1_000_000}


class ConfigEdit(NamedTuple):
    path: str
    before: str
    after: str
    result: Config

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def diff(self) -> list[str]:
        before, after = (text.removeprefix("\ufeff").splitlines() for text in (self.before, self.after))
        return list(difflib.unified_diff(before, after, lineterm=""))[2:]


def as_toml(value: Any) -> str:
    if type(value) is int:
        return f"{value:_}" if value >= 10_000 else str(value)
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())


def plan_edit(path: str, values: Mapping[str, Any]) -> ConfigEdit:
    """Work out an edit of the config.

    `values` is by dotted key. None takes a key out, so that its default holds again.
    """
    before = current_text(path)
    by_key = {split_key(key): value for key, value in values.items()}
    try:
        after = with_values(path, before, by_key)
    except PitboardError:
        config.parse(before, path)  # It says what is wrong with the file, if that is the cause.
        raise
    return ConfigEdit(path, before, after, config.parse(after, f"Nothing was changed in {path}"))


def with_values(path: str, text: str, values: Mapping[Key, Any]) -> str:
    """Return the text of any TOML file with these values, and all else as it was. None takes a key out."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    try:
        document = tomlkit.parse(text.removeprefix(mark).replace("\r\n", "\n"))
        for key, value in values.items():
            _put(document, key, value)
    except (TOMLKitError, RecursionError) as error:
        raise PitboardError(f"{path} cannot take this change: {error}.", "Edit it by hand.") from None
    return mark + tomlkit.dumps(document).replace("\n", newline)


def split_key(key: str) -> Key:
    with suppress(tomllib.TOMLDecodeError):
        if key.isprintable() and len(key) < 5000:
            ((parts, value),) = leaves(tomllib.loads(f"{key} = 0"))
            if value == 0 and not re.search(r"=", re.sub(r"\"[^\"]*\"|'[^']*'", "", key)):
                return parts
    raise PitboardError(
        f"There is no setting {key[:80]!r}. `pitboard config` lists them.",
        """Put a part with a dot or a slash in quotes: 'plan.priority."~/work/api"'.""",
    )


def value_typed(key: str, typed: str) -> Any:
    """Parse a value as TOML, except that text needs no quotes and a number may end in k or M."""
    if not typed.isprintable():
        raise PitboardError(f"The value for {key} holds a line break or a control character.")
    wants_text = isinstance(dict(leaves(Config())).get(split_key(key)), str)
    if not wants_text and (short := re.fullmatch(r"(\d{1,15}(?:\.\d{1,3})?)([kKmM])", typed.strip())):
        return round(float(short[1]) * _MULTIPLES[short[2].lower()])
    with suppress(ValueError, RecursionError):
        value = tomllib.loads(f"value = {typed}")["value"]
        if not wants_text or (isinstance(value, str) and typed[-1] in "\"'"):
            return value
    return typed


def leaves(tree: Any, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Yield each value of a config or of parsed TOML, with its key."""
    if not isinstance(tree, dict) and not hasattr(tree, "_fields"):
        yield above, tree
        return
    for name, value in (tree if isinstance(tree, dict) else tree._asdict()).items():
        yield from leaves(value, (*above, name))


def _put(table: MutableMapping[str, Any], key: Key, value: Any) -> None:
    name, *below = key
    if below:
        if name not in table and value is not None:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[name] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=len(below) > 1)
        if isinstance(inner := table.get(name, {}), MutableMapping):
            _put(inner, tuple(below), value)
        else:
            raise PitboardError(f"{name} is a value, not a table with {below[0]} in it.")
    elif value is None:
        table.pop(name, None)
    elif isinstance(value, dict):
        for inner_name, inner_value in value.items():
            _put(table, (name, inner_name), inner_value)
    elif name not in table or table[name] != value or isinstance(table[name], bool) != isinstance(value, bool):
        table[name] = tomlkit.value(as_toml(value))


def current_text(path: str) -> str:
    """Return the file's text, or "" if there is no file."""
    return config.read(path) if os.path.lexists(path) else ""
