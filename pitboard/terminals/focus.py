"""Bringing an agent's terminal to the front. No key is ever sent to it."""

import os
import subprocess
from contextlib import suppress

import orjson
import psutil

from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.support.processes import terminal_of
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.tmux import TmuxPane, pane_holding


def go_to(pid: int, address: TerminalAddress, folder: str) -> None:
    """Variables are inherited, so each terminal is asked whether it holds the process, the innermost first.

    Without hooks the address is empty, and the agent is looked for in the caller's own tmux and kitty.
    """
    own, family = TerminalAddress.of(os.environ), _family(pid)
    kitties = list(filter(None, dict.fromkeys((address.kitty_socket, own.kitty_socket))))
    if not family:
        raise PitboardError(f"It runs in {text.one_line(folder)}. Its terminal is known once its hooks have reported.")
    for socket in filter(None, dict.fromkeys((address.tmux_socket, own.tmux_socket))):
        if pane := pane_holding(socket, _on_same_screen(family)):
            client = TmuxPane(socket, pane, pid).show()
            _focus_kitty(kitties, _family(client))
            return
    if address.screen_session.partition(".")[0] in (str(process.pid) for process in family):
        _focus_screen(address)
    elif not _focus_kitty(kitties, family):
        raise PitboardError(_whereabouts(family, address, folder))


def _family(pid: int) -> list[psutil.Process]:
    """The process and its ancestors."""
    with suppress(psutil.Error):
        if pid > 0:
            return [psutil.Process(pid), *psutil.Process(pid).parents()]
    return []


def _on_same_screen(family: list[psutil.Process]) -> set[int]:
    """An editor that was started from a pane shows its agents elsewhere; `pitboard run` shows its agent in place."""
    pids = set()
    with suppress(psutil.Error):
        tty = terminal_of(family[0].pid)
        for process in family:
            if terminal_of(process.pid) != tty:
                if "run" not in process.cmdline() or not any("pitboard" in part for part in process.cmdline()):
                    break
                tty = terminal_of(process.pid)
            pids.add(process.pid)
    return pids


def _output(*command: str) -> str | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=5)
        return done.stdout if done.stdout or not done.returncode else None
    return None


def _focus_screen(address: TerminalAddress) -> None:
    session, window = address.screen_session, address.screen_window
    if "(attached)" not in (_output("screen", "-ls", session) or "").lower().replace("multi, ", ""):
        raise PitboardError(f"It is in a screen session that nobody is attached to: screen -r {session} -p {window}")
    if _output("screen", "-S", session, "-X", "select", window) != "":
        raise PitboardError(f"screen could not select window {window} of {session}.")


def _focus_kitty(sockets: list[str], family: list[psutil.Process]) -> bool:
    pids = _on_same_screen(family) if family else set()
    for socket in sockets:
        with suppress(ValueError, LookupError, TypeError):
            listing = orjson.loads(_output("kitty", "@", "--to", socket, "ls") or "")
            for window in (window for frame in listing for tab in frame["tabs"] for window in tab["windows"]):
                if window["pid"] in pids:
                    return _output("kitty", "@", "--to", socket, "focus-window", f"--match=id:{window['id']}") == ""
    return False


def _whereabouts(family: list[psutil.Process], address: TerminalAddress, folder: str) -> str:
    tty = terminal_of(family[0].pid)
    where = f"in {address.program or 'a terminal'} on {tty}" if tty else "with no terminal"
    cure = " To jump there, turn on allow_remote_control and listen_on in kitty.conf." * (address.program == "kitty")
    return text.one_line(f"It runs {where}, as process {family[0].pid}, in {folder}.{cure}", 400)
