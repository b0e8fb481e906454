"""Setting every provider up, or undoing that. `pitboard setup` and the monitor's screen both go through here."""

from pitboard.control import processes
from pitboard.control.pacing import commands
from pitboard.control.setup_summary import Statement, summary_of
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
            (provider, plan) for provider in self.providers for plan in provider.setup.plan(home, config, request)
        ]

    @property
    def has_changes(self) -> bool:
        return any(plan.changes for _, plan in self._plans)

    def summary(self) -> list[Statement]:
        """Say which files change, which parts of them, and what each part is for."""
        statements = []
        for provider, plan in self._plans:
            statements += summary_of(provider, plan, self._request.remove)
        if self.has_changes:
            statements.append(Statement("", "All else in your files stays as it is, and each gets a backup."))
        if self.has_changes and not self._request.remove:
            statements.append(Statement("", "`pitboard setup --remove` takes all of this out again."))
        return statements

    def diff(self) -> list[str]:
        return [line for _, plan in self._plans for change in plan.changes for line in change.preview.splitlines()]

    def apply(self) -> list[str]:
        """Make the changes, and return a sentence for each file."""
        done = []
        for provider, plan in self._plans:
            if plan.changes:
                done += provider.setup.apply(self._home, plan)
        if self._request.remove:
            for _, plan in self._plans:
                processes.forget_all_under(self._home, plan.root)
            commands.release_all(self._home)
        return done
