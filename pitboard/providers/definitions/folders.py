"""The directory that a provider starts in, and the folders around it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import ClassVar

from pitboard.providers.definitions.documents import Reader, real

MAX_SURVEYED_FILES = 20_000
_NOT_SOURCE = {"node_modules", "vendor", "venv", "dist", "build", "target", "__pycache__"}


@dataclass
class Folders:
    project_folder: ClassVar[str]  # the name of the folder in which a project keeps its definitions
    directory: Path
    config: Path
    home: Path
    reader: Reader

    @cached_property
    def ancestry(self) -> list[Path]:
        """Return the folders from the file system's root down to the directory."""
        return [*reversed(self.directory.parents), self.directory]

    @cached_property
    def repository(self) -> Path | None:
        return next((folder for folder in reversed(self.ancestry) if os.path.exists(folder / ".git")), None)

    @property
    def root(self) -> Path:
        return self.repository or self.directory

    @cached_property
    def files(self) -> list[Path]:
        """Return the project's own files, as far as the limit."""

        def walk() -> Iterator[Path]:
            for folder, folders, names in os.walk(self.directory):
                folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_SOURCE)
                yield Path(folder)
                yield from (Path(folder, name) for name in sorted(names))

        return list(islice(walk(), MAX_SURVEYED_FILES))

    def locate(self, mention: str, base: Path) -> Path:
        return real(self.home / mention[2:] if mention.startswith("~/") else base / mention)

    def is_shared(self, path: Path) -> bool:
        """Tell whether everyone who checks the project out has this file."""
        return path.is_relative_to(self.root) and not path.is_relative_to(self.config)

    def original(self, path: Path) -> Path:
        """Return the project's file, given its copy in a worktree that the provider made."""
        return path

    def label(self, path: Path) -> str:
        if path.is_relative_to(self.root):
            return os.path.relpath(path, self.directory)
        return f"~/{path.relative_to(self.home)}" if path.is_relative_to(self.home) else str(path)
