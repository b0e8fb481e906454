"""The file that a resumed agent starts from. A command line would show the handoff to every user of the machine.

Each lies in a folder of its own, so that the agent can be allowed that folder and no more.
"""

import os
import re
import shutil

from pitboard.parsers.titles import RESUME_WORDS
from pitboard.support.files import names_in, write_atomically
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
from pitboard.system import SYSTEM

_FOLDER = "openings"


def write(home: Home, name: str, text: str) -> str:
    """Write the file, and return its path. It is kept for as long as this process, which becomes the agent.

    Name it after the saved handoff, so that the agent's next handoff can find that one and carry it on.
    """
    path = os.path.join(home.make(_FOLDER, str(os.getpid())), name)
    write_atomically(path, text.encode(errors="replace"))
    return path


def named_in(prompt: str) -> str:
    """Return the name of the saved handoff that `pitboard resume` began a session with, or ""."""
    found = re.match(rf"{re.escape(RESUME_WORDS)} .*/{_FOLDER}/\d+/([^/]+\.md)", SYSTEM.with_slashes(prompt))
    return found[1] if found else ""


def prune(home: Home) -> None:
    for name in names_in(home.path(_FOLDER)):
        if name.isdecimal() and not pid_exists(int(name)):
            shutil.rmtree(home.path(_FOLDER, name), ignore_errors=True)
