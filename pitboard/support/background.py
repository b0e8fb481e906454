"""Short-lived processes of ours that outlive whoever starts them, and the log in which they report faults."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pitboard.support.home import Home

_LARGEST_LOG = 1 << 20


def command(module: str, *arguments: str) -> list[str]:
    """-P keeps the working folder, which is somebody's project, off the import path."""
    return [sys.executable, "-P", "-m", module, *arguments]


def environment(home: Home) -> dict[str, str]:
    variables = dict(os.environ)
    if variables.get("PITBOARD_HOME") or home.state != Home.find().state:
        variables["PITBOARD_HOME"] = home.state
    return variables


def spawn(home: Home, module: str, *arguments: str) -> None:
    """Detached from the caller's pipes, which Claude Code would otherwise wait on."""
    import subprocess
    import threading

    quiet = subprocess.DEVNULL
    with open(os.open(home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as errors:
        child = subprocess.Popen(
            command(module, *arguments),
            stdin=quiet,
            stdout=quiet,
            stderr=errors,
            start_new_session=True,
            env=environment(home),
        )
    threading.Thread(target=child.wait, daemon=True).start()  # or a long-lived caller would collect zombies


def note_ingest(home: Home) -> None:
    with open(home.path("ingested"), "w"):
        pass


def ingest_unless_recent(home: Home, seconds: float) -> None:
    """Keeps history while the monitor is closed."""
    try:
        if 0 <= time.time() - os.path.getmtime(home.path("ingested")) < seconds:
            return
    except FileNotFoundError:
        home.make()
    note_ingest(home)
    spawn(home, "pitboard", "ingest")


def ingest_if_overdue(home: Home, seconds: float) -> None:
    """The same, but a first call only starts the clock."""
    if os.path.exists(home.path("ingested")):
        ingest_unless_recent(home, seconds)
    else:
        note_ingest(home)


@contextmanager
def logging_faults(home: Home, what: str) -> Iterator[None]:
    """A fault of ours is logged, and the agent goes on."""
    try:
        yield
    except Exception as error:
        log(home, f"{what}: {type(error).__name__}: {error!s:.400}")


def log(home: Home, message: str) -> None:
    """Never raises: it is called where nothing may fail."""
    try:
        home.make()
        if os.path.exists(home.log) and os.path.getsize(home.log) > _LARGEST_LOG:
            os.replace(home.log, home.log + ".old")
        with open(os.open(home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", errors="replace") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")
    except OSError:
        pass
