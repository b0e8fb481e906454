"""Claude Code's registry of running sessions: `sessions/<pid>.json`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pitboard.parsers.base import MALFORMED, Json, amount, load, string
from pitboard.providers.interface import RunningSession, RunState
from pitboard.support.files import names_in
from pitboard.support.processes import ProcessId

FOLDER = "sessions"
_LARGEST_ENTRY = 1 << 16
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_STATES = {"idle": RunState.IDLE, "busy": RunState.WORKING, "waiting": RunState.WAITING, "shell": RunState.BACKGROUND}


def every(root: str) -> Iterator[RunningSession]:
    for name in names_in(os.path.join(root, FOLDER), ".json"):
        if (found := _read(root, name)) and found.session:
            yield found


def of_process(root: str, pid: int) -> RunningSession | None:
    return _read(root, f"{pid}.json")


def _read(root: str, name: str) -> RunningSession | None:
    with suppress(OSError, *MALFORMED), open(os.path.join(root, FOLDER, name), "rb") as file:
        return _session(load(file.read(_LARGEST_ENTRY)))
    return None


def _date_seconds(start: str) -> float:
    """Return the time of a date such as `Sun Sep  6 08:51:47 2026`, which is in UTC and in English, or else 0."""
    words = start.replace(":", " ").split()
    if len(words) != 7:
        return 0
    with suppress(ValueError, OverflowError):
        day, hour, minute, second, year = map(int, words[2:])
        return datetime(year, _MONTHS.index(words[1]) + 1, day, hour, minute, second, tzinfo=UTC).timestamp()
    return 0


def _session(entry: Json) -> RunningSession:
    def seconds(key: str) -> float:
        value = entry.get(key)
        return value / 1000 if isinstance(value, int | float) else 0

    # This is a number on Linux and Windows, and a date on macOS.
    start = str(entry.get("procStartFt") or entry.get("procStart") or "")
    return RunningSession(
        session=string(entry.get("sessionId")),
        process=ProcessId(
            pid=amount(entry.get("pid")),
            started=_date_seconds(start) or seconds("startedAt"),
            start_ticks=start if start.isdigit() else "",
            domain=string(entry.get("pidDomain")),
            program="claude",
            socket=string(entry.get("messagingSocketPath")),
        ),
        state=_STATES.get(string(entry.get("status")), RunState.UNKNOWN),
        waiting_for=string(entry.get("waitingFor")),
        cwd=string(entry.get("cwd")),
        name=string(entry.get("name")),
        name_is_chosen=entry.get("nameSource") == "user",
        interactive=not string(entry.get("entrypoint")).startswith("sdk"),
        updated=max(seconds("updatedAt"), seconds("statusUpdatedAt"), seconds("startedAt")),
        wants_permission="permission" in string(entry.get("waitingFor")),
    )
