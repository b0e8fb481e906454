"""An agent's tmux pane."""

import os
import shlex
import subprocess
from contextlib import suppress
from typing import NamedTuple

from pitboard.support.errors import PitboardError
from pitboard.terminals.screen import View, foreground_obstacle

_FACTS = "#{pane_tty} #{pane_in_mode} #{pane_synchronized} #{pane_input_off} #{pane_title}"
_CLIENT = "#{client_activity}\t#{client_pid}\t#{client_tty}\t#{client_termname}\t#{window_id}\t#{client_flags}"
_COMMAND_SECONDS = 5
_FAILURES = (OSError, subprocess.SubprocessError)


class TmuxClient(NamedTuple):
    pid: int
    tty: str
    kind: str  # its TERM
    window: str
    flags: str


class TmuxPane:
    def __init__(self, socket: str, pane: str, pid: int) -> None:
        self.socket = socket
        self.pane = pane
        self.pid = pid

    def holds_agent(self) -> bool:
        """Say whether the agent runs in this pane. An editor passes its pane's name on to agents that run elsewhere."""
        try:
            tty = self._display("#{pane_tty}")
        except PitboardError:
            return False
        return foreground_obstacle(self.pid, tty) is not None

    def view(self) -> View:
        output = self._run(["display-message", "-p", "-t", self.pane, _FACTS], ["capture-pane", "-ep", "-t", self.pane])
        facts, _, capture = output.partition("\n")
        tty, in_mode, synchronized, input_off, title = facts.split(" ", 4)
        obstacle = foreground_obstacle(self.pid, tty)
        if obstacle is None:
            return View(obstacle="the agent to be in its pane")
        if obstacle:
            return View(capture, obstacle, title)
        if in_mode != "0":
            obstacle = "you to leave tmux's copy mode"
        elif synchronized == "1":
            obstacle = "you to turn synchronize-panes off"
        elif input_off == "1":
            obstacle = "the pane to accept input"
        return View(capture, obstacle, title)

    def press(self, key: str) -> None:
        in_hex = [f"{byte:02x}" for byte in key.encode()]
        self._run(["send-keys", "-t", self.pane, "-H", *in_hex])

    def paste(self, text: str) -> None:
        name = f"pitboard-{os.getpid()}"  # A buffer of our own leaves the user's paste buffer as it is.
        self._run(["set-buffer", "-b", name, text], ["paste-buffer", "-p", "-d", "-b", name, "-t", self.pane])

    def clients(self) -> list[TmuxClient]:
        """Return the terminals that are attached to the pane's server, the one last used first."""
        try:
            listing = self._run(["list-clients", "-F", _CLIENT])
        except PitboardError:
            return []
        rows = [line.split("\t") for line in listing.splitlines()]
        rows.sort(key=lambda row: -int(row[0]))
        return [TmuxClient(int(pid), tty, kind, window, flags) for _, pid, tty, kind, window, flags in rows if tty]

    def is_watched(self) -> bool:
        """Say whether this is the active pane of a window on show, in a terminal that has not reported losing focus."""
        with suppress(PitboardError):
            window, active = self._display("#{window_id} #{pane_active}").split()
            return active == "1" and any(each.window == window and "focused" in each.flags for each in self.clients())
        return False

    def show(self) -> TmuxClient:
        """Bring the pane to the front, and return the client that shows it."""
        self._run(["select-window", "-t", self.pane], ["select-pane", "-t", self.pane])
        clients = self.clients()
        if not clients:
            raise PitboardError(f"Nobody is attached to its tmux: tmux -S {self.socket} attach -t {self.pane}")
        # A client that shows the window already is preferred to the one in which the user has just pressed a key.
        window = self._display("#{window_id}")
        client = next((each for each in clients if each.window == window), clients[0])
        self._run(["switch-client", "-c", client.tty, "-t", self.pane])
        return client

    def _display(self, template: str) -> str:
        """Return a tmux format, filled in for this pane."""
        return self._run(["display-message", "-p", "-t", self.pane, template]).strip()

    def _run(self, *commands: list[str]) -> str:
        try:
            return _tmux(self.socket, *commands)
        except _FAILURES:
            raise PitboardError(f"tmux could not reach the agent's pane {self.pane}.") from None


def open_window(socket: str, name: str, command: list[str]) -> None:
    """Run a command in a new window, with this process's PATH.

    The window stays open if the command fails, so that the reason can be read.
    """
    script = '"$@" || { echo "Press Enter to close this window."; read -r _; }'
    shell = ["env", f"PATH={os.environ.get('PATH', os.defpath)}", "sh", "-c", script, "sh"]
    # tmux expands formats in a window's name, so only harmless characters are kept.
    title = "".join(character for character in name if character.isalnum() or character in "-_.") or "agent"
    try:
        _tmux(socket, ["new-window", "-n", title, shlex.join(shell + command)])
    except _FAILURES:
        raise PitboardError("tmux could not open a window.", f"Run this yourself: {shlex.join(command)}") from None


def pane_holding(socket: str, pids: set[int]) -> str:
    """Return the pane of that server whose first process is one of these, or ""."""
    try:
        listing = _tmux(socket, ["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"])
    except _FAILURES:
        return ""
    for line in listing.splitlines():
        pid, pane = line.split()
        if int(pid) in pids:
            return pane
    return ""


def _tmux(socket: str, first: list[str], *others: list[str]) -> str:
    """Run commands in one call of tmux, and return their output."""
    arguments = ["tmux", "-u", "-S", socket, *first]
    for command in others:
        arguments += [";", *command]
    done = subprocess.run(
        arguments, capture_output=True, check=True, timeout=_COMMAND_SECONDS, encoding="utf-8", errors="replace"
    )
    return done.stdout
