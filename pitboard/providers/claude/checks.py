"""Checking that Claude Code is there, and that its settings really run Pitboard."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from pitboard.parsers.base import Json, mapping
from pitboard.providers.claude import acceptance, settings, versions
from pitboard.providers.claude.plugin import PLUGIN_FOLDER, installing
from pitboard.providers.claude.versions import TESTED_VERSION
from pitboard.providers.hook_commands import SET_UP, fault_of, is_guarded, trial
from pitboard.providers.hooks import NOTICE_FLAG
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.providers.versions import SeenVersion, is_older, version_of
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import names_in
from pitboard.support.home import Home
from pitboard.system import SYSTEM

MANAGED_FOLDER = SYSTEM.managed_claude_folder
_TRIAL = json.dumps({"session_id": "doctor", "transcript_path": "", "cwd": "/", "hook_event_name": "PreToolUse"})
_PLUGINS_ONLY = "strictPluginOnlyCustomization"


def program() -> Verdict:
    if not shutil.which("claude"):
        cure = "Put it on PATH to use `pitboard run` and `pitboard resume`."
        return Verdict("Claude Code", WARNING, "`claude` is not on PATH, so its version is unknown.", cure)
    if not (version := version_of("claude")):
        return Verdict("Claude Code", WARNING, "`claude --version` gave no version.", "Install it again.")
    if version == TESTED_VERSION:
        return Verdict("Claude Code", OK, f"{version}, the tested version.")
    age = "older" if is_older(version, TESTED_VERSION) else "newer"
    return Verdict("Claude Code", OK, f"{version}, {age} than the tested {TESTED_VERSION}.")


def of_settings(home: Home, config: Config, path: str) -> Iterator[Verdict]:
    try:
        theirs = settings.read(path)
    except PitboardError as error:
        yield Verdict("settings", FAILED, str(error), "Correct the file, then run `pitboard setup`.")
        return
    layers = {path: theirs}
    for other in _overriding_files():
        if os.path.realpath(other) != os.path.realpath(path):
            with suppress(PitboardError):
                layers[other] = settings.read(other)
    root, all_off = os.path.dirname(path), _all_switched_off(layers)
    version = versions.to_fit(root)
    if missing := versions.what_is_missing(version):
        yield Verdict("Claude Code", WARNING, missing, versions.cure_for(version))
    if refusal := acceptance.settings_refusal(root):
        yield _refused_settings(refusal, theirs)
    yield all_off or _plugins_only(layers) or _hooks(home, config, path, theirs, version)
    yield all_off._replace(check="plugin") if all_off else _plugin(home, root, layers)
    yield all_off._replace(check="status line") if all_off else _status_line(home, path, layers)


def _refused_settings(reason: str, theirs: Json) -> Verdict:
    message = f"Claude Code refuses part of its settings, and older versions then skip the whole file:\n{reason}"
    if any(name in reason for name in (*settings.installed_hooks(theirs), "statusLine")):
        return Verdict("settings", FAILED, message, "Run `pitboard setup`, which fits its entries to this version.")
    return Verdict("settings", WARNING, message, "Correct what it names.")


def _overriding_files() -> list[str]:
    """Return this project's settings files and the administrator's, the strongest last."""
    drop_ins = os.path.join(MANAGED_FOLDER, "managed-settings.d")
    return [
        *(os.path.abspath(os.path.join(".claude", name)) for name in ("settings.json", "settings.local.json")),
        os.path.join(MANAGED_FOLDER, "managed-settings.json"),
        *(os.path.join(drop_ins, name) for name in names_in(drop_ins, ".json")),
    ]


def _is_managed(path: str) -> bool:
    return path.startswith(MANAGED_FOLDER + os.sep)


def _deciding(layers: dict[str, Json], key: str) -> str | None:
    """Return the file whose value of `key` holds."""
    return next((path for path in reversed(layers) if key in layers[path]), None)


def _all_switched_off(layers: dict[str, Json]) -> Verdict | None:
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        path = _deciding(layers, key)
        if path and layers[path][key] is True and (_is_managed(path) or key == "disableAllHooks"):
            cure = "Ask your administrator to allow them." if _is_managed(path) else "Remove that key."
            return Verdict("hooks", FAILED, f"{key} in {path} stops Pitboard's hooks, plugin and status line.", cure)
    return None


def _plugins_only(layers: dict[str, Json]) -> Verdict | None:
    """Report a policy that allows only plugins' hooks.

    Lists add up across files. Claude Code takes a value that is neither a list nor false for true.
    """
    for path in reversed([path for path in layers if _is_managed(path) and _PLUGINS_ONLY in layers[path]]):
        if (locked := layers[path][_PLUGINS_ONLY]) is False:
            break
        if not isinstance(locked, list) or "hooks" in locked:
            message = f"{_PLUGINS_ONLY} in {path} stops the hooks in your own settings."
            return Verdict("hooks", FAILED, message, "Ask your administrator to allow them.")
    return None


def _hooks(home: Home, config: Config, path: str, theirs: Json, version: SeenVersion) -> Verdict:
    installed = settings.installed_hooks(theirs)
    if not installed:
        return Verdict("hooks", FAILED, f"None are in {path}, so no agent can be rotated.", SET_UP)
    if unknown := [event for event in installed if not versions.knows(version.number, event)]:
        message = (
            f"Claude Code {version.number}, {version.where}, does not know {', '.join(unknown)}. It stops at a "
            f"warning, or else skips all of {path}, your permission rules too."
        )
        return Verdict("hooks", FAILED, message, SET_UP)
    needed = [event for event in settings.EVENTS | settings.WAKE_EVENTS if versions.knows(version.number, event)]
    if missing := [event for event in needed if event not in installed]:
        return Verdict("hooks", FAILED, f"{path} lacks {', '.join(missing)}.", SET_UP)
    for command in dict.fromkeys(command for commands in installed.values() for command in commands):
        # The one that announces holds starts only in a session that can be held.
        if not command.endswith(NOTICE_FLAG) and (fault := fault_of("hooks", home, command)):
            return fault
    if fault := trial("hooks", installed["PreToolUse"][0], _TRIAL):
        return fault
    wanted = settings.with_ours({}, {}, version.number, config.guards.output.enabled)
    if _without_interpreters(wanted) != _without_interpreters(theirs):
        return Verdict("hooks", WARNING, f"Those in {path} differ from what this version installs.", SET_UP)
    return Verdict("hooks", OK, f"Installed in {path}, and a trial ran.")


def _without_interpreters(found: Json) -> dict[str, list[tuple[bool, str]]]:
    """Return the installed hooks without their interpreter, which has many names: python, python3 or a link."""
    return {
        event: sorted((is_guarded(command), command.rpartition(" hook")[2]) for command in commands)
        for event, commands in settings.installed_hooks(found).items()
    }


def _plugin(home: Home, root: str, layers: dict[str, Json]) -> Verdict:
    """Check the plugin's files. Only a session can prove that it loads: the check of sessions says which have."""
    loss = "so rotation falls back to typing, and IDE sessions have no plan meter"
    if not (command := installing.installed_command(root)):
        return Verdict("plugin", WARNING, f"It is not installed, {loss}.", SET_UP)
    if fault := fault_of("plugin", home, command):
        return fault
    on_path = version_of("claude")
    if on_path and is_older(on_path, versions.FIRST_WITH_PLUGINS):
        message = f"It is installed, but Claude Code runs it only from {versions.FIRST_WITH_PLUGINS} on, {loss}."
        return Verdict("plugin", WARNING, message, "Run `claude update`.")
    if reason := acceptance.plugin_refusal(root):
        cure = SET_UP if installing.is_outdated(root) else "Run `claude update`, or upgrade Pitboard."
        return Verdict("plugin", FAILED, f"Claude Code refuses it, {loss}:\n{reason}", cure)
    if installing.is_outdated(root):
        return Verdict("plugin", WARNING, "It differs from what this version installs.", SET_UP)
    switches = {path: mapping(layer.get("enabledPlugins")) for path, layer in layers.items()}
    if (path := _deciding(switches, installing.NAME)) and switches[path][installing.NAME] is False:
        return Verdict("plugin", WARNING, f"{path} switches it off, {loss}.", "Turn it on in /plugin.")
    return Verdict("plugin", OK, f"Installed in {os.path.join(root, PLUGIN_FOLDER)}.")


def _status_line(home: Home, path: str, layers: dict[str, Json]) -> Verdict:
    loss = "so plan usage and the context window are not recorded"
    if not settings.has_status_line(layers[path]):
        if mapping(layers[path].get("statusLine")).get("command") and not SYSTEM.agents_have_sh():
            message = "Your own stays alone, since the two need Git Bash to share. The plugin reports plan usage."
            return Verdict("status line", OK, message)
        return Verdict("status line", FAILED, f"Pitboard's is not in {path}, {loss}.", SET_UP)
    own, chained, _ = layers[path]["statusLine"]["command"].removeprefix("{ ").partition(" || cat; }")
    if fault := fault_of("status line", home, own) or trial("status line", own, _TRIAL):
        return fault
    if (deciding := _deciding(layers, "statusLine")) and not settings.has_status_line(layers[deciding]):
        cure = f"Move its statusLine to {path}, then run `pitboard setup`."
        return Verdict("status line", WARNING, f"{deciding} replaces it, {loss} here.", cure)
    return Verdict("status line", OK, "Installed, in front of your own." if chained else "Installed.")
