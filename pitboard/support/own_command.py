"""How to type a command of Pitboard's, so that it runs this program. An unrelated one is also called `pitboard`."""

import os
import re
import shlex

from pitboard.support import background
from pitboard.system import SYSTEM

_NAME = "pitboard"
_ENTRY_POINT = b"pitboard.cli.main"
_LAUNCHER_BYTES = 1 << 20  # A launcher for Windows is a small program with the script inside.
_QUOTED = re.compile(rf"(?<=`){_NAME}(?=[ `])(?![^`]*` there)")  # A command to run "there" is for another machine.


def line(*arguments: str) -> str:
    """Return a command for a person to type."""
    words = shlex.join([*_program(), *arguments])
    if words.startswith("'") and not SYSTEM.agents_have_sh():
        return f"& {words}"  # PowerShell would take a quoted path for text.
    return words


def respelled(words: str) -> str:
    """Return a message of ours in which each command between backticks runs this program."""
    return _QUOTED.sub(lambda _: line(), words)


def for_elsewhere(words: str) -> str:
    """Return a message with the plain name in its commands, for a machine on which our paths mean nothing."""
    return words.replace(f"{line()} ", f"{_NAME} ")


def namesakes() -> list[str]:
    """Return the other programs of our name on PATH. They are read, and never run."""
    return [path for path in on_path() if not _is_ours(path)]


def warning() -> str:
    """Return what to tell a user for whom a plain `pitboard` runs another program, or ""."""
    found = on_path()
    if not found or _is_ours(found[0]):
        return ""
    return f"{found[0]} is another program. Wherever this one says {_NAME}, type {line()}"


def on_path() -> list[str]:
    """Return every program of our name on PATH, starting with the one that a shell would run."""
    from shutil import which  # This is slow to import, and few hooks get here.

    found = (which(_NAME, path=folder) for folder in os.get_exec_path() if folder)
    return list(dict.fromkeys(path for path in found if path))


def _program() -> list[str]:
    # A namesake that is later on PATH counts too, because it comes first in a shell without our virtual environment.
    if on_path() and not namesakes():
        return [_NAME]
    program = background.command(_NAME)
    if _is_ours(background.SCRIPT):
        program = [background.SCRIPT]
    # Every shell on Windows takes forward slashes, and Git Bash would swallow backslashes.
    return [SYSTEM.with_slashes(word) for word in program]


def _is_ours(path: str) -> bool:
    """Say whether a file is the launcher that pip, pipx or uv writes for Pitboard."""
    try:
        with open(path, "rb") as file:
            return _ENTRY_POINT in file.read(_LAUNCHER_BYTES)
    except OSError:
        return False
