"""What the parts of one bounded client know in common."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pitboard.ledger import guard_events
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.registry import DEFAULT
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.files import real_path
from pitboard.support.home import Home


@dataclass
class HostedAgent:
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
        return real_path(self.environment.get(DEFAULT.home_variable) or usual)

    def failing_open(self, what: str) -> AbstractContextManager[None]:
        return background.logging_faults(self.home, f"bounded client, {what}")

    def say(self, words: str) -> None:
        """On the board. Before the first hook, only the registry knows the session."""
        entry = None if self.session else DEFAULT.running_as(self.root, self.pid)
        if session := entry.session if entry else self.session:
            guard_events.record(
                self.home, AgentProcess(DEFAULT.name, self.pid, session, "", self.root, self.cwd), words
            )
