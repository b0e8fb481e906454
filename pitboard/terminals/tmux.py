"""An agent's tmux pane."""

import os
import subprocess

from pitboard.support.errors import PitboardError
from pitboard.terminals.base import View, foreground_obstacle

_FACTS = "#{pane_tty} #{pane_in_mode} #{pane_synchronized} #{pane_input_off}"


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
        tty, in_mode, synchronized, input_off = facts.split(" ")
        process = foreground_obstacle(self.pid, tty)
        if process is None:
            return View(obstacle="the agent to be in its pane")
        obstacles = (
            process,
            "you to leave tmux's copy mode" if in_mode != "0" else "",
            "you to turn synchronize-panes off" if synchronized == "1" else "",
            "the pane to accept input" if input_off == "1" else "",
        )
        return View(capture, next(filter(None, obstacles), ""))

    def press(self, key: str) -> None:
        self._tmux("send-keys", "-t", self.pane, "-H", *(f"{byte:02x}" for byte in key.encode()))

    def paste(self, text: str) -> None:
        name = f"pitboard-{os.getpid()}"  # not the user's own paste buffer
        self._tmux("set-buffer", "-b", name, text, ";", "paste-buffer", "-p", "-d", "-b", name, "-t", self.pane)

    def show(self) -> None:
        """Bring the pane to the front, in the caller's own tmux client if it has one."""
        self._tmux("select-window", "-t", self.pane, ";", "select-pane", "-t", self.pane)
        if os.environ.get("TMUX", "").rsplit(",", 2)[0] != self.socket:
            raise PitboardError(f"The agent is in another tmux client: tmux -S {self.socket} attach -t {self.pane}")
        if self._tmux("list-clients").strip():
            self._tmux("switch-client", "-t", self.pane)
