"""Setting every provider up, or undoing that. `pitboard setup` and the monitor's screen both go through here."""

from pitboard.control import processes
from pitboard.control.pacing import commands
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to, to_set_up
from pitboard.providers.setup import SetupRequest
from pitboard.support.config import Config
from pitboard.support.home import Home


class Installation:
    """The changes that a request would make. Nothing is written before `apply`."""

    def __init__(self, home: Home, config: Config, request: SetupRequest) -> None:
        self._home = home
        self._request = request
        self.providers = able_to(Ability.SETUP) if request.remove else to_set_up()
        self._plans = [
            (provider.setup, plan) for provider in self.providers for plan in provider.setup.plan(home, config, request)
        ]

    @property
    def has_changes(self) -> bool:
        return any(plan.changes for _, plan in self._plans)

    def preview(self) -> list[str]:
        """Return the lines of each folder's diff, and the notes that go with it."""
        lines = []
        for _, plan in self._plans:
            diff = "".join(change.preview for change in plan.changes) or f"{plan.root}: nothing to change."
            lines += diff.splitlines() + plan.notes
        return lines

    def apply(self) -> list[str]:
        """Make the changes, and return a sentence for each file."""
        done = []
        for setup, plan in self._plans:
            if plan.changes:
                done += setup.apply(self._home, plan)
        if self._request.remove:
            for _, plan in self._plans:
                processes.forget_all_under(self._home, plan.root)
            commands.release_all(self._home)
        return done
