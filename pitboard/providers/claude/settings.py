"""Claude Code's settings files, and Pitboard's entries and variables in them, as changes to plain data."""

import copy
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pitboard.parsers.base import Json
from pitboard.providers import setup
from pitboard.providers.claude import versions
from pitboard.providers.claude.plugin import SERVED_VARIABLE
from pitboard.providers.hook_commands import PITBOARD, as_fields, bare, command_in, guarded, own_search
from pitboard.providers.hooks import HOLD_FLAG, HOLDING_TIMEOUT, NOTICE_FLAG, NOTICE_FOLDER
from pitboard.providers.versions import is_older
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.system import SYSTEM

# Event: matcher.
EVENTS = dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolBatch", "Stop", "SessionEnd"), "")
SWITCH_EVENTS = {"PostModelSwitch": ""}  # rare, and tells the guards of a model that the user picked
ATTENTION_EVENTS = {"PermissionRequest": "", "StopFailure": "", "Notification": "elicitation_dialog"}
# Only while the output guard is on: they would add a process to every command. Read is never among the tools.
OUTPUT_EVENTS = {"PostToolUse": "Bash|Grep|mcp__.*", "PostToolUseFailure": "Bash"}
WAKE_EVENTS = {"SessionStart": "clear", "FileChanged": ""}
HOLDING_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolBatch")  # of EVENTS, those whose hook may wait
_NOTICE_EVENTS = {"UserPromptSubmit": "", "PreToolUse": "Agent|Workflow", "PostToolBatch": ""}
_LIMIT_EVENTS = {"StopFailure": "rate_limit"}
_SERVED = (SERVED_VARIABLE, "CLAUDE_PID")  # A Claude Code that an agent starts inherits the first, but has its own pid.
_BEYOND_THE_BRIDGE = ("SessionStart", "SessionEnd")  # These can come before a bridge has started, or after it has gone.
_HOOK = re.compile(PITBOARD + rf" hook(?: --wake| {HOLD_FLAG}| {NOTICE_FLAG})?")
# Not compiled here, since only set-up and doctor use them.
_STATUS_LINE = PITBOARD + r" statusline"
_CHAINED = r"(?s)\{ " + PITBOARD + r" statusline --pass \|\| cat; \} \| \(\n(.*)\n\)"
_SEARCH_RULE = rf"Bash\({PITBOARD} search --mine:\*\)"
_GONE = "Pitboard has gone. Install it again and run pitboard setup, or delete its entries from settings.json."


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_HOOK.fullmatch(command_in(hook)))


def _groups(version: str, bound_output: bool) -> dict[str, list[Json]]:
    def plain(event: str) -> Json:
        if event in HOLDING_EVENTS:
            command = guarded("hook", HOLD_FLAG, unless_equal=_SERVED)
            return as_fields(command) | {"timeout": HOLDING_TIMEOUT}
        if_gone = json.dumps({"systemMessage": _GONE}) if event == "SessionStart" else ""  # once a session
        served = None if event in _BEYOND_THE_BRIDGE else _SERVED
        return as_fields(guarded("hook", if_gone=if_gone, unless_equal=served)) | {"timeout": 15}

    def waking(event: str) -> Json:
        wording = {"rewakeMessage": "Message from the session monitor:", "rewakeSummary": "Pitboard"}
        return as_fields(guarded("hook", "--wake")) | {"asyncRewake": True} | wording

    def resuming(event: str) -> Json:
        return waking(event) | {"timeout": HOLDING_TIMEOUT}

    def announcing(event: str) -> Json:
        wanted = Home.find().path(NOTICE_FOLDER), "CLAUDE_CODE_SESSION_ID"
        command = guarded("hook", NOTICE_FLAG, if_exists=wanted, unless_equal=_SERVED)
        return as_fields(command) | {"timeout": 15}

    groups: dict[str, list[Json]] = {}
    for events, hook in (
        (EVENTS | SWITCH_EVENTS | ATTENTION_EVENTS | (OUTPUT_EVENTS if bound_output else {}), plain),
        (WAKE_EVENTS, waking),
        (_LIMIT_EVENTS, resuming),
        (_NOTICE_EVENTS, announcing),
    ):
        if hook in (waking, resuming) and is_older(version, versions.FIRST_WITH_WAKING_HOOKS):
            continue
        for event, matcher in events.items():
            if versions.knows(version, event):
                group: Json = {"matcher": matcher} if matcher else {}
                groups.setdefault(event, []).append(group | {"hooks": [hook(event)]})
    return groups


def installed_hooks(settings: Json) -> dict[str, list[str]]:
    """Our commands, by event."""
    found = {
        event: [command_in(hook) for group in groups for hook in group.get("hooks", ()) if _is_ours(hook)]
        for event, groups in settings.get("hooks", {}).items()
    }
    return {event: commands for event, commands in found.items() if commands}


def can_hold(settings: Json) -> bool:
    return any(command.endswith(HOLD_FLAG) for command in installed_hooks(settings).get("PostToolBatch", ()))


def has_status_line(settings: Json) -> bool:
    line = str(settings.get("statusLine", {}).get("command"))
    return bool(re.fullmatch(_STATUS_LINE, line) or re.fullmatch(_CHAINED, line))


