"""Reading many sessions at once, for the reports and the audit.

They come as columns: over a long history, a Python object for each call takes twice as long.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from pitboard.ledger.database import Ledger
from pitboard.ledger.read.queries import By, Scope, spend_by
from pitboard.ledger.sums import UNCOUNTED
from pitboard.parsers.events import SIDE, TOTALS_THREAD, Call, TimelineEvent, TimelineKind, ToolKind
from pitboard.providers.loaded import Uses
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

_OF_SESSION = "WHERE session = ? AND at < ? ORDER BY at"
_SELECT_CALLS = f"""SELECT CASE WHEN NOT counts THEN '{TOTALS_THREAD}' WHEN context THEN thread ELSE '{SIDE}empty' END,
    id, at, model, effort, fast, us_only, input, output, cache_read, cache_write, write_1h, context, epoch, stop = '',
    searches, stated_usd, is_local, {UNCOUNTED} FROM calls"""
_CALLS = f"{_SELECT_CALLS} {_OF_SESSION}"
_MAIN_CALLS = f"{_SELECT_CALLS} WHERE session = ? AND at < ? AND thread = '' AND counts AND context ORDER BY at"
_TOOLS = f"SELECT thread, call, at, name, kind, target, digest, ifnull(result_size, 0), failed FROM tools {_OF_SESSION}"
_PACKED_TOOLS = f"SELECT thread, id, at, tools FROM calls {_OF_SESSION}"
_TIMELINE = f"SELECT {', '.join(TimelineEvent._fields)} FROM marks {_OF_SESSION}"
_NAMED = "thread = '' AND branch != ''"


class CallColumns(NamedTuple):
    id: Sequence[str]
    at: Sequence[float]
    model: Sequence[str]
    effort: Sequence[str]
    fast: Sequence[bool]
    us_only: Sequence[bool]
    input: Sequence[int]
    output: Sequence[int]
    cache_read: Sequence[int]
    cache_write: Sequence[int]
    write_1h: Sequence[int]
    context: Sequence[int]
    epoch: Sequence[int]
    unfinished: Sequence[bool]
    searches: Sequence[int]
    stated_usd: Sequence[float]
    is_local: Sequence[bool]
    uncounted: Sequence[bool]

    def call(self, index: int) -> Call:
        """Return one of them, with the fields that its price depends on."""
        own: dict[str, Any] = {name: self[column][index] for name, column in _COLUMNS_OF_CALL}
        return Call(session="", thread="", rank=0, **own)


_COLUMNS_OF_CALL = [(name, column) for column, name in enumerate(CallColumns._fields) if name in Call._fields]


class ToolColumns(NamedTuple):
    call: Sequence[str] = ()  # the id of the call that made it
    at: Sequence[float] = ()
    name: Sequence[str] = ()
    kind: Sequence[str] = ()
    target: Sequence[str] = ()
    digest: Sequence[int] = ()
    size: Sequence[int] = ()  # of its result, in characters
    failed: Sequence[bool] = ()


def calls_by_thread(ledger: Ledger, session: str, until: float, only_main: bool) -> dict[str, CallColumns]:
    rows = ledger.execute(_MAIN_CALLS if only_main else _CALLS, (session, until))
    return {name: CallColumns(*columns) for name, columns in _by_thread(rows)}


def tools_by_thread(ledger: Ledger, session: str, until: float) -> dict[str, ToolColumns]:
    """Return each thread's tool calls as columns.

    It does not use `all_tools`, which takes three times as long to unpack them.
    """
    rows = ledger.execute(_TOOLS, (session, until)).fetchall()
    rows += [
        (thread, call, at, name, kind, target, digest, size, failed)
        for thread, call, at, packed in ledger.execute(_PACKED_TOOLS, (session, until))
        if packed
        for _, name, kind, target, digest, _, size, failed in orjson.loads(packed)
    ]
    rows.sort(key=itemgetter(2))
    return {name: ToolColumns(*columns) for name, columns in _by_thread(rows)}


def timeline(ledger: Ledger, session: str, until: float) -> list[TimelineEvent]:
    return [TimelineEvent(*row) for row in ledger.execute(_TIMELINE, (session, until))]


def _by_thread(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[str, list[Any]]]:
    thread = itemgetter(0)
    for name, own in groupby(sorted(rows, key=thread), thread):
        _, *columns = zip(*own, strict=True)
        yield name, columns


class FileUse(NamedTuple):
    thread: str
    call: str
    is_edit: bool
    path: str


def conversation_calls(ledger: Ledger, scope: Scope) -> Iterator[Call]:
    """Yield the calls of main threads and subagents, the oldest first."""
    where, parameters = scope.where()
    query = f"""SELECT {", ".join(Call._fields)} FROM calls
                WHERE {where} AND counts AND thread NOT LIKE '{SIDE}%' ORDER BY at"""
    return (Call(*row) for row in ledger.execute(query, parameters))


def subagent_types(ledger: Ledger, sessions: tuple[str, ...]) -> dict[str, str]:
    """Return the subagents' types by thread, which a subagent keeps when it outlives its session."""
    where, parameters = Scope(sessions=sessions).where()
    query = f"SELECT id, max(type) FROM subagents WHERE {where} AND type NOT NULL GROUP BY id"
    return dict(ledger.execute(query, parameters))


