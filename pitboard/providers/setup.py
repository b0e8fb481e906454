"""Putting Pitboard into a provider's own files and taking it out, as a list of file changes that is shown first."""

import difflib
import json
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from pitboard.parsers.base import Json
from pitboard.providers.verdicts import Verdict
from pitboard.providers.versions import SeenVersion
from pitboard.support import user_files
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import read_text, remove
from pitboard.support.home import Home


class SetupRequest(NamedTuple):
    remove: bool = False
    telemetry: bool = False
    search: bool = True  # let an agent search its own earlier conversation unasked


class FileChange(NamedTuple):
    """None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    preview: str
    own_folder: str = ""  # for a file that is Pitboard's alone: it needs no backup, and this folder goes with it


class SetupPlan(NamedTuple):
    """For one home folder of a provider. No changes means that it is as wanted already."""

    root: str
    changes: list[FileChange]
    notes: list[str]
    variables: dict[str, str]  # that it adds to the provider's environment


OWN_FILES = "own files"


class Setup(ABC):
    # The name of each part and what it is for, by its key in the provider's files, or else under OWN_FILES.
    purposes: ClassVar[dict[str, tuple[str, str]]] = {}

    @abstractmethod
    def plan(self, home: Home, config: Config, request: SetupRequest) -> list[SetupPlan]:
        """Work out the changes, and write nothing.

        Raise PitboardError if one of the user's files cannot be changed safely.
        """

    def apply(self, home: Home, plan: SetupPlan) -> list[str]:
        """Make the changes, and return a sentence about each file."""
        for change in plan.changes:
            if content_of(change.path) != change.before:
                raise PitboardError(f"{change.path} changed while you were reading.", "Run set-up again.")
        return [_write(change) for change in plan.changes]

    @abstractmethod
    def is_installed(self, root: str) -> bool:
        """Well enough for the sessions of that home folder to be rotated."""

    def can_hold(self, root: str) -> bool:
        """Tell whether what is installed in that home folder may make an agent wait. This needs `Ability.HOLD`."""
        return self.is_installed(root)

    def lacks_output_hook(self, root: str) -> bool:
        """Tell whether the output hook is missing. It is installed only while the output guard is on."""
        return False

    def withdraw_unknown_hooks(self, home: Home, root: str, version: SeenVersion) -> str:
        """Take out our hooks that would make that version refuse the folder's settings.

        Return what to tell the user, or "" if there are none.
        """
        return ""

    def sends_telemetry(self, home: Home) -> bool:
        return False

    @abstractmethod
    def checks(self, home: Home, config: Config) -> Iterator[Verdict]:
        """Yield its part of `pitboard doctor`."""

    @abstractmethod
    def summary(self, home: Home, config: Config) -> list[str]:
        """Say what is on once it is installed, in sentences."""


def content_of(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def edit(path: str, old: str, new: str) -> list[FileChange]:
    """Plan an edit of one of the user's files.

    `old` is its content laid out like `new`, so that only real changes show.
    """
    if old == new:
        return []
    diff = difflib.unified_diff(old.splitlines(keepends=True), new.splitlines(keepends=True), path, path, n=2)
    return [FileChange(path, content_of(path), new.encode(errors="backslashreplace"), "".join(diff))]


def own_files(folder: str, wanted: dict[str, bytes | None]) -> list[FileChange]:
    """Plan the changes to Pitboard's own files in a folder, by relative path. None removes one."""
    changes = []
    for name, after in wanted.items():
        path = os.path.join(folder, name)
        if (before := content_of(path)) != after:
            if after is None:
                preview = f"- {path}\n"
            elif before is None:
                preview = f"+ {path}\n"
            else:
                preview = f"+ {path} (updated)\n"
            changes.append(FileChange(path, before, after, preview, own_folder=folder))
    return changes


def _write(change: FileChange) -> str:
    backup = ""
    try:
        user_files.check_writable(change.path)
        if change.before is not None and not change.own_folder:
            backup = f"{change.path}.pitboard-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.bak"
            shutil.copy2(change.path, backup)
        if change.after is None:
            remove(change.path)
            _remove_empty_folders(change)
        else:
            user_files.write(change.path, change.after)
    except OSError as error:
        raise PitboardError(f"Set-up could not write {error.filename or change.path}: {error.strerror}.") from None
    return f"{'Removed' if change.after is None else 'Wrote'} {change.path}." + (f" Backup: {backup}" if backup else "")


def _remove_empty_folders(change: FileChange) -> None:
    folder = os.path.dirname(change.path)
    with suppress(OSError):  # it still holds something
        while change.own_folder and folder.startswith(change.own_folder):
            os.rmdir(folder)
            folder = os.path.dirname(folder)


def read(path: str, content: str, objects: tuple[str, ...] = ()) -> Json:
    """Return a JSON file that lists hooks, or {} if there is none.

    `content` says what the file should hold, and `objects` are its other keys that set-up writes into.
    """
    try:
        found = json.loads(text_of(path).strip() or "{}")
        fault = _shape_fault(found, objects)
    except (ValueError, RecursionError) as error:
        fault = str(error)
    if fault:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse as {content}: {fault}.", "Mend it first."
        )
    return dict(found)


def text_of(path: str) -> str:
    """Return the text of one of a provider's settings files, or "" if there is none."""
    return read_text(path, most_mib=8) if os.path.exists(path) else ""


def dump(found: Json) -> str:
    return json.dumps(found, indent=2, ensure_ascii=False) + "\n"


def _shape_fault(found: Any, objects: tuple[str, ...]) -> str:
    """Return what keeps us from editing it safely, or ""."""
    if not isinstance(found, dict):
        return "it does not hold a JSON object"
    if wrong := next((key for key in ("hooks", *objects) if not isinstance(found.get(key, {}), dict)), ""):
        return f'"{wrong}" is not an object'
    for event, groups in found.get("hooks", {}).items():
        if not isinstance(groups, list) or not all(
            isinstance(g, dict) and isinstance(g.get("hooks", []), list) for g in groups
        ):
            return f'"hooks.{event}" is not a list of objects with "hooks" lists'
    return ""
