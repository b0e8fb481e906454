"""Checking that Claude Code's settings really run Pitboard."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from pitboard import __version__
from pitboard.parsers.base import Json
from pitboard.providers.claude import entries, settings
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict, output_of
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

MANAGED_FOLDER = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
_SET_UP = "Run `pitboard setup`."
VersionOf = Callable[..., str | None]


def verdicts(home: Home, config: Config) -> Iterator[Verdict]:
    version_of = cache(output_of)
    above = dict(_overriding_settings())
    for path in settings.settings_files():
        try:
            theirs = settings.read(path)
        except PitboardError as error:
            yield Verdict("settings", FAILED, str(error), "Correct the file, then run `pitboard setup`.")
            continue
        layers = {path: theirs} | {other: found for other, found in above.items() if not _is_same(other, path)}
        yield _switched_off(layers) or _hooks(home, config, path, theirs, version_of)
        yield _status_line(home, path, layers, version_of)


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _overriding_settings() -> Iterator[tuple[str, Json]]:
    """This project's and the administrator's, the strongest last."""
    project = (os.path.abspath(os.path.join(".claude", name)) for name in ("settings.json", "settings.local.json"))
    for path in (*project, os.path.join(MANAGED_FOLDER, "managed-settings.json")):
        with suppress(PitboardError):
            yield path, settings.read(path)


def _deciding(layers: dict[str, Json], key: str) -> str | None:
    """The file whose value of `key` holds."""
    return next((path for path in reversed(layers) if key in layers[path]), None)


def _switched_off(layers: dict[str, Json]) -> Verdict | None:
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        if (path := _deciding(layers, key)) and layers[path][key] is True:
            managed = path.startswith(MANAGED_FOLDER)
            if managed or key == "disableAllHooks":
                cure = "Ask your administrator to allow them." if managed else "Remove that key."
                return Verdict("hooks", FAILED, f"{key} in {path} stops Pitboard's hooks and status line.", cure)
    return None


def _hooks(home: Home, config: Config, path: str, theirs: Json, version_of: VersionOf) -> Verdict:
    installed = entries.installed_hooks(theirs)
    if not installed:
        return Verdict("hooks", FAILED, f"None are in {path}, so no agent can be rotated.", _SET_UP)
    if missing := [event for event in entries.EVENTS | entries.WAKE_EVENTS if event not in installed]:
        return Verdict("hooks", FAILED, f"{path} lacks {', '.join(missing)}.", _SET_UP)
    for command in dict.fromkeys(command for commands in installed.values() for command in commands):
        if fault := _command_fault("hooks", home, command, version_of):
            return fault
    with suppress(PitboardError):  # another folder's settings do not parse, which has its own verdict
        wanted = next(change.after for change in settings.plan(home, config) if change.path == path)
        if _without_interpreters(wanted) != _without_interpreters(theirs):
            return Verdict("hooks", WARNING, f"Those in {path} differ from what this version installs.", _SET_UP)
    return Verdict("hooks", OK, f"Installed in {path}.")


def _without_interpreters(found: Json) -> dict[str, list[str]]:
    """One installation has many names: python, python3, a link."""
    installed = entries.installed_hooks(found)
    return {event: sorted(command.rpartition(" hook")[2] for command in installed[event]) for event in installed}


def _status_line(home: Home, path: str, layers: dict[str, Json], version_of: VersionOf) -> Verdict:
    loss = "so plan usage and the context window are not recorded"
    if not entries.has_status_line(layers[path]):
        return Verdict("status line", FAILED, f"Pitboard's is not in {path}, {loss}.", _SET_UP)
    command = layers[path]["statusLine"]["command"]
    own, chained, _ = command.removeprefix("{ ").partition(" || cat; }")
    if fault := _command_fault("status line", home, own, version_of):
        return fault
    if (deciding := _deciding(layers, "statusLine")) and not entries.has_status_line(layers[deciding]):
        cure = f"Move its statusLine to {path}, then run `pitboard setup`."
        return Verdict("status line", WARNING, f"{deciding} replaces it, {loss} here.", cure)
    return Verdict("status line", OK, "Installed, in front of your own." if chained else "Installed.")


def _command_fault(check: str, home: Home, command: str, version_of: VersionOf) -> Verdict | None:
    try:
        words = shlex.split(command)
    except ValueError:
        return Verdict(check, FAILED, f"The shell cannot read this command: {command}", _SET_UP)
    their_home = words.pop(0).partition("=")[2] if words[0].startswith("PITBOARD_HOME=") else ""
    program = [os.path.expanduser(os.path.expandvars(word)) for word in words[: -2 if words[-1][:2] == "--" else -1]]
    if os.sep in program[0] and not os.path.exists(program[0]):
        return Verdict(check, FAILED, f"The command runs {program[0]}, which has gone.", _SET_UP)
    version = version_of(*program, "--version")
    if not version:
        return Verdict(check, FAILED, f"{program[0]} can no longer run Pitboard.", _SET_UP)
    if their_home and not _is_same(os.path.expanduser(their_home), home.state):
        cure = f"Set PITBOARD_HOME={shlex.quote(their_home)} here too, or run `pitboard setup`."
        return Verdict(check, FAILED, f"The command writes to {their_home}, but this shell reads {home.state}.", cure)
    if not their_home and os.environ.get("PITBOARD_HOME"):
        message = f"The command writes to {home.state} only where Claude Code has this shell's PITBOARD_HOME."
        return Verdict(check, WARNING, message, _SET_UP)
    if version != f"pitboard {__version__}":
        return Verdict(check, WARNING, f"The command runs {version}, and this is {__version__}.", _SET_UP)
    return None
