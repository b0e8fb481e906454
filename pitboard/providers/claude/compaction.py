"""Where Claude Code compacts a conversation by itself, for a session whose plugin has not said."""

import os
from contextlib import suppress

from pitboard.parsers.base import Json, Malformed, load, mapping, number
from pitboard.providers.interface import AutoCompaction

_SWITCHES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")


def compacts_at(root: str, window: int, context: int, usual: AutoCompaction) -> int | None:
    settings = _settings(root)
    variables = mapping(settings.get("env"))
    is_switched_off = any(str(variables.get(name, "")).lower() in ("1", "true") for name in _SWITCHES)
    if is_switched_off or settings.get("autoCompactEnabled") is False:
        return None
    from_variable = str(variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW", ""))
    chosen = int(from_variable) if from_variable.isdecimal() else number(settings.get("autoCompactWindow"))
    # Older versions and some models use the whole window, which shows once a conversation has outgrown the usual one.
    for size in (min(window, int(chosen or usual.default_window)), window):
        if context <= size and size > usual.reserve:
            return size - usual.reserve
    return None


def _settings(root: str) -> Json:
    with suppress(OSError, Malformed), open(os.path.join(root, "settings.json"), "rb") as file:
        return load(file.read())
    return {}
