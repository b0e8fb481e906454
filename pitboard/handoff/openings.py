"""The file that a resumed agent starts from. A command line would show the handoff to every user of the machine.

Each lies in a folder of its own, so that the agent can be allowed that folder and no more.
"""

import os
import shutil

from pitboard.support.files import names_in, write_atomically
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists

_FOLDER = "openings"


def write(home: Home, text: str) -> str:
    """Write the file, and return its path. It is kept for as long as this process, which becomes the agent."""
    path = os.path.join(home.make(_FOLDER, str(os.getpid())), "handoff.md")
    write_atomically(path, text.encode(errors="replace"))
    return path


def prune(home: Home) -> None:
    for name in names_in(home.path(_FOLDER)):
        if name.isdecimal() and not pid_exists(int(name)):
            shutil.rmtree(home.path(_FOLDER, name), ignore_errors=True)
