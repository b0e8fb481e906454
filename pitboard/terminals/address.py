"""Which terminal an agent runs in. Hooks import this, so the terminals themselves are imported on use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pitboard.terminals.screen import Terminal

RUN_SOCKET_VARIABLE = "PITBOARD_RUN_SOCKET"


class TerminalAddress(NamedTuple):
    """As the agent's environment gives it, which an editor may have inherited from somewhere else."""

    tmux_socket: str = ""
    tmux_pane: str = ""
    run_socket: str = ""  # of `pitboard run`
    screen_session: str = ""
    screen_window: str = ""
    kitty_socket: str = ""
    program: str = ""  # the terminal's or the editor's own name, if it gives one

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "TerminalAddress":
        return cls(
            tmux_socket=environment.get("TMUX", "").rsplit(",", 2)[0],
            tmux_pane=environment.get("TMUX_PANE", ""),
            run_socket=environment.get(RUN_SOCKET_VARIABLE, ""),
            screen_session=environment.get("STY", ""),
            screen_window=environment.get("WINDOW", ""),
            kitty_socket=environment.get("KITTY_LISTEN_ON", ""),
            program=environment.get("TERM_PROGRAM", "kitty" if "KITTY_WINDOW_ID" in environment else ""),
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

    def is_watched(self, pid: int) -> bool | None:
        """Whether that process is on someone's screen. None if there is no telling."""
        from pitboard.terminals.tmux import TmuxPane

        pane = TmuxPane(self.tmux_socket, self.tmux_pane, pid)
        return pane.is_watched() if self.tmux_pane and (self.run_socket or pane.holds_agent()) else None
