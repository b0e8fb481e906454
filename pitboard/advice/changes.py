"""Carrying out an action, and taking it back. Each is worked out first, so that the user sees what will be written."""

import os
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from pitboard.advice import edits
from pitboard.advice.action import Action
from pitboard.advice.edits import Edit, Receipt
from pitboard.control import settings
from pitboard.ledger import happenings
from pitboard.ledger.happenings import Kind
from pitboard.support import config, own_command, user_files
from pitboard.support.config_editing import ConfigEdit
from pitboard.support.errors import PitboardError
from pitboard.support.files import remove
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles


class AppliedAction(NamedTuple):
    id: str
    text: str
    at: float
    saves: float | None  # as predicted
    receipts: tuple[Receipt, ...]

    @property
    def key(self) -> str:
        return f"{self.at * 1e6:.0f}"


_FILES = StateFiles("actions", AppliedAction)


def applied(home: Home) -> list[AppliedAction]:
    """Return the actions that have been applied and not undone, the latest first."""
    return sorted(_FILES.every(home), key=lambda action: -action.at)


class Change(ABC):
    """Edits that are ready to be shown, and then written."""

    def __init__(self, home: Home, title: str, notes: list[str], planned: list[Edit]) -> None:
        self._home = home
        self.title = title
        self.notes = [own_command.respelled(note) for note in notes]
        self._edits = [edit for edit in planned if edit.before != edit.after]

    def diff(self) -> list[str]:
        return [line for edit in self._edits for line in edit.diff()]

    @abstractmethod
    def make(self) -> str:
        """Write the edits, and return what to tell the user. Raise PitboardError, with nothing changed, on a fault."""

    def _write_all(self, reason: str, words: str) -> None:
        written: list[Edit] = []
        # The config comes last, because saving it goes into the timeline and so should not have to be taken back.
        for edit in sorted(self._edits, key=lambda edit: edit.path == self._home.config_file):
            try:
                self._write(edit)
            except PitboardError:
                for earlier in written:
                    self._write(Edit(earlier.path, earlier.after, earlier.before))
                raise
            written.append(edit)
        if any(edit.path != self._home.config_file for edit in written):
            happenings.record(self._home, Kind.SETTING_CHANGED, text=words, reason=reason)

    def _write(self, edit: Edit) -> None:
        if edits.text_in(edit.path) != edit.before:
            raise PitboardError(f"{edit.path} has just been changed by something else.", "Try again.")
        try:
            if edit.path == self._home.config_file:
                result = config.parse(edit.after or "", f"Nothing was changed in {edit.path}")
                settings.save(self._home, ConfigEdit(edit.path, edit.before or "", edit.after or "", result))
            elif edit.after is not None:
                user_files.write(edit.path, edit.after.encode(errors="backslashreplace"))
            if edit.after is None:
                remove(os.path.realpath(edit.path))
        except OSError as error:
            raise PitboardError(f"{edit.path} cannot be written: {error.strerror or error}.") from None


class Applying(Change):
    def __init__(self, home: Home, action: Action) -> None:
        planned = [edits.plan(path, setting) for path, setting in action.settings.items()]
        super().__init__(home, action.text, [action.trade, *action.notes], [edit for edit, _ in planned])
        if not self._edits:
            raise PitboardError("That change has been made already.")
        self._action = action
        self._receipts = tuple(receipt for _, receipt in planned if receipt.values)

    def make(self) -> str:
        action = self._action
        record = AppliedAction(action.id, action.text, time.time(), action.saves, self._receipts)
        try:
            _FILES.save(self._home, record.key, record)  # first, so that no change is ever made without its undo
        except OSError as error:
            raise PitboardError(f"{self._home.state} cannot be written: {error.strerror}.") from None
        try:
            self._write_all(action.id, action.text)
        except PitboardError:
            _FILES.remove(self._home, record.key)
            raise
        return own_command.respelled(f"Done. `pitboard why --undo {action.id}` takes it back.")


class Undoing(Change):
    def __init__(self, home: Home, action_id: str) -> None:
        standing = applied(home)
        record = next((each for each in standing if each.id == action_id), None)
        if not record:
            ids = ", ".join(dict.fromkeys(each.id for each in standing))
            cure = f"These can be undone: {ids}." if ids else "No action is in force."
            raise PitboardError(f"There is no applied action {action_id!r:.60} to undo.", cure)
        planned, notes = [], []
        for receipt in record.receipts:
            edit, changed_since = edits.plan_undo(receipt)
            planned.append(edit)
            notes += [f"{value.words} has been changed since, and stays as it is." for value in changed_since]
        super().__init__(home, f"Undo: {record.text}", notes, planned)
        self._record = record

    def make(self) -> str:
        self._write_all(self._record.id, f"Undone: {self._record.text}")
        for receipt in self._record.receipts:
            if receipt.made_folder:
                with suppress(OSError):  # It has gained other files.
                    os.rmdir(os.path.dirname(receipt.path))
        _FILES.remove(self._home, self._record.key)
        return "Undone." if self._edits else "There was nothing left to undo."
