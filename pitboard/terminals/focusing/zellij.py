"""Focusing a pane of zellij by its id."""

import os
import shlex
from pathlib import PurePath

import psutil

from pitboard.support.errors import PitboardError
from pitboard.support.programs import Answer, ask
from pitboard.system import SYSTEM
from pitboard.terminals.seat import Host, Seat

_SERVER_FLAG = "--server"


def is_server(host: Host) -> bool:
    return host.name == "zellij" and _SERVER_FLAG in host.arguments[:-1]


def focus(seat: Seat) -> int:
    """Focus the seat's pane, or raise PitboardError. Return the pid of the client, or 0 if there is no telling."""
    session = _Session(seat.host)
    pane = "terminal_" + seat.environment.get("ZELLIJ_PANE_ID", "")
    if not session.act("list-clients").worked:
        raise PitboardError(f"zellij does not answer for the session {session.name}, which may have been renamed.")
    if not session.focused():
        raise PitboardError(f"Nobody is attached to its zellij: zellij attach {shlex.quote(session.name)}")
    if pane not in session.focused():
        session.act("focus-pane-id", pane)  # Versions before 0.44.1 refuse this.
    if not session.step_to(pane):
        raise PitboardError(f"zellij could not focus its pane in the session {session.name}. It may be a floating one.")
    return _client(session.name)


class _Session:
    def __init__(self, server: Host) -> None:
        socket = PurePath(server.arguments[server.arguments.index(_SERVER_FLAG) + 1])  # It is FOLDER/VERSION/NAME.
        self.name = socket.name
        self._environment = os.environ | {"ZELLIJ_SOCKET_DIR": str(socket.parent.parent)}
        self._program = server.executable or "zellij"  # Another version would not find the session.

    def act(self, *action: str) -> Answer:
        return ask(self._program, f"--session={self.name}", "action", *action, environment=self._environment)

    def focused(self) -> tuple[str, ...]:
        """Return the pane that each client has in focus."""
        rows = [line.split() for line in self.act("list-clients").output.splitlines()]
        return tuple(row[1] for row in rows if len(row) > 1 and row[0].isdecimal())

    def step_to(self, pane: str) -> bool:
        """Step through every tab's panes until that one is in focus. A search in vain ends where it began.

        Floating panes are left as they are, because asking to show them makes one in a tab that has none.
        """
        for _ in self.act("query-tab-names").output.splitlines():
            seen = set()
            while (focused := self.focused()) not in seen:
                if pane in focused:
                    return True
                seen.add(focused)
                self.act("focus-next-pane")
            self.act("go-to-next-tab")
        return False


def _client(session: str) -> int:
    """Return the pid of the only client that names the session, or else of the only client, or else 0."""
    clients = [Host.of(process) for process in psutil.process_iter(["name"]) if process.info["name"] == "zellij"]
    clients = [client for client in clients if not is_server(client) and SYSTEM.terminal_of(client.pid)]
    candidates = [client for client in clients if session in client.arguments] or clients
    if len(candidates) == 1:
        return candidates[0].pid
    return 0
