"""The files of one Codex thread: those that hold its earlier history, and those of its subagents."""

import os
import re
from contextlib import suppress
from glob import escape, glob

from pitboard.parsers.base import Json, mapping, number, string
from pitboard.parsers.lines import open_log, records


def _rollouts(beside: str, pattern: str) -> list[str]:
    """In order of their start, which is how their names begin."""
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


def history(path: str) -> list[tuple[str, int | None]]:
    """A revert or a fork starts a new file, which points into the one before it."""
    thread = string(_meta(path).get("id"))
    path = next(reversed(_rollouts(path, f"*-{escape(thread)}_*")), path) if thread else path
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


def subagent_logs(path: str) -> list[str]:
    family, found = {string(_meta(path).get("id"))} - {""}, []
    for other in _rollouts(path, "*"):
        if os.path.basename(other)[:18] >= os.path.basename(path)[:18] and other != path:  # from the same day on
            meta = _meta(other)
            spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
            if string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")) in family:
                family.add(string(meta.get("id")))
                found.append(other)
    return found
