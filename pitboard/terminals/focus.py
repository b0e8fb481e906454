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

_COMMAND_SECONDS = 5
_LONGEST_MESSAGE = 400


def go_to(pid: int, address: TerminalAddress, folder: str) -> None:
    """Bring the terminal of a process to the front, or raise PitboardError with where the process runs.

    Variables are inherited, so each terminal is asked whether it holds the process, the innermost first.
    Without hooks the address is empty, and the agent is looked for in the caller's own tmux and kitty.
    """
    family = _with_ancestors(pid)
    if not family:
        raise PitboardError(
            f"It runs in {text.one_line(folder)}.", "Its terminal is known once its hooks have reported."
        )
    own = TerminalAddress.of(os.environ)
    kitty_sockets = _distinct(address.kitty_socket, own.kitty_socket)
    for socket in _distinct(address.tmux_socket, own.tmux_socket):
        if pane := pane_holding(socket, _on_same_screen(family)):
            client = TmuxPane(socket, pane, pid).show()
            _focus_kitty(kitty_sockets, _with_ancestors(client))
            return
    screen_pid, _, _ = address.screen_session.partition(".")
    if any(str(process.pid) == screen_pid for process in family):
        _focus_screen(address)
    elif not _focus_kitty(kitty_sockets, family):
        raise PitboardError(_describe_place(pid, address, folder))


def _distinct(*sockets: str) -> list[str]:
    """Return each socket that is set once, in order."""
    return [socket for socket in dict.fromkeys(sockets) if socket]


def _with_ancestors(pid: int) -> list[psutil.Process]:
    """Return the process and then its ancestors, or nothing if it has ended."""
    with suppress(psutil.Error):
        if pid > 0:
            process = psutil.Process(pid)
            return [process, *process.parents()]
    return []


def _on_same_screen(family: list[psutil.Process]) -> set[int]:
    """Return the pids of a process and of those ancestors whose terminal shows its output.

    An editor that was started from a pane shows its agents elsewhere, so the search stops where the terminal changes.
    It goes on through `pitboard run`, which shows its agent's terminal in its own.
    """
    pids = set()
    with suppress(psutil.Error):
        tty = terminal_of(family[0].pid)
        for process in family:
            if terminal_of(process.pid) != tty:
                if not _is_pitboard_run(process):
                    break
                tty = terminal_of(process.pid)
            pids.add(process.pid)
    return pids


def _is_pitboard_run(process: psutil.Process) -> bool:
    command = process.cmdline()
    return "run" in command and any("pitboard" in part for part in command)


def _output(*command: str) -> str | None:
    """Run a command and return its output, or None if it failed and printed nothing."""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_COMMAND_SECONDS
        )
        if done.stdout or done.returncode == 0:
            return done.stdout
    return None


def _focus_screen(address: TerminalAddress) -> None:
    session = address.screen_session
    window = address.screen_window
    listing = _output("screen", "-ls", session) or ""
    if "(attached)" not in listing.lower().replace("multi, ", ""):
        raise PitboardError(f"It is in a screen session that nobody is attached to: screen -r {session} -p {window}")
    if _output("screen", "-S", session, "-X", "select", window) != "":
        raise PitboardError(f"screen could not select window {window} of {session}.")


def _focus_kitty(sockets: list[str], family: list[psutil.Process]) -> bool:
    """Focus the kitty window that shows a process, and say whether that worked."""
    if not family:
        return False
    pids = _on_same_screen(family)
    for socket in sockets:
        with suppress(ValueError, LookupError, TypeError):
            listing = orjson.loads(_output("kitty", "@", "--to", socket, "ls") or "")
            windows = (window for os_window in listing for tab in os_window["tabs"] for window in tab["windows"])
            for window in windows:
                if window["pid"] in pids:
                    return _output("kitty", "@", "--to", socket, "focus-window", f"--match=id:{window['id']}") == ""
    return False


def _describe_place(pid: int, address: TerminalAddress, folder: str) -> str:
    """Say where a process runs, so that the user can find a terminal that Pitboard cannot focus."""
    where = "with no terminal"
    if tty := terminal_of(pid):
        where = f"in {address.program or 'a terminal'} on {tty}"
    words = f"It runs {where}, as process {pid}, in {folder}."
    if address.program == "kitty":
        words += " To jump there, turn on allow_remote_control and listen_on in kitty.conf."
    return text.one_line(words, _LONGEST_MESSAGE)
