"""Checking that Codex is there, and that it really runs Pitboard's hooks."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from pitboard.parsers.base import Json, mapping
from pitboard.providers.codex import entries, settings, versions
from pitboard.providers.codex.entries import Trust
from pitboard.providers.codex.versions import TESTED_VERSION
from pitboard.providers.hook_commands import SET_UP, fault_of, trial
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.providers.versions import is_older, version_of
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

REQUIREMENTS = "/etc/codex/requirements.toml"
_HOOKS, _PANES = "Codex hooks", "Codex panes"
_TRIAL = json.dumps({"session_id": "doctor", "transcript_path": "/doctor", "hook_event_name": "PreToolUse"})
_REVIEW = "Start Codex and trust them when it asks, or review them with /hooks."
_DISTRUST = {
    Trust.MODIFIED: ("Modified since you trusted them, so Codex has stopped running them", _REVIEW),
    Trust.UNTRUSTED: ("Installed but untrusted, so Codex does not run them", _REVIEW),
    Trust.DISABLED: ("Disabled in Codex", "Turn them on with /hooks in Codex."),
}


def program() -> Verdict:
    if not shutil.which("codex"):
        cure = "Put it on PATH to use `pitboard resume --agent codex`."
        return Verdict("Codex", WARNING, "`codex` is not on PATH, so its version is unknown.", cure)
    if not (version := version_of("codex")):
        return Verdict("Codex", WARNING, "`codex --version` gave no version.", "Install it again.")
    if version == TESTED_VERSION:
        return Verdict("Codex", OK, f"{version}, the tested version.")
    age = "older" if is_older(version, TESTED_VERSION) else "newer"
    return Verdict("Codex", OK, f"{version}, {age} than the tested {TESTED_VERSION}.")


def of_home(home: Home, root: str) -> Iterator[Verdict]:
    try:
        file, theirs = entries.read(root), settings.read(root)
    except PitboardError as error:
        yield Verdict(_HOOKS, FAILED, str(error), "Correct the file, then run `pitboard setup`.")
        return
    version = versions.to_fit(root)
    if missing := versions.what_is_missing(version):
        yield Verdict("Codex", WARNING, missing, "Run `codex update`, and then `pitboard setup`.")
    if known := versions.known_events(version):
        yield not_running(root, file, theirs, known) or _commands(home, root, file, known)
    if any(entries.installed(file)):
        yield _panes(root, theirs)


def not_running(root: str, file: Json, theirs: Json, known: list[str]) -> Verdict | None:
    """Return why Codex does not run our hooks for all the events that it knows, as its files alone tell."""
    path, ours = entries.file_in(root), [hook for hook in entries.installed(file) if hook.event in known]
    if not ours:  # only a warning, because its logs are read all the same
        message = f"Missing from {path}, so Codex's state is a guess and it cannot be rotated or held."
        return Verdict(_HOOKS, WARNING, message, SET_UP)
    if missing := [event for event in known if event not in {hook.event for hook in ours}]:
        return Verdict(_HOOKS, FAILED, f"Missing from {path}: {', '.join(missing)}.", SET_UP)
    if off := _switched_off(root, theirs):
        return off
    trusts = [(hook.event, entries.trust_of(hook, file, root, theirs)) for hook in ours]
    for trust, (state, cure) in _DISTRUST.items():
        if events := [event for event, found in trusts if found is trust]:
            which = f"all of Pitboard's in {path}" if len(events) == len(ours) else f"{', '.join(events)} in {path}"
            return Verdict(_HOOKS, FAILED, f"{state}: {which}.", cure)
    return None


def _switched_off(root: str, theirs: Json) -> Verdict | None:
    with suppress(OSError, ValueError), open(REQUIREMENTS, "rb") as file:
        required = tomllib.load(file)
        if required.get("allow_managed_hooks_only") is True or mapping(required.get("features")).get("hooks") is False:
            return Verdict(_HOOKS, FAILED, f"{REQUIREMENTS} stops your own hooks.", "Ask your administrator.")
    features = mapping(theirs.get("features"))
    if features.get("hooks", features.get("codex_hooks")) is False:
        message = f"The hooks feature is off in {settings.file_in(root)}."
        return Verdict(_HOOKS, FAILED, message, "Run `codex features enable hooks`.")
    return None


def _commands(home: Home, root: str, file: Json, known: list[str]) -> Verdict:
    ours, path = {hook.event: hook.fields for hook in entries.installed(file)}, entries.file_in(root)
    for command in dict.fromkeys(fields["command"] for fields in ours.values()):
        if fault := fault_of(_HOOKS, home, command):
            return fault
    if fault := trial(_HOOKS, ours["Stop"]["command"], _TRIAL):
        return fault
    if any(_essence(ours[event]) != _essence(entries.wanted(event)) for event in known):
        return Verdict(_HOOKS, WARNING, f"Those in {path} differ from what this version installs.", SET_UP)
    return Verdict(_HOOKS, OK, f"Installed in {path} and trusted, and a trial ran.")


def _essence(fields: Json) -> Json:
    """Return a hook without its interpreter, which has many names: python, python3 or a link."""
    return fields | {"command": fields["command"].rpartition(" hook ")[2]}


def _panes(root: str, theirs: Json) -> Verdict:
    if settings.title_has_id(theirs):
        return Verdict(_PANES, OK, "The terminal's title has the thread's id, so its pane can be found.")
    message = "The terminal's title lacks the thread's id, so a rotation will wait for you to type /clear."
    by_hand = f'Add "{settings.ID_ITEM}" to tui.terminal_title in {settings.file_in(root)}.'
    return Verdict(_PANES, WARNING, message, by_hand if settings.title_items(theirs) == [] else SET_UP)
