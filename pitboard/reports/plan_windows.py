"""The plan's own 5-hour windows, as its readings show them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pitboard.ledger import links, plan_history, queries
from pitboard.ledger.queries import By, Scope
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.reports.agents import AgentSpend, by_agent
from pitboard.usage.plan import SAME_RESET, PlanAccount, by_reset
from pitboard.usage.spend import Spend

MINUTES = 300
NO_READINGS = (
    "There are no plan readings in this period, so its windows are unknown. They come with a subscription: "
    "from the status line after `pitboard setup`, and from Codex's logs."
)


class WindowUser(NamedTuple):
    session: str
    name: str
    spend: Spend
    share: float  # of the window's cost on this machine


class UsedWindow(NamedTuple):
    account: PlanAccount
    starts_at: float
    resets_at: float
    peak: float  # percent
    limit_hit: bool
    users: list[WindowUser]  # the dearest first
    agents: list[WindowUser]  # the same, with the sessions of a chain as one

    @property
    def spend(self) -> Spend:
        return Spend.sum(user.spend for user in self.users)

    def as_json(self) -> dict[str, Any]:
        return {
            "agent": self.account.provider,
            "account": self.account.name or "default",
            "starts_at": self.starts_at,
            "resets_at": self.resets_at,
            "peak_percent": self.peak,
            "limit_hit": self.limit_hit,
            "sessions": [
                {"id": user.session, "name": user.name, "share": user.share, **user.spend.as_json()}
                for user in self.users
            ],
        }


def used_windows(workspace: Workspace, scope: Scope) -> list[UsedWindow]:
    """Whole windows that touch the period, the oldest first."""
    ledger, accounts, since = workspace.ledger, accounts_by_root(workspace.config), scope.since or 0
    names = {row.id: row.name for row in queries.named_sessions(ledger, since - MINUTES * 60)}
    refused = defaultdict(list)
    for refusal in plan_history.refusals(ledger, accounts, since - MINUTES * 60):
        refused[refusal.account].append(refusal)
    found, first_sessions = [], links.first_sessions(ledger)
    for account, start, reset, peak in _windows(workspace, scope):
        calls = plan_history.scope_of_account(ledger, accounts, account, start, reset)
        spent = queries.spend_by(ledger, workspace.prices, By.SESSION, calls, tools=True)
        whole = Spend.sum(spent.values())
        sessions = [AgentSpend(key, names.get(key, key), spend) for key, spend in spent.items()]
        users, agents = (_ranked(each, whole) for each in (sessions, by_agent(sessions, first_sessions)))
        hit = peak >= 100 or any(
            abs(each.resets_at - reset) <= SAME_RESET
            if each.resets_at
            else each.window == "five_hour" and start <= each.at < reset
            for each in refused[account]
        )
        if peak or users or hit:
            found.append(UsedWindow(account, start, reset, peak, hit, users, agents))
    return sorted(found, key=lambda window: (window.starts_at, window.account))


def _windows(workspace: Workspace, scope: Scope) -> Iterator[tuple[PlanAccount, float, float, float]]:
    """A window starts five hours before its reset, and never before the last one's reset."""
    since, length = scope.since or 0, MINUTES * 60
    every = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), since - length)
    for (account, minutes), readings in every.items():
        if minutes != MINUTES or scope.provider not in (None, account.provider):
            continue
        ended = 0.0
        # A reset further off than the window is long comes from a wrong clock.
        for group in by_reset(each for each in readings if each.resets_at - each.at <= length + SAME_RESET):
            reset = group[-1].resets_at
            start, ended = max(ended, group[0].resets_at - length), reset
            if reset > since and (scope.until is None or start < scope.until):
                yield account, start, reset, max(each.percent for each in group)


def _ranked(spenders: list[AgentSpend], whole: Spend) -> list[WindowUser]:
    return sorted((WindowUser(*each, _share(each.spend, whole)) for each in spenders), key=lambda user: -user.share)


def _share(part: Spend, whole: Spend) -> float:
    return part.cost.total / whole.cost.total if whole.cost.total else part.tokens / (whole.tokens or 1)
