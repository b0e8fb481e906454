"""Planning and applying a change to Claude Code's settings files."""

import difflib
import json
import os
import shutil
import time
from contextlib import suppress
from typing import NamedTuple

from pitboard.parsers.base import Json
from pitboard.providers.claude import entries
from pitboard.providers.registry import DEFAULT
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import write_atomically
from pitboard.support.home import Home

_LARGEST = 8 << 20


class Change(NamedTuple):
    path: str
    before: Json
    after: Json
    added_env: dict[str, str]
    notes: list[str]

    @property
    def diff(self) -> str:
        old, new = (_dump(settings).splitlines(keepends=True) for settings in (self.before, self.after))
        return "".join(difflib.unified_diff(old, new, self.path, self.path, n=2))


def settings_files() -> list[str]:
    """Of the folders that the environment names. Those in our config may be another machine's."""
    folders = DEFAULT.homes()
    return [os.path.join(folder, "settings.json") for folder in list(filter(os.path.isdir, folders)) or folders[:1]]


def read(path: str) -> Json:
    try:
        if os.path.getsize(path) > _LARGEST:
            raise ValueError("it is over 8 MiB")
        with open(path, encoding="utf-8-sig") as file:
            settings = json.loads(file.read().strip() or "{}")
        if fault := entries.shape_fault(settings):
            raise ValueError(fault)
    except FileNotFoundError:
        return {}
    except (ValueError, OSError, RecursionError) as error:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse as settings: {error}. Mend it first."
        ) from None
    return dict(settings)


def is_set_up(root: str) -> bool:
    with suppress(PitboardError):
        return entries.installed_hooks(read(os.path.join(root, "settings.json"))).keys() >= entries.EVENTS.keys()
    return False


def _dump(settings: Json) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _added_env(home: Home) -> dict[str, dict[str, str]]:
    """By settings file. Unlike a hook, a variable does not show whose it is."""
    with suppress(OSError, ValueError), open(home.path("setup.json")) as file:
        return dict(json.load(file))
    return {}


def plan(home: Home, config: Config, remove: bool = False, otel: bool = False) -> list[Change]:
    changes = []
    for path in settings_files():
        before, added = read(path), _added_env(home).get(path, {})
        after = entries.without_ours(before, added)
        env: dict[str, str] = {}
        notes: list[str] = []
        if not remove:
            env, notes = _environment(config, after.get("env", {}), otel or any(n.startswith("OTEL") for n in added))
            after = entries.with_ours(after, env, config.guards.output.enabled)
            after["statusLine"] = before.get("statusLine", {}) | after["statusLine"]  # with its padding and the like
            after = {key: after[key] for key in (*before, *after) if key in after}  # in the user's order
            if _same_but_for_order(before, after):
                after = before
        changes.append(Change(path, before, after, env, notes))
    return changes


def _same_but_for_order(before: Json, after: Json) -> bool:
    """The user may have added hooks after ours; that is no reason to rewrite the file."""

    def ordered(settings: Json) -> Json:
        return settings | {"hooks": {e: sorted(map(json.dumps, g)) for e, g in settings.get("hooks", {}).items()}}

    return ordered(before) == ordered(after)


def output_environment(config: Config) -> dict[str, str]:
    """No hook can replace a failing command's output, so Claude Code has to bound that itself."""
    output = config.guards.output
    return {"BASH_MAX_OUTPUT_LENGTH": str(output.limit_chars)} if output.enabled else {}


def _environment(config: Config, theirs: Json, otel: bool) -> tuple[dict[str, str], list[str]]:
    env, notes = output_environment(config), []
    if otel:
        from pitboard.providers.claude.telemetry import environment, existing_exporter

        shell = {name: value for name, value in os.environ.items() if environment(config).get(name) != value}
        if exporter := existing_exporter(shell | theirs):
            notes.append(f"Telemetry was left alone, because an exporter is already set up ({exporter}).")
        else:
            env |= environment(config)
    differing = (name for name, value in env.items() if theirs.get(name, value) != value)
    notes += [f"{name} was left at your own value, {theirs[name]}." for name in differing]
    return {name: value for name, value in env.items() if name not in theirs}, notes


def wants_telemetry(home: Home) -> bool:
    return any(name.startswith("OTEL") for added in _added_env(home).values() for name in added)


def apply(home: Home, change: Change) -> str | None:
    """Gives the backup's path, if there was a file to back up."""
    target, backup = os.path.realpath(change.path), None  # a symlinked file stays a link
    if read(change.path) != change.before:
        raise PitboardError(f"{change.path} changed while you were reading. Run set-up again.")
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        mode = 0o600
        if os.path.exists(target):
            if not os.access(target, os.W_OK):
                raise PermissionError(13, "it is read-only")
            mode = os.stat(target).st_mode & 0o777
            backup = f"{change.path}.pitboard-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.bak"
            shutil.copy2(target, backup)
        record = _added_env(home) | {change.path: change.added_env}
        write_atomically(target, _dump(change.after).encode(errors="backslashreplace"), durable=True, mode=mode)
        write_atomically(os.path.join(home.make(), "setup.json"), json.dumps(record).encode())
    except OSError as error:
        raise PitboardError(f"Set-up could not write {error.filename or target}: {error.strerror}.") from None
    return backup
