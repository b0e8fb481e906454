"""What hooks know of the process that they serve. A seat is named by the pid, which /clear keeps."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

import orjson

from pitboard.support.files import names_in, remove, safe_name, write_atomically
from pitboard.support.home import Home

_TOGGLE_SECONDS = 7 * 86_400  # a toggle outlives its process for a while, for `claude --continue`


class AgentProcess(NamedTuple):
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
    model_named: bool = False  # by the user, so that routing leaves it alone
    routed_to: str = ""  # the switch of model that is about to happen is ours

    @property
    def can_be_cleared(self) -> bool:
        """By us, without the user's help."""
        return self.hosted or (self.interactive and bool(self.tmux_pane or self.run_socket))


def load(home: Home, pid: int) -> AgentProcess | None:
    with suppress(OSError, ValueError, TypeError, KeyError), open(home.path("seats", f"{pid}.json"), "rb") as file:
        saved = orjson.loads(file.read())
        return AgentProcess(**saved | {"background": tuple(saved["background"])})
    return None


def save(home: Home, seat: AgentProcess) -> None:
    path = os.path.join(home.make("seats"), f"{seat.pid}.json")
    is_new = not os.path.exists(path)
    write_atomically(path, orjson.dumps(seat._asdict()))
    if is_new:  # once a process is often enough
        prune(home, spare=seat.pid)


def vacate(home: Home, pid: int) -> None:
    remove(home.path("seats", f"{pid}.json"))
    remove(wake_file(home, pid))


def vacate_folder(home: Home, root: str) -> None:
    """Its hooks have been removed, so its sessions can no longer be rotated."""
    for name in names_in(home.path("seats"), ".json"):
        with suppress(ValueError):
            if (seat := load(home, int(name.removesuffix(".json")))) and seat.root == root and not seat.hosted:
                vacate(home, seat.pid)


def prune(home: Home, spare: int = 0) -> None:
    """Forget processes that were killed, and so ran no SessionEnd hook."""
    seated = set()
    for name in names_in(home.path("seats"), ".json"):
        with suppress(OSError, ValueError):
            seat = load(home, pid := int(name.removesuffix(".json")))
            if seat and (pid == spare or _may_be_alive(seat)):
                seated.add(safe_name(seat.session))
            else:
                vacate(home, pid)
    for name in set(names_in(home.path("automatic"))) - seated:
        with suppress(OSError):
            if time.time() - os.path.getmtime(path := home.path("automatic", name)) > _TOGGLE_SECONDS:
                remove(path)


def _may_be_alive(seat: AgentProcess) -> bool:
    from pitboard.providers.registry import DEFAULT

    if found := DEFAULT.running_as(seat.root, seat.pid):
        return found.process.is_remote or found.process.is_running()
    return process_exists(seat.pid)


def process_exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True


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


def pass_on_automatic(home: Home, old: str, new: str) -> None:
    with suppress(FileNotFoundError):
        os.replace(home.path("automatic", safe_name(old)), home.path("automatic", safe_name(new)))
