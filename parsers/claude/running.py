"""Claude Code's registry of running sessions: `sessions/<pid>.json`."""

from pitboard.parsers.base import Json, Presence, amount, string

_STATES = {"idle": "idle", "busy": "working", "waiting": "waiting", "shell": "background"}


def presence(entry: Json) -> Presence:
    def seconds(key: str) -> float:
        value = entry.get(key)
        return value / 1000 if isinstance(value, int | float) else 0

    return Presence(
        session=string(entry.get("sessionId")),
        pid=amount(entry.get("pid")),
        state=_STATES.get(string(entry.get("status")), ""),
        waiting_for=string(entry.get("waitingFor")),
        cwd=string(entry.get("cwd")),
        name=string(entry.get("name")),
        name_is_chosen=entry.get("nameSource") == "user",
        interactive=not string(entry.get("entrypoint")).startswith("sdk"),
        started=seconds("startedAt"),
        updated=max(seconds("updatedAt"), seconds("statusUpdatedAt"), seconds("startedAt")),
        process_start=str(entry.get("procStart") or ""),
        pid_domain=string(entry.get("pidDomain")),
    )
