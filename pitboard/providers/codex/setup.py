"""Codex's set-up: hooks, and the thread's id in the terminal's title. Trusting the hooks is left to the user."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar, NamedTuple

from pitboard.providers import setup
from pitboard.providers.codex import checks, entries, settings, versions
from pitboard.providers.setup import FileChange, Setup, SetupPlan, SetupRequest, edit
from pitboard.providers.verdicts import OK, Verdict
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried


class ChangedTitle(NamedTuple):
    """Unlike a hook, a part of the title does not show whose it is."""

    was_the_users: bool


_TITLES = StateFiles("codex-setup", ChangedTitle)


class CodexSetup(Setup):
    purposes: ClassVar[dict[str, tuple[str, str]]] = {
        "hooks": ("hooks", "They tell Pitboard which agent needs you, and let it rotate or hold one."),
        "tui": ("title", "The terminal's title gets the thread's id, by which Pitboard finds its pane."),
    }

    def __init__(self, homes: list[str], has_program: bool) -> None:
        self._roots = list(filter(os.path.isdir, homes)) or homes[:has_program]
        self._why_off = SYSTEM.why_off(Untried.CODEX_HOOKS) if self._roots else ""
        if self._why_off:
            self._roots = []

    def plan(self, home: Home, config: Config, request: SetupRequest) -> list[SetupPlan]:
        return [_removal(home, root) if request.remove else _installation(root) for root in self._roots]

    def apply(self, home: Home, plan: SetupPlan) -> list[str]:
        if not any(change.path == settings.file_in(plan.root) for change in plan.changes):
            return super().apply(home, plan)
        before, done = settings.read(plan.root), super().apply(home, plan)
        if settings.title_has_id(before):
            _TITLES.remove(home, _key(plan.root))
        else:
            _TITLES.save(home, _key(plan.root), ChangedTitle(settings.title_items(before) is not None))
        return done

    def is_installed(self, root: str) -> bool:
        return _has_hook(root, "Stop")  # an older Codex gets fewer hooks, so one that all get decides

    def can_hold(self, root: str) -> bool:
        return _has_hook(root, "PreModelRequest")

    def _lacks_consent(self, root: str) -> bool:
        with suppress(PitboardError):
            known = versions.known_events(versions.to_fit(root))
            return checks.not_running(root, entries.read(root), settings.read(root), known) is not None
        return False

    def checks(self, home: Home, config: Config) -> Iterator[Verdict]:
        if self._why_off:
            yield Verdict("Codex", OK, f"Its logs are read. {self._why_off}")
            return
        yield checks.program()
        for root in self._roots:
            yield from checks.of_home(home, root)

    def summary(self, home: Home, config: Config) -> list[str]:
        if self._why_off:
            return [f"Codex's logs are read. {self._why_off}"]
        if not self._roots:
            return []
        abilities = "rotated and held" if any(map(self.can_hold, self._roots)) else "rotated"
        if any(map(self._lacks_consent, self._roots)):
            return [
                "Codex has the hooks, but runs them only once you trust them, which it asks as it next starts. "
                f"From then on it reports each thread's state, and its agents can be {abilities}."
            ]
        return [f"Codex reports each thread's state, and its agents can be {abilities}."]


def _has_hook(root: str, event: str) -> bool:
    with suppress(PitboardError):
        return any(hook.event == event for hook in entries.installed(entries.read(root)))
    return False


def _key(root: str) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def _installation(root: str) -> SetupPlan:
    file, text, version = entries.read(root), settings.text_of(root), versions.to_fit(root)
    with_ours = entries.with_ours(file, versions.known_events(version))
    changes = edit(entries.file_in(root), setup.dump(file), setup.dump(with_ours))
    titled = settings.with_id_in_title(text)
    notes = []
    if missing := versions.what_is_missing(version):
        notes.append(f"{missing} Run `codex update`, and then `pitboard setup`.")
    if not settings.title_has_id(tomllib.loads(titled)):
        notes.append("Codex's terminal title was left off, so you will type /clear yourself in a rotation.")
    return SetupPlan(root, changes + edit(settings.file_in(root), text, titled), notes, {})


def _removal(home: Home, root: str) -> SetupPlan:
    file = entries.read(root)
    rest = entries.without_ours(file)
    changes = _edit_or_remove(entries.file_in(root), setup.dump(file), setup.dump(rest), rest == {"hooks": {}})
    if changed := _TITLES.load(home, _key(root)):
        text = settings.text_of(root)
        untitled = settings.without_id_in_title(text, changed.was_the_users)
        changes += _edit_or_remove(settings.file_in(root), text, untitled, not untitled.strip())
    return SetupPlan(root, changes, [], {})


def _edit_or_remove(path: str, old: str, new: str, is_empty: bool) -> list[FileChange]:
    goes = is_empty and not os.path.islink(path)
    return [change._replace(after=None) if goes else change for change in edit(path, old, new)]
