"""What hooks know of the process that they serve. A seat is named by the pid, which /clear keeps."""

import os
from contextlib import suppress
from typing import NamedTuple

import orjson

from pitboard.files import remove, safe_name, write_atomically
from pitboard.home import Home


class Seat(NamedTuple):
    pid: int
    session: str
    transcript: str
    root: str
    cwd: str
    interactive: bool = True
    tmux_socket: str = ""
    tmux_pane: str = ""
    run_socket: str = ""  # of `pitboard run`
    hosted: bool = False  # by the SDK's bounded client, which clears it
    wakeable: bool = False  # it began after set-up, and so watches its wake file
    background: tuple[str, ...] = ()  # commands that were running when its last turn ended

    @property
    def can_be_cleared(self) -> bool:
        """By us, without the user's help."""
        return self.hosted or (self.interactive and bool(self.tmux_pane or self.run_socket))


def load(home: Home, pid: int) -> Seat | None:
    with suppress(OSError, ValueError, TypeError, KeyError), open(home.path("seats", f"{pid}.json"), "rb") as file:
        saved = orjson.loads(file.read())
        return Seat(**saved | {"background": tuple(saved["background"])})
    return None


def save(home: Home, seat: Seat) -> None:
    write_atomically(os.path.join(home.make("seats"), f"{seat.pid}.json"), orjson.dumps(seat._asdict()))


def vacate(home: Home, pid: int) -> None:
    remove(home.path("seats", f"{pid}.json"))
    remove(wake_file(home, pid))


def wake_file(home: Home, pid: int) -> str:
    return home.path("wake", str(pid))


def wake(home: Home, pid: int) -> None:
    """Claude Code watches this file, and runs a hook that can start a turn."""
    home.make("wake")
    with open(wake_file(home, pid), "w") as file:
        file.write(os.urandom(4).hex())


def automatic(home: Home, session: str) -> bool | None:
    """The pane's own toggle; None leaves it to the config."""
    with suppress(OSError), open(home.path("automatic", safe_name(session))) as file:
        return file.read() == "on"
    return None


def set_automatic(home: Home, session: str, on: bool) -> None:
    write_atomically(os.path.join(home.make("automatic"), safe_name(session)), b"on" if on else b"off")