def _without_hooks(settings: Json, is_unwanted: Callable[[str, Json], bool]) -> Json:
    """Return a copy without those of our hooks that `is_unwanted` picks, given the event and the hook."""
    settings = copy.deepcopy(settings)
    for event in installed_hooks(settings):
        groups = []
        for group in settings["hooks"][event]:
            hooks = group.get("hooks", [])
            kept = [hook for hook in hooks if not (_is_ours(hook) and is_unwanted(event, hook))]
            if kept == hooks:
                groups.append(group)
            elif kept:
                groups.append(group | {"hooks": kept})
        settings["hooks"][event] = groups
        _drop_if_empty(settings["hooks"], event)
        _drop_if_empty(settings, "hooks")
    return settings


def without_unknown_hooks(settings: Json, version: str) -> Json:
    """Return a copy without those of our hooks that set-up would not install for that version."""
    can_wake = not is_older(version, versions.FIRST_WITH_WAKING_HOOKS)

    def is_unknown(event: str, hook: Json) -> bool:
        return not versions.knows(version, event) or ("asyncRewake" in hook and not can_wake)

    return _without_hooks(settings, is_unknown)


def without_ours(settings: Json, added_env: dict[str, str]) -> Json:
    settings = _without_hooks(settings, lambda event, hook: True)
    line = str(settings.get("statusLine", {}).get("command"))
    if chained := re.fullmatch(_CHAINED, line):
        settings["statusLine"]["command"] = chained[1]
    elif re.fullmatch(_STATUS_LINE, line):
        del settings["statusLine"]
    if ours := [rule for rule in _allowed(settings) or () if re.fullmatch(_SEARCH_RULE, str(rule))]:
        settings["permissions"]["allow"] = [rule for rule in settings["permissions"]["allow"] if rule not in ours]
        _drop_if_empty(settings["permissions"], "allow")
        _drop_if_empty(settings, "permissions")
    for name, value in added_env.items():
        if settings.get("env", {}).get(name) == value:  # one that the user has changed since is theirs
            del settings["env"][name]
            _drop_if_empty(settings, "env")
    return settings


def _allowed(settings: Json) -> list[Any] | None:
    """Return the rules that allow tools, or none if the user's permissions have a shape that we do not know."""
    permissions = settings.get("permissions", {})
    rules = permissions.get("allow", []) if isinstance(permissions, dict) else None
    return rules if isinstance(rules, list) else None


def with_search_permission(settings: Json, before: Json) -> Json:
    """Return the settings with the rule that allows an agent's own search.

    It keeps its place among the rules of `before`, if it has one.
    """
    rule, rules = f"Bash({own_search()}:*)", _allowed(settings)
    if rules is None:
        return settings
    kept = [each for each in _allowed(before) or () if each in rules or each == rule]
    allow = kept if rule in kept else [*kept, rule]
    return settings | {"permissions": settings.get("permissions", {}) | {"allow": allow}}


def _drop_if_empty(parent: Json, key: str) -> None:
    if not parent[key]:
        del parent[key]


def with_ours(settings: Json, env: dict[str, str], version: str, bound_output: bool) -> Json:
    """Add our entries, as far as that version of Claude Code knows them. `settings` must hold nothing of ours."""
    settings = copy.deepcopy(settings)
    for event, groups in _groups(version, bound_output).items():
        settings.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    line = settings.setdefault("statusLine", {})
    theirs = line.get("command")
    if not theirs:
        line.update(type="command", command=guarded("statusline", if_gone=_GONE))
    elif SYSTEM.agents_have_sh():  # Under PowerShell, theirs stays alone.
        # Theirs gets the same input from the same shell, and keeps working if Pitboard is uninstalled.
        line["command"] = f"{{ {bare('statusline', '--pass')} || cat; }} | (\n{theirs}\n)"
    if env:
        settings["env"] = settings.get("env", {}) | env
    return settings


def file_in(root: str) -> str:
    return os.path.join(root, "settings.json")


def read(path: str) -> Json:
    return setup.read(path, "settings", objects=("statusLine", "env"))


def is_set_up(root: str) -> bool:
    """Return whether our hooks are there. An older Claude Code gets fewer of them, so one that all get decides."""
    with suppress(PitboardError):
        return "Stop" in installed_hooks(read(file_in(root)))
    return False


def output_environment(config: Config) -> dict[str, str]:
    """Return the variables that bound tool output where there is no plugin.

    No command hook can replace a failing command's output, so Claude Code then has to bound that itself.
    """
    output = config.guards.output
    return {"BASH_MAX_OUTPUT_LENGTH": str(output.limit_chars)} if output.enabled else {}


def telemetry_environment(config: Config) -> dict[str, str]:
    """Log events only, as JSON, which needs no extra package."""
    return {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{config.otel.port}",
    }


def existing_exporter(env: Mapping[str, object]) -> str:
    """Return the name of a variable that already steers telemetry, or "". Its value may hold a secret."""
    for name, value in sorted(env.items()):
        if name in ("OTEL_METRICS_EXPORTER", "OTEL_TRACES_EXPORTER") and value not in ("", "none"):
            return name
        if (name == "OTEL_LOGS_EXPORTER" or name.startswith("OTEL_EXPORTER_")) and value != "":
            return name
    return ""
