"""The files of one Codex thread: those that hold its earlier history, and those of its subagents."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from glob import escape, glob
from io import BytesIO

from pitboard.parsers.base import Json, Malformed, mapping, number, string
from pitboard.parsers.codex.usage import running_total
from pitboard.parsers.lines import open_log, records

_TAIL = 1 << 18


def _rollouts(beside: str, pattern: str) -> list[str]:
    """Return the matching rollouts in order of their start, which is how their names begin."""
    folder = os.path.dirname(beside)
    folders = [escape(folder)]
    if home := re.fullmatch(r"(.*)/(?:sessions/\d+/\d+/\d+|archived_sessions)", folder):
        folders = [f"{escape(home[1])}/sessions/*/*/*", f"{escape(home[1])}/archived_sessions"]
    found = (path for each in folders for path in glob(f"{each}/rollout-{pattern}.jsonl*"))
    return sorted(found, key=os.path.basename)


def _meta(path: str) -> Json:
    with suppress(OSError), open_log(path) as file:
        return mapping(next(records(file), {}).get("payload"))
    return {}


def _first_ordinal(path: str) -> float:
    return number(mapping(_meta(path).get("history_base")).get("end_ordinal_exclusive")) or 0


def conversation_files(path: str) -> list[tuple[str, int | None]]:
    """Return the files that make up a conversation.

    A revert or a fork starts a new file, which points into the one before it.
    """
    thread = string(_meta(path).get("id"))
    return _parts_up_to(next(reversed(_rollouts(path, f"*-{escape(thread)}_*")), path) if thread else path)


def _parts_up_to(path: str) -> list[tuple[str, int | None]]:
    parts: list[tuple[str, int | None]] = [(path, None)]
    while base := mapping(_meta(parts[0][0]).get("history_base")):
        thread, end = string(base.get("thread_id")), number(base.get("end_byte_offset"))
        wanted = number(base.get("end_ordinal_exclusive")) or float("inf")
        named = _rollouts(path, f"*{escape(thread)}*") if thread else []
        earlier = [each for each in named if each not in dict(parts) and _first_ordinal(each) < wanted]
        if not earlier:
            break
        parts.insert(0, (earlier[-1], None if end is None else int(end)))
    return parts


def inherited_total(path: str) -> int:
    """Return the running total that a file with a `history_base` starts from. Codex may report it again, as if new."""
    total = 0
    for part, end in _parts_up_to(path)[-2:-1]:
        with suppress(OSError, Malformed), open_log(part) as file:
            end = file.seek(0, os.SEEK_END) if end is None else end
            start = file.seek(max(0, end - _TAIL))
            for record in records(BytesIO(file.read(end - start))):
                total = running_total(mapping(mapping(record.get("payload")).get("info"))) or total
    return total


def _spawn(meta: Json) -> Json:
    return mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))


def _parent(meta: Json) -> str:
    return string(meta.get("parent_thread_id")) or string(_spawn(meta).get("parent_thread_id"))


def _follow(beside: str, thread: str, link: Callable[[Json], str]) -> str:
    """Return the last thread that `link` leads to, as far as their files are on disk."""
    seen = set()
    while thread not in seen:
        seen.add(thread)
        thread = next((link(_meta(path)) for path in _rollouts(beside, f"*-{escape(thread)}")), "") or thread
    return thread


def root_thread(path: str, meta: Json) -> str:
    """Return the user's own thread above a child of any kind and depth, or "" if this is no child."""
    named, parent = string(meta.get("session_id")), _parent(meta)
    if named and named != meta.get("id") and (parent or type(meta.get("source")) is dict):
        return named
    return _follow(path, parent, _parent) if parent and _spawn(meta).get("depth") != 1 else parent


def starts_empty(path: str) -> bool:
    """Neither a fork nor a child."""
    meta = _meta(path)
    return not (meta.get("forked_from_id") or _parent(meta))


def first_ancestor(path: str, thread: str) -> str:
    """Return the thread that a line of forks began with."""
    return _follow(path, thread, lambda meta: "" if meta.get("history_base") else string(meta.get("forked_from_id")))


def subagent_logs(path: str) -> list[str]:
    family, found = {string(_meta(path).get("id"))} - {""}, []
    for other in _rollouts(path, "*"):
        if os.path.basename(other)[:18] >= os.path.basename(path)[:18] and other != path:  # from the same day on
            meta = _meta(other)
            if _parent(meta) in family or string(meta.get("session_id")) in family - {string(meta.get("id"))}:
                family.add(string(meta.get("id")))
                found.append(other)
    return found
