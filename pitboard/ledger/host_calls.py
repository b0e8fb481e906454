"""Other hosts' calls, as their own Pitboards counted and priced them.

They lie apart from this machine's, so that only those who ask for them see them. A call that several machines hold is
counted for the one that made it, as far as that can be told, and else for this machine or the first host by name.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pitboard.ledger.database import Ledger, transaction
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.store.copies import listed
from pitboard.parsers.events import Call
from pitboard.providers.registry import PROVIDERS
from pitboard.usage.prices import Cost, Prices
from pitboard.usage.spend import Spend


class PricedCall(NamedTuple):
    id: str
    at: float
    model_calls: int
    tool_calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    estimated_calls: int
    unpriced_calls: int
    unfinished_calls: int  # with no input of any kind, the call is uncounted
    dollars: float
    fresh: float
    cached: float


class HostSession(NamedTuple):
    id: str
    provider: str
    account: str  # as that host names it
    is_own: bool  # its log is in the provider's own folder, and so not in a synced one
    mark: str  # changes when its calls or their prices do; "" while only some have been sent


class HostLoad(NamedTuple):
    at: float
    host: str
    provider: str
    account: str
    fresh: float
    cached: float
    is_here_too: bool


_COUNTS = tuple(name for name in PricedCall._fields if name not in ("id", "at", "dollars", "fresh", "cached"))
_NO_INPUT = "theirs.input + theirs.cache_read + theirs.cache_write = 0"
_OF_HOSTS = "IN (SELECT value FROM json_each(:hosts))"
_OF_SESSION = "JOIN host_sessions {0}_session ON ({0}_session.host, {0}_session.id) = ({0}.host, {0}.session)"
_COUNTED = f"""host_calls theirs {_OF_SESSION.format("theirs")}
    LEFT JOIN calls ours ON ours.id = theirs.id LEFT JOIN sessions our_session ON our_session.id = ours.session
    WHERE theirs.host {_OF_HOSTS} AND theirs.at >= :since AND theirs.at < :until
    AND coalesce(theirs_session.provider = :provider, true)
    AND NOT EXISTS (
        SELECT 1 FROM host_calls rival {_OF_SESSION.format("rival")}
        WHERE rival.id = theirs.id AND rival.host {_OF_HOSTS}
        AND (NOT rival_session.is_own, rival.host) < (NOT theirs_session.is_own, theirs.host))
    AND (ours.id IS NULL OR theirs_session.is_own AND our_session.root NOT IN (SELECT value FROM json_each(:own)))"""


def own_roots() -> set[str]:
    """Return the folders that this machine's agents write to. Any other may be a synced copy."""
    return {root for provider in PROVIDERS.values() for root in provider.homes()}


def priced_calls(ledger: Ledger, prices: Prices, session: str, since: float = 0) -> list[PricedCall]:
    """Return the calls of a session of this machine, with their prices."""
    where = "WHERE session = ? AND at >= ?"
    tools = dict(ledger.execute(f"SELECT call, count(*) FROM all_tools {where} GROUP BY call", (session, since)))
    rows = ledger.execute(f"SELECT {', '.join(Call._fields)} FROM calls {where} ORDER BY at", (session, since))
    priced = []
    for call in map(Call._make, rows):
        spend = Spend.of(call, prices)
        spend.tool_calls = tools.pop(call.id, 0)
        spend.unfinished_calls = max(spend.unfinished_calls, spend.uncounted_calls)
        counts = [getattr(spend, name) for name in _COUNTS]
        priced.append(PricedCall._make((call.id, call.at, *counts, spend.cost.total, spend.fresh, spend.cached)))
    if priced:  # not every log says which call used a tool
        priced[-1] = priced[-1]._replace(tool_calls=priced[-1].tool_calls + sum(tools.values()))
    return priced


