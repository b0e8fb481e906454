"""An agent under `pitboard run`, reached through that process's socket: one JSON request and answer a connection."""

import socket
from typing import Any

import orjson

from pitboard.support.errors import PitboardError
from pitboard.terminals.screen import View, foreground_obstacle

_ANSWER_SECONDS = 5
_PASTE_START = "\x1b[200~"
_PASTE_END = "\x1b[201~"


class WrappedTerminal:
    def __init__(self, path: str, pid: int) -> None:
        self.path = path
        self.pid = pid

    def _ask(self, **request: str) -> Any:
        """Return the terminal's `tty`, `capture` and `title`, and have it type the text in `send` if that is given."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_ANSWER_SECONDS)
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
        if obstacle is None:
            obstacle = "the agent to be in its terminal"
        return View(answer["capture"], obstacle, answer.get("title", ""))

    def press(self, key: str) -> None:
        self._ask(send=key)

    def paste(self, text: str) -> None:
        self._ask(send=_PASTE_START + text + _PASTE_END)
