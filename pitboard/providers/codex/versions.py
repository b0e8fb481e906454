"""Which hooks each version of Codex knows. Each number is the first release on npm that has the event."""

import glob

from pitboard.parsers.base import mapping, string
from pitboard.providers import versions
from pitboard.providers.versions import SeenVersion, is_older

TESTED_VERSION = "0.177.3"
FIRST_WITH_EVENT = {
    "SessionStart": "0.114.0",
    "Stop": "0.114.0",
    "UserPromptSubmit": "0.116.0",
    "PreToolUse": "0.117.0",
    "PostToolUse": "0.117.0",
    "PermissionRequest": "0.122.0",
    "SubagentStart": "0.133.0",
    "SessionEnd": "0.145.0",
    "PreModelRequest": "0.164.0",
    "PostModelRequest": "0.164.0",
}


def to_fit(root: str) -> SeenVersion:
    """Return the newest version that uses this home folder. An older Codex passes over a hook that it lacks."""
    logs = glob.iglob(f"{glob.escape(root)}/sessions/*/*/*/*.jsonl")
    seen = versions.in_use("codex", logs, lambda record: string(mapping(record.get("payload")).get("cli_version")))
    return seen[-1] if seen else SeenVersion(TESTED_VERSION, "that Pitboard was tested with")


def known_events(version: SeenVersion) -> list[str]:
    return [event for event, first in FIRST_WITH_EVENT.items() if not is_older(version.number, first)]


def what_is_missing(version: SeenVersion) -> str:
    """Return a sentence on what that version cannot do and why, or "" if it can do everything."""
    known = known_events(version)
    if not (lacking := [f"{event} (from {first})" for event, first in FIRST_WITH_EVENT.items() if event not in known]):
        return ""
    return f"Codex {version.number}, {version.where}, cannot be held, since it lacks the hooks {', '.join(lacking)}."
