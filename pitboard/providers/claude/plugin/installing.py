"""The plugin's files. Claude Code loads a plugin folder under `skills/` with no change to its settings."""

import json
import os
import shlex
from contextlib import suppress

from pitboard.parsers.base import MALFORMED
from pitboard.providers.claude.plugin import COMMAND_FILE, PLUGIN_FOLDER
from pitboard.providers.claude.versions import FIRST_WITH_PLUGINS
from pitboard.providers.hook_commands import chosen_home
from pitboard.providers.plugin import PROTOCOL
from pitboard.providers.setup import FileChange, content_of, own_files
from pitboard.providers.versions import is_older, version_of
from pitboard.support import background
from pitboard.system import SYSTEM

NAME = "pitboard@skills-dir"  # as `enabledPlugins` spells it
_SHIPPED = os.path.join(os.path.dirname(__file__), "files")
_SCRIPT = "hooks/pitboard.js"
_MODULES = [f"hooks/{name}.js" for name in ("bridge", "commands", "guards", "handoff", "screen")]
_NAMES = (".claude-plugin/plugin.json", "hooks/hooks.json", *_MODULES, _SCRIPT)


def changes(root: str, remove: bool = False) -> list[FileChange]:
    wanted = _files()
    return own_files(os.path.join(root, PLUGIN_FOLDER), dict.fromkeys(wanted) if remove else wanted)


def is_outdated(root: str) -> bool:
    """Return whether the installed files differ from ours. The command may, since one Python has many names."""
    return any(os.path.basename(change.path) != COMMAND_FILE for change in changes(root))


def can_defer_tools(root: str) -> bool:
    """Return whether the installed plugin defers tools, in a Claude Code that loads it."""
    on_path = version_of("claude")
    if on_path and is_older(on_path, FIRST_WITH_PLUGINS):
        return False
    with suppress(OSError):
        return b'"tool.describe"' in (content_of(os.path.join(root, PLUGIN_FOLDER, _SCRIPT)) or b"")
    return False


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
    home = chosen_home()
    command = {
        "argv": background.command("pitboard", "bridge", "claude", str(PROTOCOL)),
        "pitboard": background.command("pitboard"),
        "pause": SYSTEM.pause_command(),
        "env": {"PITBOARD_HOME": home} if home else {},
    }
    return files | {COMMAND_FILE: json.dumps(command, indent=2).encode() + b"\n"}
