"""Reading what is known of each plan: its official readings, its refusals, and the calls that it paid for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read.queries import Scope
from pitboard.parsers.events import Call, LimitScope, OtherReading, Reading
from pitboard.usage.model_names import is_among
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices
from pitboard.usage.weight_fit import TimedLoad
from pitboard.usage.weights import Load

UNPRICED = 1e-9  # stands for an unpriced call's weight, so that its use of the plan is not taken for someone else's
_UNDER_WAY_SECONDS = 60
_UNDATED_SECONDS = 86_400  # for which a meter that names no reset is shown
Accounts = Mapping[str, str]  # by a provider's home folder


class Refusal(NamedTuple):
    """A call that the plan's limit stopped."""

    account: PlanAccount
    window: str
    resets_at: float | None
    at: float
    session: str
    model: str  # a model or a family, or "" if the limit is on the whole account


def readings(ledger: Ledger, accounts: Accounts, resets_after: float) -> dict[tuple[PlanAccount, int], list[Reading]]:
    """Return the plan's readings by account and the window's minutes."""
    grouped = defaultdict(list)
    query = "SELECT agent, root, minutes, resets_at, percent, at, confirmed_at FROM readings WHERE resets_at > ?"
    for provider, root, minutes, *figures in ledger.execute(query, (resets_after,)):
        grouped[PlanAccount(provider, accounts.get(root, "")), minutes].append(Reading(minutes, *figures))
    return dict(grouped)


def refusals(ledger: Ledger, accounts: Accounts, since: float) -> list[Refusal]:
    """Return the calls that a limit refused, the oldest first."""
    rows = ledger.execute(
        """SELECT agent, root, detail, size, at, session FROM marks JOIN sessions ON sessions.id = session
           WHERE kind = 'limit' AND at > ? ORDER BY at""",
        (since,),
    )
    found = []
    for provider, root, detail, resets_at, at, session in rows:
        account, scope = PlanAccount(provider, accounts.get(root, "")), LimitScope.of(detail)
        found.append(Refusal(account, scope.window, resets_at or None, at, session, scope.model))
    return found


def scope_of_account(
    ledger: Ledger, accounts: Accounts, account: PlanAccount, since: float, until: float | None = None
) -> Scope:
    rows = ledger.execute("SELECT id, root FROM sessions WHERE last_at >= ? AND agent = ?", (since, account.provider))
    sessions = tuple(session for session, root in rows if accounts.get(root, "") == account.name)
    return Scope(since, until, sessions=sessions)


def call_loads(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[tuple[str, TimedLoad]]:
    """Yield each call's session and load, the oldest first."""
    where, parameters = scope.where()
    for row in ledger.execute(f"SELECT {', '.join(Call._fields)} FROM calls WHERE {where} ORDER BY at", parameters):
        call = Call(*row)
        rates = prices.rates_of(call)
        load = rates.load(call) if rates.is_known else Load(UNPRICED)
        yield call.session, TimedLoad(call.at, *load)


def account_loads(
    ledger: Ledger, prices: Prices, accounts: Accounts, account: PlanAccount, since: float
) -> list[TimedLoad]:
    scope = scope_of_account(ledger, accounts, account, since)
    return [load for _, load in call_loads(ledger, prices, scope)]


def other_readings(ledger: Ledger, accounts: Accounts, now: float) -> list[tuple[PlanAccount, OtherReading]]:
    """Return the meters for parts of a plan that have not reset since they were read."""
    query = f"""SELECT agent, root, {", ".join(OtherReading._fields)} FROM other_readings
                WHERE ifnull(resets_at, at + {_UNDATED_SECONDS}) > ? ORDER BY at"""
    latest = {}
    for provider, root, *figures in ledger.execute(query, (now,)):
        account, reading = PlanAccount(provider, accounts.get(root, "")), OtherReading(*figures)
        latest[account, reading.name, reading.minutes] = account, reading
    return [latest[key] for key in sorted(latest)]


def has_succeeded_since(ledger: Ledger, accounts: Accounts, refusal: Refusal) -> bool:
    """Return whether a call that the limit would have stopped has gone through, priced or not.

    Another session's call may have been on its way already, unless it is much later or follows a later prompt.
    """
    where, parameters = scope_of_account(ledger, accounts, refusal.account, refusal.at).where()
    prompted = "SELECT 1 FROM marks WHERE session = calls.session AND kind = 'prompt' AND at BETWEEN ? AND calls.at"
    query = f"""SELECT DISTINCT model FROM calls WHERE {where} AND counts AND NOT is_local AND (context OR stop != '')
                AND at > ? AND (at > ? OR (session = ? AND thread = '') OR EXISTS ({prompted}))"""
    times = refusal.at, refusal.at + _UNDER_WAY_SECONDS, refusal.session, refusal.at
    return any(is_among(model, refusal.model) for (model,) in ledger.execute(query, (*parameters, *times)))
