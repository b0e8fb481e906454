"""Codex's config.toml, and the one thing that Pitboard wants in it: the thread's id in the terminal's title."""

import os
import re
import tomllib
from contextlib import suppress
from typing import Any

from pitboard.parsers.base import Json, mapping, number
from pitboard.support.errors import PitboardError
from pitboard.support.files import read_text

ID_ITEM = "thread-id"
_ID_ITEMS = (ID_ITEM, "session-id")
_DEFAULT_TITLE = ["activity", "thread-name", "project-name"]
_COMPACTS_AT_PERCENT, _LOGGED_WINDOW_PERCENT = 90, 95  # of the model's whole window


def file_in(root: str) -> str:
    return os.path.join(root, "config.toml")


def text_of(root: str) -> str:
    """Return the text of config.toml, having checked that it parses."""
    path = file_in(root)
    text = read_text(path, most_mib=8) if os.path.exists(path) else ""
    try:
        tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse: {error}.", "Mend it first."
        ) from None
    return text


def read(root: str) -> Json:
    return tomllib.loads(text_of(root))


def compacts_at(root: str, window: int) -> int:
    """Return the context at which Codex compacts. `window` is the one that it logs."""
    latest = window * _COMPACTS_AT_PERCENT // _LOGGED_WINDOW_PERCENT
    with suppress(PitboardError):
        return min(latest, int(number(read(root).get("model_auto_compact_token_limit")) or latest))
    return latest


def title_items(settings: Json) -> Any:
    """Return the items of the terminal's title, or none where Codex's default applies."""
    return mapping(settings.get("tui")).get("terminal_title")


def title_has_id(settings: Json) -> bool:
    return isinstance(items := title_items(settings), list) and any(item in _ID_ITEMS for item in items)


def with_id_in_title(text: str) -> str:
    """Add the thread's id to the title, unless it is there or the user has turned the title off."""
    import tomlkit

    settings = tomllib.loads(text)
    items, document = title_items(settings), tomlkit.parse(text)
    if not isinstance(settings.get("tui", {}), dict) or title_has_id(settings):
        return text
    if items is None:
        document.setdefault("tui", tomlkit.table())["terminal_title"] = [*_DEFAULT_TITLE, ID_ITEM]
    elif items and isinstance(items, list):
        document.setdefault("tui")["terminal_title"].append(ID_ITEM)
    return tomlkit.dumps(document)


def without_id_in_title(text: str, had_title: bool) -> str:
    """Take the thread's id out of the title. `had_title` is whether the user had a title of their own before set-up."""
    import tomlkit

    items, document = title_items(tomllib.loads(text)), tomlkit.parse(text)
    if not isinstance(items, list) or ID_ITEM not in items:
        return text
    table = document.setdefault("tui")
    if had_title or items != [*_DEFAULT_TITLE, ID_ITEM]:
        table["terminal_title"].remove(ID_ITEM)
        return tomlkit.dumps(document)
    del table["terminal_title"]
    if not table:
        del document["tui"]
    return re.sub(r"(?m)^\[tui\]\s*(?=^\[tui\.)", "", tomlkit.dumps(document))  # a heading that now heads nothing
