"""Reading what is known of each plan: its official readings, its refusals, and the calls that it paid for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope
from pitboard.parsers.events import Reading
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices

UNPRICED = 1e-9  # stands for an unpriced call's cost, so that its use of the plan is not taken for someone else's
Accounts = Mapping[str, str]  # by a provider's home folder


class Refusal(NamedTuple):
    """A call that the plan's limit stopped."""

    account: PlanAccount
    window: str
    resets_at: float | None
    at: float


class CallCost(NamedTuple):
    at: float
    session: str
    dollars: float


def readings(ledger: Ledger, accounts: Accounts, resets_after: float) -> dict[tuple[PlanAccount, int], list[Reading]]:
    """By account and the window's minutes."""
    grouped = defaultdict(list)
    query = "SELECT agent, root, minutes, resets_at, percent, at, confirmed_at FROM readings WHERE resets_at > ?"
    for provider, root, minutes, *figures in ledger.execute(query, (resets_after,)):
        grouped[PlanAccount(provider, accounts.get(root, "")), minutes].append(Reading(minutes, *figures))
    return dict(grouped)


def refusals(ledger: Ledger, accounts: Accounts, since: float) -> list[Refusal]:
    """The oldest first."""
    rows = ledger.execute(
        """SELECT agent, root, detail, size, at FROM marks JOIN sessions ON sessions.id = session
           WHERE kind = 'limit' AND at > ? ORDER BY at""",
        (since,),
    )
    return [
        Refusal(PlanAccount(provider, accounts.get(root, "")), window, resets_at or None, at)
        for provider, root, window, resets_at, at in rows
    ]


def scope_of_account(
    ledger: Ledger, accounts: Accounts, account: PlanAccount, since: float, until: float | None = None
) -> Scope:
    rows = ledger.execute("SELECT id, root FROM sessions WHERE last_at >= ? AND agent = ?", (since, account.provider))
    sessions = tuple(session for session, root in rows if accounts.get(root, "") == account.name)
    return Scope(since, until, sessions=sessions)


def call_costs(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[CallCost]:
    """The oldest first."""
    where, parameters = scope.where()
    usage_columns = "input, output, cache_read, cache_write, write_1h, context, fast, us_only, searches"
    query = f"SELECT at, session, model, {usage_columns} FROM calls WHERE {where} ORDER BY at"
    for at, session, model, *usage in ledger.execute(query, parameters):
        price = prices.of(model)
        yield CallCost(at, session, price.cost(*usage).total if price else UNPRICED)
