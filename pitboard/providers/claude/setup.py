"""Claude Code's set-up: hooks, a status line and variables, in the settings of each of its home folders."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar, NamedTuple

from pitboard.parsers.base import MALFORMED, Json
from pitboard.providers import setup
from pitboard.providers.claude import settings, versions
from pitboard.providers.claude.plugin import installing
from pitboard.providers.setup import Setup, SetupPlan, SetupRequest, edit
from pitboard.providers.verdicts import Verdict
from pitboard.providers.versions import SeenVersion, is_older, order
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles


class AddedVariables(NamedTuple):
    """Unlike a hook, a variable does not show whose it is."""

    settings_file: str
    variables: dict[str, str]


_SEARCH_NOTE = (
    "The one permission lets an agent search its own earlier conversation, and no other, without asking. "
    "To leave it out, add --no-search."
)
_ADDED = StateFiles("setup", AddedVariables)


class ClaudeSetup(Setup):
    purposes: ClassVar[dict[str, tuple[str, str]]] = {
        "hooks": ("hooks", "They tell Pitboard which agent needs you, and let it hold one."),
        "statusLine": ("status line", "It reports the plan's meters. A line of your own shows as before."),
        "permissions": ("permission", "A rotated agent can look up what it knew."),
        "env": ("variables", "Telemetry needs them, as does bounded output in an older Claude Code."),
        "own files": ("plugin", "It rotates an agent in place, and undoes that."),
    }

    def __init__(self, homes: list[str]) -> None:
        """Take the home folders that the environment names. Folders in our config may be another machine's."""
        self._roots = list(filter(os.path.isdir, homes)) or homes[:1]

    def plan(self, home: Home, config: Config, request: SetupRequest) -> list[SetupPlan]:
        return [_plan(home, config, request, root) for root in self._roots]

    def apply(self, home: Home, plan: SetupPlan) -> list[str]:
        import hashlib  # the monitor asks about the set-up before its first frame

        done, path = super().apply(home, plan), settings.file_in(plan.root)
        _ADDED.save(home, hashlib.sha256(os.fsencode(path)).hexdigest()[:16], AddedVariables(path, plan.variables))
        return done

    def is_installed(self, root: str) -> bool:
        return settings.is_set_up(root)

    def can_hold(self, root: str) -> bool:
        with suppress(PitboardError):
            return settings.can_hold(settings.read(settings.file_in(root)))
        return False

    def lacks_output_hook(self, root: str) -> bool:
        with suppress(PitboardError):
            return "PostToolUse" not in settings.installed_hooks(settings.read(settings.file_in(root)))
        return False

    def withdraw_unknown_hooks(self, home: Home, root: str, version: SeenVersion) -> str:
        path = settings.file_in(root)
        if root not in self._roots and path not in _added(home):
            return ""
        try:
            before = settings.read(path)
        except PitboardError:
            return ""  # No version can read it, and `doctor` says so.
        after = settings.without_unknown_hooks(before, version.number)
        if after == before:
            return ""
        danger = f"Claude Code {version.number} is in use, and can skip all of {path}, your deny rules too,"
        try:
            super().apply(home, SetupPlan(root, edit(path, setup.dump(before), setup.dump(after)), [], {}))
        except (PitboardError, OSError) as error:
            return f"{danger} over hooks that it does not know. {error} Mend that, and run `pitboard setup`."
        return (
            f"{danger} over hooks that it does not know. Pitboard has taken out its own. "
            "Restart that version's sessions. `pitboard doctor` says what is missing now."
        )

    def sends_telemetry(self, home: Home) -> bool:
        return any(map(_is_for_telemetry, _added(home).values()))

    def checks(self, home: Home, config: Config) -> Iterator[Verdict]:
        from pitboard.providers.claude import checks

        yield checks.program()
        for root in self._roots:
            yield from checks.of_settings(home, config, settings.file_in(root))

    def summary(self, home: Home, config: Config) -> list[str]:
        sent = ["Its telemetry goes to the monitor, which counts the calls that reach no transcript."]
        oldest = min((versions.to_fit(root).number for root in self._roots), key=order)
        if is_older(oldest, versions.FIRST_WITH_PLUGINS):
            state = f"Claude Code reports what version {oldest} can. `pitboard doctor` says what that lacks."
        else:
            state = (
                "Claude Code reports the plan's meters and each agent's state, and its agents can be rotated in place. "
                "In a session that is already running, type /reload-plugins."
            )
        return [state, *(sent if self.sends_telemetry(home) else ())]


def _added(home: Home) -> dict[str, dict[str, str]]:
    """Return the variables that set-up added, by settings file.

    Version 0.1 kept them all in setup.json, which holds until a file is set up again.
    """
    earlier = {}
    with suppress(OSError, *MALFORMED), open(home.path("setup.json"), encoding="utf-8") as file:
        earlier = {path: dict(variables) for path, variables in json.load(file).items()}
    return earlier | {record.settings_file: record.variables for record in _ADDED.every(home)}


def _is_for_telemetry(variables: dict[str, str]) -> bool:
    return any(name.startswith("OTEL") for name in variables)


def _plan(home: Home, config: Config, request: SetupRequest, root: str) -> SetupPlan:
    path = settings.file_in(root)
    before, added = settings.read(path), _added(home).get(path, {})
    after = settings.without_ours(before, added)
    variables: dict[str, str] = {}
    notes: list[str] = []
    if not request.remove:
        version = versions.to_fit(root)
        with_telemetry = request.telemetry or _is_for_telemetry(added)
        variables, notes = _environment(config, after.get("env", {}), version.number, with_telemetry)
        if missing := versions.what_is_missing(version):
            notes.append(f"{missing} {versions.cure_for(version)}")
        after = settings.with_ours(after, variables, version.number, config.guards.output.enabled)
        if request.search:
            after = settings.with_search_permission(after, before)
            notes += [_SEARCH_NOTE] if after.get("permissions") != before.get("permissions") else []
        after["statusLine"] = before.get("statusLine", {}) | after["statusLine"]  # with its padding and the like
        after = {key: after[key] for key in (*before, *after) if key in after}  # in the user's order
        if _same_but_for_order(before, after):
            after = before
    return SetupPlan(
        root,
        edit(path, setup.dump(before), setup.dump(after)) + installing.changes(root, request.remove),
        notes,
        variables,
    )


def _same_but_for_order(before: Json, after: Json) -> bool:
    """Tell whether two settings differ only in their hooks' order.

    The user may have added hooks after ours; that is no reason to rewrite the file.
    """

    def ordered(settings: Json) -> Json:
        return settings | {"hooks": {e: sorted(map(json.dumps, g)) for e, g in settings.get("hooks", {}).items()}}

    return ordered(before) == ordered(after)


def _environment(config: Config, theirs: Json, version: str, with_telemetry: bool) -> tuple[dict[str, str], list[str]]:
    env: dict[str, str] = {}
    notes = []
    if is_older(version, versions.FIRST_WITH_PLUGINS):
        env |= settings.output_environment(config)
    if with_telemetry:
        ours = settings.telemetry_environment(config)
        shell = {name: value for name, value in os.environ.items() if ours.get(name) != value}
        if exporter := settings.existing_exporter(shell | theirs):
            notes.append(f"Telemetry was left alone, because an exporter is already set up ({exporter}).")
        else:
            env |= ours
    differing = (name for name, value in env.items() if theirs.get(name, value) != value)
    notes += [f"{name} was left at your own value, {theirs[name]}." for name in differing]
    return {name: value for name, value in env.items() if name not in theirs}, notes
