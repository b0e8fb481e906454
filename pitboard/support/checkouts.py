"""Which repository and branch a folder belongs to, from git's own files. Running git would cost too much."""

import os
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple


class Checkout(NamedTuple):
    project_folder: str  # the same folder in the repository's main worktree
    head: str = ""  # the path of its HEAD file

    @property
    def branch(self) -> str:
        """Read afresh. A detached head goes by the start of its commit."""
        line = _first_line(self.head) if self.head else ""
        name = line.removeprefix("ref: ").removeprefix("refs/heads/") if line.startswith("ref: ") else line[:7]
        return "" if name == ".invalid" else name  # which stands in HEAD where references are kept in a table


@lru_cache(maxsize=4096)
def checkout_of(folder: str) -> Checkout:
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return Checkout(folder)
    top = folder
    while not os.path.lexists(git := os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return Checkout(folder)
        top = os.path.dirname(top)
    if not os.path.isdir(git):
        git = os.path.join(top, _first_line(git).removeprefix("gitdir: "))
    head = os.path.join(git, "HEAD")
    if not (common := _first_line(os.path.join(git, "commondir"))):  # a main worktree, or a submodule
        return Checkout(folder, head)
    parent, name = os.path.split(os.path.normpath(os.path.join(git, common)))
    main = parent if name.startswith(".") else os.path.join(parent, name.removesuffix(".git"))
    return Checkout(os.path.normpath(os.path.join(main, os.path.relpath(folder, top))), head)


def project_folder(cwd: str) -> str:
    """Return the same folder in the repository's main worktree. That of one under .claude is known once it is gone."""
    folder = cwd.replace("\\", "/").partition("/.claude/worktrees/")[0].rstrip("/")
    return checkout_of(folder).project_folder


def project_name(cwd: str | None) -> str:
    """Return the folder's name. A worktree goes by its repository's."""
    return os.path.basename(project_folder(cwd or "")) or cwd or "unknown project"


def _first_line(path: str) -> str:
    with suppress(OSError, ValueError), open(path, encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
    return ""
