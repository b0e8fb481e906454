"""What set-up will change, in a few lines. It is read from the planned files, so it names only what does change."""

import json
import tomllib
from typing import Any, NamedTuple

from pitboard.providers.interface import Provider
from pitboard.providers.setup import OWN_FILES, FileChange, SetupPlan


class Statement(NamedTuple):
    lead: str  # It starts the first line, and the text hangs beside it.
    text: str


def summary_of(provider: Provider, plan: SetupPlan, is_removal: bool) -> list[Statement]:
    if not plan.changes:
        return [Statement("", sentence) for sentence in (f"{plan.root}: nothing to change.", *plan.notes)]
    parts_by_place: dict[str, dict[str, str]] = {}
    for change in plan.changes:
        parts = parts_by_place.setdefault(change.own_folder or change.path, {})
        parts.update(_changed_parts(change))
    statements = []
    for place, parts in parts_by_place.items():
        statements.append(Statement("", f"For {provider.label}, in {place}:"))
        for key, verb in parts.items():
            name, purpose = provider.setup.purposes.get(key, (f"setting {key}", ""))
            sentence = f"Take out Pitboard's {name}." if is_removal else f"{verb} the {name}. {purpose}"
            statements.append(Statement("  - ", sentence))
    return [*statements, *(Statement("", note) for note in plan.notes), Statement("", "")]


def _changed_parts(change: FileChange) -> dict[str, str]:
    """Return what is done to each top-level key that differs."""
    if change.own_folder:
        return {OWN_FILES: "Add" if change.before is None else "Update"}
    before, after = _parsed(change.path, change.before), _parsed(change.path, change.after)
    verbs = {}
    for key in after | before:
        if before.get(key) != after.get(key):
            verbs[key] = _verb(before.get(key), after.get(key))
    return verbs


def _verb(before: Any, after: Any) -> str:
    """Name the change by what it does to Pitboard's share, since the user's own entries stay."""
    if after is None:
        return "Remove"
    if "-m pitboard" in repr(before):
        return "Update"
    return "Add"


def _parsed(path: str, content: bytes | None) -> dict[str, Any]:
    text = (content or b"").decode("utf-8-sig", errors="replace")
    if path.endswith(".toml"):
        return tomllib.loads(text)
    return dict(json.loads(text.strip() or "{}"))
