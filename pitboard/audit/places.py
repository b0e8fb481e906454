"""The folders and settings that decide what Claude Code loads when it starts in a directory."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pitboard.audit.documents import Reader, real

MAX_SURVEYED_FILES = 20_000
_NOT_SOURCE = {"node_modules", "vendor", "venv", "dist", "build", "target", "__pycache__"}


@dataclass
class Places:
    directory: Path
    config: Path
    home: Path
    reader: Reader

    @cached_property
    def ancestry(self) -> list[Path]:
        """From the file system's root down to the directory."""
        return [*reversed(self.directory.parents), self.directory]

    @cached_property
    def repository(self) -> Path | None:
        return next((folder for folder in reversed(self.ancestry) if os.path.exists(folder / ".git")), None)

    @property
    def root(self) -> Path:
        return self.repository or self.directory

    @cached_property
    def claude_folders(self) -> list[Path]:
        """Where a project's agents and skills are, outermost first."""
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
        return any(fnmatchcase(str(path), form) for glob in globs for form in (glob, glob.replace("/**/", "/")))

    @property
    def has_memory(self) -> bool:
        """Switching auto-memory off also switches off each agent's `memory:`."""
        return self.setting("autoMemoryEnabled") is not False

    @property
    def auto_memory(self) -> Path:
        return self.config / "projects" / re.sub("[^A-Za-z0-9]", "-", str(self.root)) / "memory"

    @cached_property
    def files(self) -> list[Path]:
        """The project's own files, as far as the limit."""

        def walk() -> Iterator[Path]:
            for folder, folders, names in os.walk(self.directory):
                folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_SOURCE)
                yield Path(folder)
                yield from (Path(folder, name) for name in sorted(names))

        return list(islice(walk(), MAX_SURVEYED_FILES))

    def locate(self, mention: str, base: Path) -> Path:
        return real(self.home / mention[2:] if mention.startswith("~/") else base / mention)

    def is_shared(self, path: Path) -> bool:
        """Whether everyone who checks the project out has this file."""
        is_private = path.name == "CLAUDE.local.md" or path.is_relative_to(self.config)
        return path.is_relative_to(self.root) and not is_private

    def label(self, path: Path) -> str:
        if path.is_relative_to(self.root):
            return os.path.relpath(path, self.directory)
        return f"~/{path.relative_to(self.home)}" if path.is_relative_to(self.home) else str(path)
