"""Pitboard's entries in Codex's hooks.json, and whether the user has trusted them.

Codex keeps trust by a hook's place in the file and a hash of it. So no hook of the user's is ever moved, and nothing
in an entry depends on Pitboard's config: each change would ask for their consent again.
"""

import copy
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from pitboard.parsers.base import Json, mapping
from pitboard.providers import setup
from pitboard.providers.hook_commands import PITBOARD, guarded
from pitboard.providers.hooks import HOLD_FLAG, HOLDING_TIMEOUT

_ARGUMENTS = ("hook", "--agent", "codex")
_HOOK = re.compile(rf"{PITBOARD} {' '.join(_ARGUMENTS)}(?: {HOLD_FLAG})?")
_WHOLE = {"additionalContextLimit": 0}  # or Codex cuts the middle out of a long handoff
EVENTS: dict[str, Json] = {
    "SessionStart": {"timeout": 30} | _WHOLE,
    "UserPromptSubmit": {"timeout": 30} | _WHOLE,
    "PreModelRequest": {"timeout": HOLDING_TIMEOUT},
    "PostModelRequest": {"timeout": 15, "async": True},
    "PreToolUse": {"timeout": 15},
    "PermissionRequest": {"timeout": 15},
    "PostToolUse": {"timeout": 15},
    "SubagentStart": {"timeout": 15},
    "Stop": {"timeout": 15},
    "SessionEnd": {"timeout": 3},  # the most that Codex allows
}


class Trust(Enum):
    TRUSTED = auto()
    UNTRUSTED = auto()
    MODIFIED = auto()  # since it was trusted
    DISABLED = auto()


class InstalledHook(NamedTuple):
    event: str
    group: int
    place: int  # in its group
    fields: Json


def file_in(root: str) -> str:
    return os.path.join(root, "hooks.json")


def read(root: str) -> Json:
    return setup.read(file_in(root), "hooks")


def wanted(event: str) -> Json:
    holds = [HOLD_FLAG] if EVENTS[event]["timeout"] == HOLDING_TIMEOUT else []
    return {"type": "command", "command": guarded(*_ARGUMENTS, *holds)} | EVENTS[event]


def installed(file: Json) -> Iterator[InstalledHook]:
    for event, groups in file.get("hooks", {}).items():
        for number, group in enumerate(groups):
            for place, hook in enumerate(group.get("hooks", ())):
                if isinstance(hook, dict) and _HOOK.fullmatch(str(hook.get("command"))):
                    yield InstalledHook(event, number, place, hook)


def with_ours(file: Json, events: Collection[str]) -> Json:
    file = copy.deepcopy(file)
    hooks, surplus = file.setdefault("hooks", {}), []
    missing = {event: fields for event, fields in EVENTS.items() if event in events}
    for hook in installed(file):
        if missing.pop(hook.event, None):
            hooks[hook.event][hook.group]["hooks"][hook.place] = wanted(hook.event)
        else:
            surplus.append(hook)
    _remove(hooks, surplus)
    for event in missing:
        groups = hooks.setdefault(event, [])
        if {"hooks": []} not in groups:
            groups.append({"hooks": []})
        groups[groups.index({"hooks": []})]["hooks"].append(wanted(event))
    return file


def without_ours(file: Json) -> Json:
    file = copy.deepcopy(file)
    _remove(file.get("hooks", {}), list(installed(file)))
    return file


def _remove(hooks: Json, ours: list[InstalledHook]) -> None:
    """Remove our hooks. An emptied group stays where it keeps a later one in its place."""
    for hook in reversed(ours):
        groups = hooks[hook.event]
        del groups[hook.group]["hooks"][hook.place]
        if hook.group == len(groups) - 1 and not groups[-1]["hooks"]:
            groups.pop()
        if not groups:
            del hooks[hook.event]


def trust_of(hook: InstalledHook, file: Json, root: str, settings: Json) -> Trust:
    label = re.sub(r"(?<!^)(?=[A-Z])", "_", hook.event).lower()
    state: Json = {}
    for key, value in mapping(mapping(settings.get("hooks")).get("state")).items():
        path, *place = key.rsplit(":", 3)
        if place == [label, str(hook.group), str(hook.place)] and _is_same(path, file_in(root)):
            state = mapping(value)
    if state.get("enabled") is False:
        return Trust.DISABLED
    if "trusted_hash" not in state:
        return Trust.UNTRUSTED
    matcher = file["hooks"][hook.event][hook.group].get("matcher")
    return Trust.TRUSTED if state["trusted_hash"] == _hash(label, matcher, hook.fields) else Trust.MODIFIED


def _is_same(path: str, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)


def _hash(label: str, matcher: Any, fields: Json) -> str:
    """Return a hook's hash as Codex takes it, with the defaults filled in."""
    identity = {"event_name": label, "hooks": [{"async": False, "timeout": 600} | fields]}
    identity |= {"matcher": matcher} if matcher is not None else {}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()
