"""Changing one value in the text of a JSON object, and leaving every other character as it is.

A library would lay the whole file out again, and people keep these files under version control.
"""

import json
import re
from typing import Any, NamedTuple

_GAP = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()
_INDENT = 2


class _Part(NamedTuple):
    """A member of an object, or an item of a list. Its figures are places in the text."""

    name: str
    value: Any
    start: int
    value_start: int
    end: int


def put(text: str, key: tuple[str, ...], value: Any) -> str:
    """Return the text with this value at that key. None takes the key out. The text must be a valid JSON object."""
    if not text.strip("\ufeff \t\r\n"):
        text += "{}\n"
    return _put(text, text.index("{"), key, value)


def _put(text: str, opening: int, key: tuple[str, ...], value: Any) -> str:
    name, below = key[0], key[1:]
    parts = _parts(text, opening)
    found = next((part for part in reversed(parts) if part.name == name), None)  # Of two alike, the last counts.
    if not found:
        if value is None:
            return text
        for inner in reversed(below):
            value = {inner: value}
        return _append(text, opening, f"{json.dumps(name, ensure_ascii=False)}: ", value)
    if below:
        return _put(text, found.value_start, below, value)
    if value is None:
        return _remove(text, opening, parts.index(found))
    if isinstance(value, list) and isinstance(found.value, list):
        return _change_list(text, found, value)
    return text[: found.value_start] + json.dumps(value, ensure_ascii=False) + text[found.end :]


def _change_list(text: str, found: _Part, wanted: list[Any]) -> str:
    for index in reversed(range(len(found.value))):
        if found.value[index] not in wanted:
            text = _remove(text, found.value_start, index)
    for item in wanted:
        if item not in found.value:
            text = _append(text, found.value_start, "", item)
    return text


def _after_gap(text: str, place: int) -> int:
    gap = _GAP.match(text, place)
    return gap.end() if gap else place


def _parts(text: str, opening: int) -> list[_Part]:
    """Return the parts of the object or the list that opens there."""
    parts = []
    start = _after_gap(text, opening + 1)
    while text[start] not in "}]":
        name, value_start = "", start
        if text[opening] == "{":
            name, name_end = _DECODER.raw_decode(text, start)
            value_start = _after_gap(text, name_end)
        value, end = _DECODER.raw_decode(text, value_start)
        parts.append(_Part(name, value, start, value_start, end))
        start = _after_gap(text, end)
    return parts


def _append(text: str, opening: int, label: str, value: Any) -> str:
    """Add a last part, laid out as the one before it is."""
    parts = _parts(text, opening)
    if parts:
        before = text[: parts[-1].start]
        space = before[len(before.rstrip()) :]
        end = parts[-1].end
        return f"{text[:end]},{space or ' '}{label}{_laid_out(value, space)}{text[end:]}"
    line = text[text.rfind("\n", 0, opening) + 1 :]
    newline = "\r\n" if "\r\n" in text else "\n"
    outer = newline + line[: len(line) - len(line.lstrip(" \t"))]
    space = outer + " " * _INDENT
    closing = _after_gap(text, opening + 1)
    return f"{text[: opening + 1]}{space}{label}{_laid_out(value, space)}{outer}{text[closing:]}"


def _laid_out(value: Any, space: str) -> str:
    if "\n" not in space:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_INDENT).replace("\n", space)


def _remove(text: str, opening: int, index: int) -> str:
    parts = _parts(text, opening)
    if index:
        return text[: parts[index - 1].end] + text[parts[index].end :]
    if len(parts) > 1:
        return text[: parts[0].start] + text[parts[1].start :]
    return text[: opening + 1] + text[_after_gap(text, parts[0].end) :]
