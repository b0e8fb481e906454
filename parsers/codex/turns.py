"""Whether a thread is in the middle of a turn, read from the end of its rollout."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pitboard.parsers.base import MALFORMED, load, mapping, moment, string

# Quotes inside a record's text are escaped, so no conversation can imitate these.
_MARK = re.compile(rb'(?m)^.{0,200}?"type": ?"(task_started|token_usage_record|task_complete|turn_aborted)".*\n')
_FIRST_TAIL, _LONGEST_TAIL = 1 << 15, 1 << 25
_LONGEST_REPLY = 8000


class Turn(NamedTuple):
    is_open: bool = False
    at: float = 0  # when it ended, or last made a call
    error: str = ""  # that ended it
    hit_limit: bool = False
    reply: str = ""  # with which it ended


def last_turn(path: str) -> Turn:
    with suppress(OSError, *MALFORMED):
        return _last_turn(path, os.path.getsize(path))
    return Turn()


@lru_cache(maxsize=256)
def _last_turn(path: str, size: int) -> Turn:
    tail = _FIRST_TAIL
    with open(path, "rb") as file:
        while True:
            if file.seek(max(0, size - tail)):
                file.readline()
            if marks := list(_MARK.finditer(file.read())):
                break
            if tail >= min(size, _LONGEST_TAIL):
                return Turn()
            tail *= 8
    record = load(marks[-1][0])
    payload = mapping(record.get("payload"))
    error = mapping(payload.get("error"))
    return Turn(
        is_open=marks[-1][1] in (b"task_started", b"token_usage_record"),
        at=moment(record.get("timestamp"), 0),
        error=string(error.get("message")),
        hit_limit=error.get("codex_error_info") == "usage_limit_exceeded",
        reply=string(payload.get("last_agent_message"))[:_LONGEST_REPLY],
    )
