"""Claude Code's settings files, and the variables that Pitboard wants in them."""

import os
from contextlib import suppress

from pitboard.parsers.base import Json
from pitboard.providers import hook_files
from pitboard.providers.claude import entries
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError


def file_in(root: str) -> str:
    return os.path.join(root, "settings.json")


def read(path: str) -> Json:
    return hook_files.read(path, "settings", objects=("statusLine", "env"))


def is_set_up(root: str) -> bool:
    """Return whether our hooks are there. An older Claude Code gets fewer of them, so one that all get decides."""
    with suppress(PitboardError):
        return "Stop" in entries.installed_hooks(read(file_in(root)))
    return False


def output_environment(config: Config) -> dict[str, str]:
    """No hook can replace a failing command's output, so Claude Code has to bound that itself."""
    output = config.guards.output
    return {"BASH_MAX_OUTPUT_LENGTH": str(output.limit_chars)} if output.enabled else {}
