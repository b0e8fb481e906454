"""The plugin's files. Claude Code loads a plugin folder under `skills/` with no change to its settings."""

import json
import os
import shlex
from contextlib import suppress

from pitboard.parsers.base import MALFORMED
from pitboard.providers.claude.plugin import COMMAND_FILE, PLUGIN_FOLDER
from pitboard.providers.plugin import PROTOCOL
from pitboard.providers.setup import FileChange, own_files
from pitboard.support import background

NAME = "pitboard@skills-dir"  # as `enabledPlugins` spells it
_SHIPPED = os.path.join(os.path.dirname(__file__), "files")
_NAMES = (".claude-plugin/plugin.json", "hooks/hooks.json", "hooks/pitboard.js")


def changes(root: str, remove: bool = False) -> list[FileChange]:
    wanted = _files()
    return own_files(os.path.join(root, PLUGIN_FOLDER), dict.fromkeys(wanted) if remove else wanted)


def is_outdated(root: str) -> bool:
    """Return whether the installed files differ from ours. The command may, since one Python has many names."""
    return any(os.path.basename(change.path) != COMMAND_FILE for change in changes(root))


def installed_command(root: str) -> str:
    """Return the bridge's command as a shell would be given it, or "" if there is none."""
    with suppress(OSError, *MALFORMED), open(os.path.join(root, PLUGIN_FOLDER, COMMAND_FILE), "rb") as file:
        command = json.load(file)
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in command["env"].items())
        return variables + shlex.join(command["argv"])
    return ""


def _files() -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}
    for name in _NAMES:
        with open(os.path.join(_SHIPPED, name), "rb") as file:
            files[name] = file.read()
    home = os.environ.get("PITBOARD_HOME")
    command = {
        "argv": background.command("pitboard", "bridge", "claude", str(PROTOCOL)),
        "env": {"PITBOARD_HOME": os.path.abspath(os.path.expanduser(home))} if home else {},
    }
    return files | {COMMAND_FILE: json.dumps(command, indent=2).encode() + b"\n"}
