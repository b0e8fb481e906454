"""Saving an edit of config.toml. Every command and screen writes through here, so the timeline misses no change."""

import os
from collections.abc import Iterator

from pitboard.ledger import happenings
from pitboard.ledger.happenings import Kind
from pitboard.support import config, user_files
from pitboard.support.config_editing import ConfigEdit, current_text
from pitboard.support.config_listing import Entry, entries_of, written
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried
from pitboard.usage.prices import Prices


def save(home: Home, edit: ConfigEdit) -> None:
    """Write the edit, and record each value that it changes.

    Raise PitboardError if the file has changed since the edit was worked out, or cannot be written.
    """
    Prices(edit.result.prices)  # It refuses a new model with half a price.
    if SYSTEM.why_off(Untried.GUARDS) and _turns_on_a_guard(edit):
        raise PitboardError(SYSTEM.why_off(Untried.GUARDS), "Nothing was changed.")
    _write(edit)
    for key, words in _changes(edit):
        happenings.record(home, Kind.SETTING_CHANGED, text=words, reason=key)


def _turns_on_a_guard(edit: ConfigEdit) -> bool:
    return edit.result.guards != config.Guards() and any(key.startswith("guards.") for key, _ in _changes(edit))


def _write(edit: ConfigEdit) -> None:
    try:
        os.makedirs(os.path.dirname(edit.path), 0o700, exist_ok=True)
        with locked(os.path.join(os.path.dirname(edit.path), ".config.lock"), patience=5):
            if current_text(edit.path) != edit.before:
                raise PitboardError(f"{edit.path} has just been changed by something else.", "Try again.")
            user_files.write(edit.path, edit.after.encode())
    except OSError as error:
        raise PitboardError(f"{edit.path} cannot be written: {error.strerror or error}.") from None


def _changes(edit: ConfigEdit) -> Iterator[tuple[str, str]]:
    """Yield the key of each value that differs, with words for the timeline."""
    try:
        before = {entry.parts: entry for entry in entries_of(config.parse(edit.before, edit.path))}
    except PitboardError:
        yield "", "config.toml mended"
        return
    for entry in entries_of(edit.result):
        earlier = before.pop(entry.parts, None)
        if entry.value != (earlier.value if earlier else entry.default):
            yield _public_key(entry), f"{_public_key(entry)} {_what_happened(entry)}"
    for gone in before.values():
        if gone.value != gone.default:
            yield _public_key(gone), f"{_public_key(gone)} unset"


def _public_key(entry: Entry) -> str:
    """Return the key, without the path of a folder: the timeline is kept for good."""
    if entry.parts[:2] == ("plan", "priority"):
        return "plan.priority"
    return entry.key


def _what_happened(entry: Entry) -> str:
    """Name only a number, a switch or a choice. Free text, such as the alert command, can hold a token."""
    if not entry.is_set:
        return "unset"
    if entry.rule.choices and entry.value:
        return f"set to {entry.value}"
    if isinstance(entry.value, int | float):
        return f"set to {written(entry.value)}"
    return "changed"
