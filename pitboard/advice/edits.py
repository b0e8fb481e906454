"""An edit of one settings file, JSON or TOML, with all that is needed to take it back. Nothing here writes."""

import difflib
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from pitboard.advice import json_text
from pitboard.parsers.base import Json
from pitboard.support.config_editing import Key, leaves, with_values
from pitboard.support.errors import PitboardError
from pitboard.support.files import read_text
from pitboard.support.masking import mask

_MARK = "\ufeff"


class Value(NamedTuple):
    """One value that an edit sets. For a list, `new` has only the items that it adds."""

    key: Key
    new: str  # as JSON
    former: str  # as JSON; "null" if there was none, or if it is a list
    existing_depth: int  # how many of the key's names the file had already

    @property
    def words(self) -> str:
        return ".".join(self.key)


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Receipt(NamedTuple):
    """What is kept of an edit. It has none of the rest of the file, which may hold secrets."""

    path: str
    values: tuple[Value, ...]
    digest: str  # of the text that the edit left
    way_back: tuple[Splice, ...]  # from that text to the one before it
    made_file: bool
    made_folder: bool


class Edit(NamedTuple):
    """None stands for no file."""

    path: str
    before: str | None
    after: str | None

    def diff(self) -> list[str]:
        """Return the lines that change, and their neighbours. A secret among those is masked."""
        before, after = ((text or "").removeprefix(_MARK).splitlines() for text in (self.before, self.after))
        return [mask(line) for line in difflib.unified_diff(before, after, self.path, self.path, lineterm="", n=2)]


def text_in(path: str) -> str | None:
    return read_text(path, most_mib=8, encoding="utf-8") if os.path.lexists(path) else None


def plan(path: str, setting: Json) -> tuple[Edit, Receipt]:
    """Work out how to merge a setting into a file. A list gains the items that it lacks.

    Raise PitboardError if the file cannot be read, or has another kind of value in the way.
    """
    before = text_in(path)
    text = before or ""
    values = []
    for key, wanted in leaves(setting):
        depth, former = _look_up(path, text, key)
        new = wanted
        if isinstance(wanted, list):
            if not isinstance(former, list | None):
                raise _in_the_way(path, key, "a list")
            new = [item for item in wanted if item not in (former or ())]
            if not new:
                continue
            wanted, former = [*(former or ()), *new], None
        elif former == wanted:
            continue
        values.append(Value(key, json.dumps(new), json.dumps(former, default=str), depth))
        text = _put(path, text, key, wanted)
    way_back = tuple(_splices(text, before or ""))
    has_folder = os.path.isdir(os.path.dirname(path))
    receipt = Receipt(path, tuple(values), _digest(text), way_back, before is None, not has_folder)
    return Edit(path, before, text if values else before), receipt


def plan_undo(receipt: Receipt) -> tuple[Edit, list[Value]]:
    """Work out how to take an edit back. Also return its values that have been changed since, which stay."""
    path = receipt.path
    before = text_in(path)
    text = before or ""
    changed_since = []
    if _digest(text) == receipt.digest:
        for start, end, former in reversed(receipt.way_back):
            text = text[:start] + former + text[end:]
    else:
        for value in reversed(receipt.values):
            undone = _without(path, text, value)
            if undone == text:
                changed_since.append(value)
            text = undone
    if before is None or (receipt.made_file and text.strip() in ("", "{}")):
        return Edit(path, before, None), changed_since
    return Edit(path, before, text), changed_since


def _without(path: str, text: str, value: Value) -> str:
    """Return the text without that value, and without the objects that were made to hold it if they are empty."""
    _, present = _look_up(path, text, value.key)
    new = json.loads(value.new)
    if isinstance(new, list) and isinstance(present, list):
        text = _put(path, text, value.key, [item for item in present if item not in new])
    elif present == new:
        text = _put(path, text, value.key, json.loads(value.former))
    else:
        return text
    for length in range(len(value.key), value.existing_depth, -1):
        if _look_up(path, text, value.key[:length])[1] in ({}, []):
            text = _put(path, text, value.key[:length], None)
    return text


def _look_up(path: str, text: str, key: Key) -> tuple[int, Any]:
    """Return how many of the key's names the text has, and the value if it has them all."""
    found = _parse(path, text)
    for depth, name in enumerate(key):
        if not isinstance(found, dict):
            raise _in_the_way(path, key[:depth], "an object")
        if name not in found:
            return depth, None
        found = found[name]
    return len(key), found


def _in_the_way(path: str, key: Key, kind: str) -> PitboardError:
    what = ".".join(key) or "its content"
    return PitboardError(f"{path} was left untouched, because {what} is not {kind}.", "Mend it first.")


def _parse(path: str, text: str) -> Any:
    text = text.removeprefix(_MARK)
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        return json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse: {error}.", "Mend it first."
        ) from None


def _put(path: str, text: str, key: Key, value: Any) -> str:
    """Return the text with this value at that key. None takes the key out."""
    if path.endswith(".toml"):
        return with_values(path, text, {key: value})
    return json_text.put(text, key, value)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _splices(text: str, wanted: str) -> Iterator[Splice]:
    """Yield the smallest changes, word by word, that turn the text into the wanted one."""
    words, wanted_words = (re.findall(r"(?s)\w+|\s+|.", each) for each in (text, wanted))
    # Comparing words is slow, so the two ends that are alike are left out.
    first = _common_length(words, wanted_words)
    alike = _common_length(words[first:][::-1], wanted_words[first:][::-1])
    place = sum(map(len, words[:first]))
    words, wanted_words = words[first : len(words) - alike], wanted_words[first : len(wanted_words) - alike]
    matcher = difflib.SequenceMatcher(None, words, wanted_words, autojunk=False)
    for operation, start, end, wanted_start, wanted_end in matcher.get_opcodes():
        length = sum(map(len, words[start:end]))
        if operation != "equal":
            yield Splice(place, place + length, "".join(wanted_words[wanted_start:wanted_end]))
        place += length


def _common_length(first: list[str], second: list[str]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))