def store(ledger: Ledger, host: str, parts: Sequence[tuple[HostSession, float | None, Sequence[PricedCall]]]) -> None:
    """Store what a host has sent.

    Each part's calls replace those of its session from its time on, or with None add to them.
    """
    columns = ("host", "session", *PricedCall._fields)
    add = f"INSERT OR REPLACE INTO host_calls ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    with transaction(ledger):
        for session, since, calls in parts:
            ledger.execute("INSERT OR REPLACE INTO host_sessions VALUES (?, ?, ?, ?, ?, ?)", (host, *session))
            ledger.execute(
                "DELETE FROM host_calls WHERE (host, session) = (?, ?) AND at >= ?", (host, session.id, since)
            )
            ledger.executemany(add, [(host, session.id, *call) for call in calls])


def fingerprints(ledger: Ledger, host: str, since: float) -> dict[str, str]:
    """Return the fingerprint of each session that has a call since then."""
    query = """SELECT id, mark FROM host_sessions owner WHERE host = ? AND mark != ''
               AND EXISTS (SELECT 1 FROM host_calls WHERE host = owner.host AND session = owner.id AND at >= ?)"""
    return dict(ledger.execute(query, (host, since)))


def _parameters(hosts: Collection[str], scope: Scope) -> dict[str, object]:
    times = {"since": scope.since or 0, "until": scope.until or float("inf")}
    return times | {"hosts": listed(hosts), "own": listed(own_roots()), "provider": scope.provider}


def _spend(figures: Sequence[float], uncounted_calls: int) -> Spend:
    *counts, dollars = figures
    spend = Spend(cost=Cost(dollars), uncounted_calls=uncounted_calls)  # only the sum of the cost is known
    for name, count in zip(_COUNTS, counts, strict=True):
        setattr(spend, name, count)
    spend.unfinished_calls -= uncounted_calls
    return spend


def _spend_of(call: PricedCall) -> Spend:
    has_input = call.input + call.cache_read + call.cache_write > 0
    counts = [getattr(call, name) for name in _COUNTS]
    return _spend([*counts, call.dollars], 0 if has_input else call.unfinished_calls)


class HostTotals(NamedTuple):
    by_host: dict[str, Spend]
    copies_here: Spend  # the part of this machine's own totals that is counted for a host
    times: list[float]  # of each host's first and last call


def totals(ledger: Ledger, prices: Prices, hosts: Collection[str], scope: Scope) -> HostTotals:
    parameters = _parameters(hosts, scope)
    sums = ", ".join(f"sum(theirs.{name})" for name in (*_COUNTS, "dollars"))
    uncounted = f"sum(theirs.unfinished_calls AND {_NO_INPUT})"
    query = f"""SELECT theirs.host, min(nullif(theirs.at, 0)), max(theirs.at), {uncounted}, {sums}
                FROM {_COUNTED} GROUP BY 1"""
    rows = ledger.execute(query, parameters).fetchall()
    copied = defaultdict(set)
    for session, call in ledger.execute(
        f"SELECT ours.session, ours.id FROM {_COUNTED} AND ours.id NOT NULL", parameters
    ):
        copied[session].add(call)
    copies = (
        _spend_of(call)
        for session, ids in copied.items()
        for call in priced_calls(ledger, prices, session)
        if call.id in ids and scope.covers(call.at)
    )
    times = [at for row in rows for at in row[1:3] if at]
    by_host = {host: _spend(figures, uncounted_calls) for host, _, _, uncounted_calls, *figures in rows}
    return HostTotals(by_host, Spend.sum(copies), times)


def loads(ledger: Ledger, hosts: Collection[str], scope: Scope) -> Iterator[HostLoad]:
    """Yield the load of each call on other hosts, the oldest first."""
    columns = "theirs.at, theirs.host, theirs_session.provider, account, fresh, cached, ours.id NOT NULL"
    rows = ledger.execute(f"SELECT {columns} FROM {_COUNTED} ORDER BY 1", _parameters(hosts, scope))
    return map(HostLoad._make, rows)
