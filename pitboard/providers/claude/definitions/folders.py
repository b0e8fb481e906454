"""The folders and settings that decide what Claude Code loads when it starts in a directory."""

import json
import os
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pitboard.providers.definitions.folders import Folders


class ClaudeFolders(Folders):
    project_folder = ".claude"

    def is_shared(self, path: Path) -> bool:
        return super().is_shared(path) and path.name != "CLAUDE.local.md"

    def original(self, path: Path) -> Path:
        worktrees = self.directory / ".claude/worktrees"
        return (
            self.directory.joinpath(*path.relative_to(worktrees).parts[1:]) if path.is_relative_to(worktrees) else path
        )

    @cached_property
    def claude_folders(self) -> list[Path]:
        """Return where a project's agents and skills are, outermost first."""
        above = self.repository.parents if self.repository else (self.home, *self.home.parents)
        return [folder / ".claude" for folder in self.ancestry if folder not in above and folder != self.home]

    @cached_property
    def _settings(self) -> list[dict[str, Any]]:
        project = self.directory / ".claude"
        paths = (project / "settings.local.json", project / "settings.json", self.config / "settings.json")
        return [self._json(path) for path in paths]

    def _json(self, path: Path) -> dict[str, Any]:
        try:
            values = json.loads(path.read_bytes()) if os.path.isfile(path) else {}
        except (OSError, ValueError, RecursionError) as error:
            message = f"It is not readable JSON ({error}), so the audit took none of its settings into account."
            self.reader.report("unreadable-file", path, getattr(error, "lineno", 1), message, "Repair the file.")
            return {}
        return values if isinstance(values, dict) else {}

    def setting(self, key: str) -> object:
        return next((values[key] for values in self._settings if key in values), None)

    def is_excluded(self, path: Path) -> bool:
        lists = [values.get("claudeMdExcludes") for values in self._settings]
        globs = [str(glob) for globs in lists if isinstance(globs, list) for glob in globs]
        return any(fnmatchcase(path.as_posix(), form) for glob in globs for form in (glob, glob.replace("/**/", "/")))

    @property
    def has_memory(self) -> bool:
        """Tell whether auto-memory is on. Switching auto-memory off also switches off each agent's `memory:`."""
        return self.setting("autoMemoryEnabled") is not False

    @property
    def auto_memory(self) -> Path:
        return self.config / "projects" / re.sub("[^A-Za-z0-9]", "-", str(self.root)) / "memory"
