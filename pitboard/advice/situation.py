"""What the actions are worked out from: a period's findings, and the settings that its sessions ran under."""

from typing import NamedTuple

from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability, Provider
from pitboard.providers.levers import Levers
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.threads import Coverage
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
    faults: list[str]  # why a tool is not among them


def situation_of(workspace: Workspace, scope: Scope, found: Findings) -> Situation:
    return Situation(workspace, scope, found, *tools_in(workspace, found.covered))


def tools_in(workspace: Workspace, covered: Coverage) -> tuple[list[Tool], list[str]]:
    """Return the tools of these sessions, the most used first, and why any other is not among them."""
    tools, faults = [], []
    for (name, root), rows in _sessions_by_home(workspace, covered).items():
        provider = PROVIDERS[name]
        latest_first = sorted(rows, key=lambda row: -(row.started or 0))
        try:
            tools.append(Tool(provider, root, provider.levers(root), latest_first))
        except PitboardError as error:  # No action may touch settings that cannot be read.
            faults.append(f"There is no advice for {provider.label}. {error}")
    return tools, faults


def _sessions_by_home(workspace: Workspace, covered: Coverage) -> dict[tuple[str, str], list[SessionRow]]:
    accounts = accounts_by_root(workspace.config)
    by_home: dict[tuple[str, str], list[SessionRow]] = {}
    for row, _ in covered.dearest():
        provider = PROVIDERS.get(row.provider)
        if provider and provider.can(Ability.SETUP):
            homes = provider.homes()
            # Any other folder is a copy of logs, and settings written beside it would reach no agent.
            root = row.root if row.root in homes or row.root in accounts else homes[0]
            by_home.setdefault((provider.name, root), []).append(row)
    return by_home
