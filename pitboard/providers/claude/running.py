"""Claude Code's registry of running sessions: `sessions/<pid>.json`."""

import os
from collections.abc import Iterator
from contextlib import suppress

from pitboard.parsers.base import MALFORMED, Json, amount, load, string
from pitboard.providers.interface import RunningSession, RunState
from pitboard.support.files import names_in
from pitboard.support.processes import ProcessId

FOLDER = "sessions"
_LARGEST_ENTRY = 1 << 16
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


def _session(entry: Json) -> RunningSession:
    def seconds(key: str) -> float:
        value = entry.get(key)
        return value / 1000 if isinstance(value, int | float) else 0

    return RunningSession(
        session=string(entry.get("sessionId")),
        process=ProcessId(
            pid=amount(entry.get("pid")),
            started=seconds("startedAt"),
            start_ticks=str(entry.get("procStart") or ""),
            domain=string(entry.get("pidDomain")),
            program="claude",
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
