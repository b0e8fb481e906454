"""Which terminal an agent runs in. Hooks import this, so the terminals themselves are imported on use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from pitboard.support.errors import PitboardError

if TYPE_CHECKING:
    from pitboard.terminals.base import Terminal

RUN_SOCKET_VARIABLE = "PITBOARD_RUN_SOCKET"


class TerminalAddress(NamedTuple):
    """As the agent's environment gives it, which an editor may have inherited from somewhere else."""

    tmux_socket: str = ""
    tmux_pane: str = ""
    run_socket: str = ""  # of `pitboard run`

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "TerminalAddress":
        return cls(
            tmux_socket=environment.get("TMUX", "").rsplit(",", 2)[0],
            tmux_pane=environment.get("TMUX_PANE", ""),
            run_socket=environment.get(RUN_SOCKET_VARIABLE, ""),
        )

    @property
    def takes_keys(self) -> bool:
        return bool(self.tmux_pane or self.run_socket)

    def open(self, pid: int) -> "Terminal | None":
        """The terminal to read and type into, if that process really is in it."""
        from pitboard.terminals.tmux import TmuxPane
        from pitboard.terminals.wrapped import WrappedTerminal

        if self.run_socket and (wrapped := WrappedTerminal(self.run_socket, pid)).holds_agent():
            return wrapped
        if self.tmux_pane and (pane := TmuxPane(self.tmux_socket, self.tmux_pane, pid)).holds_agent():
            return pane
        return None

    def show(self, pid: int) -> None:
        """Bring it to the front."""
        from pitboard.terminals.tmux import TmuxPane

        if not self.tmux_pane:
            raise PitboardError("This agent is not in tmux.")
        TmuxPane(self.tmux_socket, self.tmux_pane, pid).show()
