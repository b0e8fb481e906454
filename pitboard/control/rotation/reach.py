"""Which terminal, if any, Pitboard can reach an agent in."""

from pitboard.control.rotation.seats import AgentProcess
from pitboard.support.errors import PitboardError
from pitboard.terminals.base import Terminal
from pitboard.terminals.tmux import TmuxPane
from pitboard.terminals.wrapped import WrappedTerminal


def terminal_of(seat: AgentProcess) -> Terminal | None:
    if not seat.interactive:
        return None
    if seat.run_socket and (wrapped := WrappedTerminal(seat.run_socket, seat.pid)).holds_agent():
        return wrapped
    if seat.tmux_pane and (pane := TmuxPane(seat.tmux_socket, seat.tmux_pane, seat.pid)).holds_agent():
        return pane
    return None


def go_to(seat: AgentProcess | None) -> None:
    if not seat:
        raise PitboardError("This agent's pane is unknown: only Claude Code reports it, after set-up.")
    if not seat.tmux_pane:
        raise PitboardError("This agent is not in tmux.")
    TmuxPane(seat.tmux_socket, seat.tmux_pane, seat.pid).show()
