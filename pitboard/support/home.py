"""Where Pitboard keeps things. Hooks import this on every run, so it imports little."""

import os

from pitboard.system import SYSTEM

PLAN_WEIGHTS_FOLDER = "plan-weights"  # It exists once some account is known to have a plan.


class Home:
    def __init__(self, state: str, config: str | None = None) -> None:
        self.state = state
        self.config_file = os.path.join(config or state, "config.toml")
        self.ledger = self.path("ledger.sqlite")
        self.spool = self.path("spool")
        self.handoffs = self.path("handoffs")
        self.log = self.path("pitboard.log")

    @classmethod
    def find(cls) -> "Home":
        """Find Pitboard's folders. Importing platformdirs for this would add half to a hook's time."""
        if chosen := os.environ.get("PITBOARD_HOME"):
            return cls(os.path.abspath(os.path.expanduser(chosen)))
        return cls(*SYSTEM.own_folders())

    def path(self, *parts: str) -> str:
        return os.path.join(self.state, *parts)

    def make(self, *parts: str) -> str:
        """Create a folder of ours, private at every level."""
        for depth in range(len(parts) + 1):
            os.makedirs(self.path(*parts[:depth]), 0o700, exist_ok=True)
        return self.path(*parts)