def subagent_file_uses(ledger: Ledger, scope: Scope) -> list[FileUse]:
    where, parameters = scope.where()
    query = f"""SELECT thread, call, kind = 'edit', target FROM all_tools
                WHERE {where} AND thread != '' AND kind IN ('read', 'edit') AND NOT failed"""
    return [FileUse(*row) for row in ledger.execute(query, parameters)]


class StartTokenCost(NamedTuple):
    calls: int
    dollars_a_token: float


def start_token_costs(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[tuple[str, StartTokenCost]]:
    """Yield what each main thread paid to carry one token of its fixed start. A session may come several times."""
    where, parameters = scope.where()
    start = "(SELECT start_context FROM sessions WHERE sessions.id = session)"
    rows = ledger.execute(
        f"""SELECT session, model, max(at), count(*), min(context), fast, us_only, cache_write > 0, write_1h > 0,
                   cache_read >= 0.9 * min(context, ifnull({start}, context))
            FROM calls WHERE {where} AND thread = '' AND counts AND context AND NOT is_local
            GROUP BY 1, 2, 6, 7, 8, 9, 10""",
        parameters,
    )
    for session, model, at, calls, context, fast, us_only, writes, hour, was_read in rows:
        rates = prices.rates(model, at, context, fast, us_only)
        sending = rates.write(hour) if writes else rates.input
        yield session, StartTokenCost(calls, calls * (rates.read if was_read else sending))


def uses_in(ledger: Ledger, scope: Scope) -> Uses:
    where, parameters = scope.where()
    uses = Uses(set(), set(), set(), set())
    targets = {ToolKind.SKILL: uses.skills, ToolKind.AGENT: uses.agents}
    found = set(ledger.execute(f"SELECT name, kind, target FROM tools WHERE {where}", parameters))
    # Given a list of sessions, `all_tools` would unpack the tools of all the others too.
    for (packed,) in ledger.execute(f"SELECT tools FROM calls WHERE {where} AND tool_count", parameters):
        for _, name, kind, target, *_ in orjson.loads(packed):
            found.add((name, kind, target))
    for name, kind, target in found:
        uses.tools.add(name)
        targets.get(kind, uses.files).add(target.removeprefix("/") if kind == ToolKind.SKILL else target)
    query = f"SELECT detail FROM marks WHERE {where} AND kind = ?"
    uses.skills.update(skill for (skill,) in ledger.execute(query, [*parameters, TimelineKind.SKILL_CONTEXT]))
    where, parameters = Scope(sessions=scope.sessions).where()
    query = f"SELECT DISTINCT type FROM subagents WHERE {where} AND type NOT NULL"
    uses.agents.update(kind for (kind,) in ledger.execute(query, parameters))
    return uses


def spend_by_branch(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[tuple[str, str, Spend]]:
    """Session, branch and spend. Subagents and side calls count for the branch that the main thread was on."""
    where, parameters = Scope(provider=scope.provider, sessions=scope.sessions).where()
    query = f"SELECT session, min(branch), max(branch) FROM calls WHERE {where} AND {_NAMED} GROUP BY session"
    named = {session: (least, most) for session, least, most in ledger.execute(query, parameters)}
    latest = dict(ledger.execute("SELECT id, branch FROM sessions WHERE branch NOT NULL"))
    for session, spend in spend_by(ledger, prices, By.SESSION, scope, tools=True).items():
        least, most = named.get(session, (latest.get(session, ""),) * 2)
        if least == most:
            yield session, least, spend
            continue
        for branch, since, until in _stays(ledger, session):
            since, until = max(since, scope.since or 0), min(until, scope.until or until)
            for part in spend_by(ledger, prices, By.NOTHING, Scope(since, until, None, (session,)), True).values():
                yield session, branch, part


def _stays(ledger: Ledger, session: str) -> Iterator[tuple[str, float, float]]:
    calls = ledger.execute(f"SELECT branch, at FROM calls WHERE session = ? AND {_NAMED} ORDER BY at", (session,))
    branches, times = zip(*(next(run) for _, run in groupby(calls, itemgetter(0))), strict=True)
    return zip(branches, (0, *times[1:]), (*times[1:], float("inf")), strict=True)
