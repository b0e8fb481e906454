"""What the parts of one bounded client know in common."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from pitboard import background, presence
from pitboard.config import Config
from pitboard.home import Home
from pitboard.ledger import marks
from pitboard.ledger.sources import normal
from pitboard.parsers.claude import CLAUDE


@dataclass
class Hosted:
    home: Home
    config: Config
    environment: Mapping[str, str]  # the CLI's
    cwd: str
    name: str
    pid: int = 0
    session: str = ""  # as of the last hook

    @property
    def root(self) -> str:
        usual = os.path.join(self.environment.get("HOME", "~"), ".claude")
        return normal(self.environment.get(CLAUDE.home_variable) or usual)

    @contextmanager
    def failing_open(self, what: str) -> Iterator[None]:
        """A fault of ours is logged, and the agent goes on."""
        try:
            yield
        except Exception as error:
            background.log(self.home, f"bounded client, {what}: {type(error).__name__}: {error!s:.400}")

    def say(self, words: str) -> None:
        """On the board. Before the first hook, only the registry knows the session."""
        entry = None if self.session else presence.of_process(CLAUDE, self.root, self.pid)
        if session := entry.session if entry else self.session:
            marks.record(self.home, self.root, session, words)
