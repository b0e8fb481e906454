"""An agent under `pitboard run`, reached through that process's socket: one JSON request and answer a connection."""

import socket
from typing import Any

import orjson

from pitboard.support.errors import PitboardError
from pitboard.terminals.screen import View, foreground_obstacle


class WrappedTerminal:
    def __init__(self, path: str, pid: int) -> None:
        self.path, self.pid = path, pid

    def _ask(self, **request: str) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(5)
                connection.connect(self.path)
                connection.sendall(orjson.dumps(request) + b"\n")
                return orjson.loads(connection.makefile("rb").read())
        except (OSError, ValueError):
            raise PitboardError("`pitboard run` no longer answers.") from None

    def holds_agent(self) -> bool:
        try:
            return foreground_obstacle(self.pid, self._ask()["tty"]) is not None
        except PitboardError:
            return False

    def view(self) -> View:
        answer = self._ask()
        obstacle = foreground_obstacle(self.pid, answer["tty"])
        obstacle = "the agent to be in its terminal" if obstacle is None else obstacle
        return View(answer["capture"], obstacle, answer.get("title", ""))

    def press(self, key: str) -> None:
        self._ask(send=key)

    def paste(self, text: str) -> None:
        self._ask(send=f"\x1b[200~{text}\x1b[201~")
