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


class TmuxClient(NamedTuple):
    pid: int
    tty: str
    kind: str  # its TERM
    window: str
    flags: str


class TmuxPane:
    def __init__(self, socket: str, pane: str, pid: int) -> None:
        self.socket, self.pane, self.pid = socket, pane, pid

    def _tmux(self, *arguments: str) -> str:
        try:
            command = ["tmux", "-u", "-S", self.socket, *arguments]
            return subprocess.run(
                command, capture_output=True, check=True, timeout=5, encoding="utf-8", errors="replace"
            ).stdout
        except (OSError, subprocess.SubprocessError):
            raise PitboardError(f"tmux could not reach the agent's pane {self.pane}.") from None

    def holds_agent(self) -> bool:
        """An editor started from a pane passes that pane's name on to agents that run elsewhere."""
        try:
            tty = self._tmux("display-message", "-p", "-t", self.pane, "#{pane_tty}").strip()
        except PitboardError:
            return False
        return foreground_obstacle(self.pid, tty) is not None

    def view(self) -> View:
        target = ("-t", self.pane)
        facts, _, capture = self._tmux(
            "display-message", "-p", *target, _FACTS, ";", "capture-pane", "-ep", *target
        ).partition("\n")
        tty, in_mode, synchronized, input_off, title = facts.split(" ", 4)
        process = foreground_obstacle(self.pid, tty)
        if process is None:
            return View(obstacle="the agent to be in its pane")
        obstacles = (
            process,
            "you to leave tmux's copy mode" if in_mode != "0" else "",
            "you to turn synchronize-panes off" if synchronized == "1" else "",
            "the pane to accept input" if input_off == "1" else "",
        )
        return View(capture, next(filter(None, obstacles), ""), title)

    def press(self, key: str) -> None:
        self._tmux("send-keys", "-t", self.pane, "-H", *(f"{byte:02x}" for byte in key.encode()))

    def paste(self, text: str) -> None:
        name = f"pitboard-{os.getpid()}"  # not the user's own paste buffer
        self._tmux("set-buffer", "-b", name, text, ";", "paste-buffer", "-p", "-d", "-b", name, "-t", self.pane)

    def clients(self) -> list[TmuxClient]:
        """The terminals that are attached to its server, the one last used first."""
        try:
            rows = [line.split("\t") for line in self._tmux("list-clients", "-F", _CLIENT).splitlines()]
        except PitboardError:
            return []
        rows.sort(key=lambda row: -int(row[0]))
        return [TmuxClient(int(pid), tty, kind, window, flags) for _, pid, tty, kind, window, flags in rows if tty]

    def is_watched(self) -> bool:
        """It is the active pane of a window that is on show, in a terminal that has not reported a loss of focus."""
        with suppress(PitboardError):
            window, active = self._tmux("display-message", "-p", "-t", self.pane, "#{window_id} #{pane_active}").split()
            return active == "1" and any(each.window == window and "focused" in each.flags for each in self.clients())
        return False

    def show(self) -> int:
        """Bring the pane to the front, and give the pid of the client that shows it."""
        self._tmux("select-window", "-t", self.pane, ";", "select-pane", "-t", self.pane)
        if not (clients := self.clients()):
            raise PitboardError(f"Nobody is attached to its tmux: tmux -S {self.socket} attach -t {self.pane}")
        # One that shows it already is left as it is; else the one in which the user has just pressed a key moves.
        window = self._tmux("display-message", "-p", "-t", self.pane, "#{window_id}").strip()
        client = next((each for each in clients if each.window == window), clients[0])
        self._tmux("switch-client", "-c", client.tty, "-t", self.pane)
        return client.pid


def open_window(socket: str, name: str, command: list[str]) -> None:
    """It gets this process's PATH, and stays open if the command fails, so that the reason can be read."""
    script = '"$@" || { echo "Press Enter to close this window."; read -r _; }'
    shell = "env", f"PATH={os.environ.get('PATH', os.defpath)}", "sh", "-c", script, "sh"
    title = "".join(c for c in name if c.isalnum() or c in "-_.") or "agent"  # tmux expands formats in a name
    try:
        TmuxPane(socket, "", 0)._tmux("new-window", "-n", title, shlex.join((*shell, *command)))
    except PitboardError:
        raise PitboardError(f"tmux could not open a window. Run this yourself: {shlex.join(command)}") from None


def pane_holding(socket: str, pids: set[int]) -> str:
    """The pane of that server whose first process is one of these, or ""."""
    with suppress(PitboardError):
        listing = TmuxPane(socket, "", 0)._tmux("list-panes", "-a", "-F", "#{pane_pid} #{pane_id}")
        return next((pane for pid, pane in map(str.split, listing.splitlines()) if int(pid) in pids), "")
    return ""
