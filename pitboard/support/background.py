"""Short-lived processes of ours that outlive whoever starts them, and the log in which they report faults."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pitboard.support.home import Home
from pitboard.system import SYSTEM

UNATTENDED = "--unattended"  # tells a command that nobody reads what it prints
INGEST_SECONDS = 600  # between the readings of the logs that running agents set off
_LARGEST_LOG = 1 << 20
# `pip uninstall` takes this, and leaves Python.
SCRIPT = os.path.join(os.path.dirname(sys.executable), "pitboard" + SYSTEM.program_suffix)
_OWN_FILES = [path for path in (sys.executable, SCRIPT, __file__) if os.path.exists(path)]


def is_installed() -> bool:
    """Return whether Pitboard's files are still there. A process outlives them, and must then hold nobody."""
    return all(map(os.path.exists, _OWN_FILES))


def command(module: str, *arguments: str) -> list[str]:
    """Return the command that runs a module.

    -P keeps the working folder, which is somebody's project, off the import path.
    """
    return [sys.executable, "-P", "-m", module, *arguments]


def environment(home: Home) -> dict[str, str]:
    variables = dict(os.environ)
    if variables.get("PITBOARD_HOME") or home.state != Home.find().state:
        variables["PITBOARD_HOME"] = home.state
    return variables


def spawn(home: Home, module: str, *arguments: str) -> None:
    """Start a module that shares no pipe with the caller, and is not its descendant.

    Claude Code waits on the pipes of a hook, and kills the descendants of its bridge when it exits.
    """
    with open(os.open(home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as errors:
        SYSTEM.start_detached(command(module, *arguments), errors, environment(home))


def note_ingest(home: Home, stamp: str = "ingested") -> None:
    with open(home.path(stamp), "w", encoding="utf-8"):
        pass


def ingest_unless_recent(home: Home, seconds: float, stamp: str = "ingested") -> None:
    """Start an ingest in the background, unless the file called `stamp` is newer than that."""
    try:
        if 0 <= time.time() - os.path.getmtime(home.path(stamp)) < seconds:
            return
    except FileNotFoundError:
        home.make()
    note_ingest(home, stamp)
    spawn(home, "pitboard", "ingest", UNATTENDED)


def ingest_if_overdue(home: Home, seconds: float) -> None:
    """Start an ingest if none has run for that long. A first call only starts the clock."""
    if os.path.exists(home.path("ingested")):
        ingest_unless_recent(home, seconds)
    else:
        note_ingest(home)


@contextmanager
def logging_faults(home: Home, what: str) -> Iterator[None]:
    """Log a fault of ours, so that the agent goes on."""
    try:
        yield
    except Exception as error:
        log(home, f"{what}: {type(error).__name__}: {error!s:.400}")


def log(home: Home, message: str) -> None:
    """Add a line to Pitboard's log. It never raises, since it is called where nothing may fail."""
    try:
        home.make()
        if os.path.exists(home.log) and os.path.getsize(home.log) > _LARGEST_LOG:
            os.replace(home.log, home.log + ".old")
        with open(
            os.open(home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", encoding="utf-8", errors="replace"
        ) as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")
    except OSError:
        pass
