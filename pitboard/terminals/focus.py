"""Bringing an agent's terminal to the front. No key is ever sent to it."""

import os
from collections.abc import Iterable

from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.system import SYSTEM
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.focusing import gnu_screen, kitty, scriptable, vscode, wezterm, zellij
from pitboard.terminals.seat import Seat, seat_of
from pitboard.terminals.tmux import TmuxPane, pane_holding

_LONGEST_MESSAGE = 500


def go_to(pid: int, address: TerminalAddress, folder: str) -> None:
    """Bring the terminal of a process to the front, or raise PitboardError with where the process runs.

    Without hooks the address is empty, and the process's own environment serves instead.
    """
    if not SYSTEM.is_posix:
        raise PitboardError(
            f"It runs in {text.one_line(folder)}.", f"Going to an agent is not available on {SYSTEM.name}."
        )
    seat = seat_of(pid)
    if not seat:
        raise PitboardError(
            f"It runs in {text.one_line(folder)}.", "Its terminal is known once its hooks have reported."
        )
    obstacle = ""
    try:
        if _Jump(address, folder).show(seat):
            return
    except PitboardError as error:
        obstacle = str(error)
    if seat.host.name == "kitty":
        obstacle = "To jump there, turn on allow_remote_control and listen_on in kitty.conf."
    where = "with no terminal"
    if seat.tty:
        where = f"in {seat.host.name or address.program or 'a terminal'} on {seat.tty}"
    raise PitboardError(text.one_line(f"It runs {where}, as process {pid}, in {folder}. {obstacle}", _LONGEST_MESSAGE))


class _Jump:
    """Works outwards from a process: its pane, then the pane or window that shows the multiplexer, and so on."""

    def __init__(self, address: TerminalAddress, folder: str) -> None:
        self._address = address
        self._folder = folder
        self._own = seat_of(os.getpid())
        self._visited: set[int] = set()

    def show(self, seat: Seat) -> bool:
        """Bring a seat to the front, and say whether its terminal is one that can be asked to."""
        self._visited.add(seat.host.pid)
        addresses = (self._address, TerminalAddress.of(seat.environment), TerminalAddress.of(os.environ))
        if zellij.is_server(seat.host):
            self._show_client(zellij.focus(seat), seat)
            return True
        for socket in _distinct(address.tmux_socket for address in addresses):
            if pane := pane_holding(socket, seat.pids):
                client = TmuxPane(socket, pane, 0).show()
                # In control mode, as under iTerm2, the client's own tab shows no pane.
                if "control-mode" not in client.flags:
                    self._show_client(client.pid, seat)
                return True
        for address in addresses[:2]:
            if address.screen_session.partition(".")[0] == str(seat.host.pid):
                gnu_screen.focus(address.screen_session, address.screen_window)
                return True
        if scriptable.focus(seat) or wezterm.focus(seat, self._own.tty if self._own else ""):
            return True
        if any(kitty.focus(seat, socket) for socket in _distinct(address.kitty_socket for address in addresses)):
            return True
        return vscode.focus(seat, self._folder)

    def _show_client(self, pid: int, inner: Seat) -> None:
        """Bring a multiplexer's client to the front, where its terminal allows that."""
        seat = seat_of(pid)
        # A client may run in a pane of its own server, and showing that pane would hide the agent's.
        if not seat or seat.host.pid in self._visited:
            return
        try:
            self.show(seat)
        except PitboardError:
            # A user who pressed the key in the same multiplexer is looking at it already.
            if not self._own or self._own.host.pid != inner.host.pid:
                raise


def _distinct(sockets: Iterable[str]) -> list[str]:
    """Return each socket that is set once, in order."""
    return [socket for socket in dict.fromkeys(sockets) if socket]
