"""What the actions are worked out from: a period's findings, and the settings that its sessions ran under."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability, Provider
from pitboard.providers.levers import Levers
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.why.evidence import Findings
from pitboard.support.errors import PitboardError
from pitboard.usage.plan import accounts_by_root


class Tool(NamedTuple):
    """One home folder of a provider on this machine."""

    provider: Provider
    root: str
    levers: Levers
    sessions: list[SessionRow]  # the latest first

    @property
    def set_up_notes(self) -> tuple[str, ...]:
        """Return a warning for an action that needs Pitboard's hooks, if they are not there."""
        if self.provider.setup.is_installed(self.root):
            return ()
        return ("It takes effect once you have run `pitboard setup`.",)


class Situation(NamedTuple):
    workspace: Workspace
    scope: Scope
    found: Findings
    tools: list[Tool]  # the most used first


def situation_of(workspace: Workspace, scope: Scope, found: Findings) -> Situation:
    return Situation(workspace, scope, found, list(_tools(workspace, found)))


def _tools(workspace: Workspace, found: Findings) -> Iterator[Tool]:
    accounts = accounts_by_root(workspace.config)
    by_home: dict[tuple[str, str], list[SessionRow]] = {}
    for row, _ in found.covered.dearest():
        provider = PROVIDERS.get(row.provider)
        if provider and provider.can(Ability.SETUP):
            homes = provider.homes()
            # Any other folder is a copy of logs, and settings written beside it would reach no agent.
            root = row.root if row.root in homes or row.root in accounts else homes[0]
            by_home.setdefault((provider.name, root), []).append(row)
    for (name, root), rows in by_home.items():
        latest_first = sorted(rows, key=lambda row: -(row.started or 0))
        with suppress(PitboardError):  # `doctor` reports settings that cannot be read, and no action may touch them.
            yield Tool(PROVIDERS[name], root, PROVIDERS[name].levers(root), latest_first)
