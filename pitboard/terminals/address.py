"""Which terminal an agent runs in. Hooks import this, so the terminals themselves are imported on use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pitboard.terminals.screen import Terminal

RUN_SOCKET_VARIABLE = "PITBOARD_RUN_SOCKET"


class TerminalAddress(NamedTuple):
    """What the agent's environment says of its terminal. An editor may have inherited that from another one."""

    tmux_socket: str = ""
    tmux_pane: str = ""
    run_socket: str = ""  # of `pitboard run`
    screen_session: str = ""
    screen_window: str = ""
    kitty_socket: str = ""
    program: str = ""  # the terminal's or the editor's own name, if it gives one

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "TerminalAddress":
        # kitty does not set TERM_PROGRAM.
        default_program = "kitty" if "KITTY_WINDOW_ID" in environment else ""
        return cls(
            tmux_socket=environment.get("TMUX", "").rsplit(",", 2)[0],  # TMUX is "socket,pid,session".
            tmux_pane=environment.get("TMUX_PANE", ""),
            run_socket=environment.get(RUN_SOCKET_VARIABLE, ""),
            screen_session=environment.get("STY", ""),
            screen_window=environment.get("WINDOW", ""),
            kitty_socket=environment.get("KITTY_LISTEN_ON", ""),
            program=environment.get("TERM_PROGRAM", default_program),
        )

    @property
    def takes_keys(self) -> bool:
        return bool(self.tmux_pane or self.run_socket)

    def open(self, pid: int) -> "Terminal | None":
        """Return the terminal to read and type into, if that process really is in it."""
        from pitboard.terminals.tmux import TmuxPane
        from pitboard.terminals.wrapped import WrappedTerminal

        if self.run_socket:
            wrapped = WrappedTerminal(self.run_socket, pid)
            if wrapped.holds_agent():
                return wrapped
        if self.tmux_pane:
            pane = TmuxPane(self.tmux_socket, self.tmux_pane, pid)
            if pane.holds_agent():
                return pane
        return None

    def is_watched(self, pid: int) -> bool | None:
        """Say whether that process is on someone's screen, or return None if there is no telling."""
        from pitboard.terminals.tmux import TmuxPane

        if not self.tmux_pane:
            return None
        pane = TmuxPane(self.tmux_socket, self.tmux_pane, pid)
        # Under `pitboard run` the agent has a terminal of its own, so the pane does not hold it directly.
        if self.run_socket or pane.holds_agent():
            return pane.is_watched()
        return None
