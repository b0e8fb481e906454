"""Asking Claude Code itself whether it accepts Pitboard's settings and plugin.

It is given copies in a folder that is thrown away, so it changes nothing of the user's and reaches no network.
"""

import os
import re
import selectors
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import takewhile
from typing import NamedTuple

import pyte

from pitboard.providers.claude import settings
from pitboard.providers.claude.plugin import PLUGIN_FOLDER
from pitboard.support.programs import ask
from pitboard.system import SYSTEM

_PATIENCE_SECONDS = 30
_ROWS, _COLUMNS = 150, 600  # wide enough that no reason is wrapped
_HEADING = re.compile(r"(?i)\W*invalid settings")
_AWAITS_A_KEY = re.compile(r"(?i)enter to (?:continue|close)")


class _Trial(NamedTuple):
    folder: str
    environment: dict[str, str]


@contextmanager
def _trial() -> Iterator[_Trial]:
    with tempfile.TemporaryDirectory(prefix="pitboard-doctor-", ignore_cleanup_errors=True) as folder:
        # A version manager's launcher needs the user's own environment to find the program.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC")}
        environment |= {"CLAUDE_CONFIG_DIR": folder, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        yield _Trial(folder, environment | {"DISABLE_AUTOUPDATER": "1", "TERM": "xterm"})


def settings_refusal(root: str) -> str:
    """Return what `claude doctor` finds invalid in this home folder's settings, or "" if it finds nothing."""
    if not SYSTEM.is_posix or not shutil.which("claude") or not os.path.exists(settings.file_in(root)):
        return ""
    with _trial() as trial:
        shutil.copyfile(settings.file_in(root), settings.file_in(trial.folder))
        lines = _screen_of_doctor(trial)
    for number, line in enumerate(lines):
        if _HEADING.match(line):
            reasons = "\n".join(takewhile(bool, lines[number + 1 :])).replace(trial.folder, root)
            return re.sub(r" ?(?:Valid events|Expected one of):.*", "", reasons)
    return ""


def _screen_of_doctor(trial: _Trial) -> list[str]:
    """Run `claude doctor` in a terminal, which older versions insist on, and return what it shows."""
    from ptyprocess import PtyProcess  # Windows has none.

    screen = pyte.Screen(_COLUMNS, _ROWS)
    stream, deadline = pyte.ByteStream(screen), time.monotonic() + _PATIENCE_SECONDS
    doctor = PtyProcess.spawn(["claude", "doctor"], trial.folder, trial.environment, dimensions=(_ROWS, _COLUMNS))
    with closing(doctor), selectors.DefaultSelector() as output, suppress(EOFError):
        output.register(doctor.fd, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            if output.select(0.3):
                stream.feed(doctor.read(1 << 16))
            elif _AWAITS_A_KEY.search("".join(screen.display)):
                break
    return [line.strip() for line in screen.display]


def plugin_refusal(root: str) -> str:
    """Return why `claude plugin validate` refuses the plugin in this home folder, or "" if it does not."""
    command = ["claude", "plugin", "validate", os.path.join(root, PLUGIN_FOLDER)]
    with _trial() as trial:
        answer = ask(*command, folder=trial.folder, environment=trial.environment, seconds=_PATIENCE_SECONDS)
    if answer.worked:
        return ""
    # What follows this heading is about submitting a plugin to a catalogue.
    report = (answer.output + answer.errors).partition("Plugin directory checks")[0]
    errors = re.findall(r"❯ (.+)", report.partition("✘")[2])
    return "\n".join(errors) or report.strip()
