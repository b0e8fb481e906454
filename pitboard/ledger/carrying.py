"""Reading what it cost to carry the start of a prompt, and what was called on meanwhile."""

from collections.abc import Iterator
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope
from pitboard.parsers.events import TimelineKind, ToolKind
from pitboard.providers.loaded import Uses
from pitboard.usage.prices import Prices


class Carrying(NamedTuple):
    calls: int
    dollars_a_token: float


def carrying(ledger: Ledger, prices: Prices, scope: Scope) -> Iterator[tuple[str, Carrying]]:
    """Of one token at the end of the fixed start, through the main thread's calls. A session may come several times."""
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
        yield session, Carrying(calls, calls * (rates.read if was_read else sending))


def uses_in(ledger: Ledger, scope: Scope) -> Uses:
    where, parameters = scope.where()
    uses = Uses(set(), set(), set(), set())
    targets = {ToolKind.SKILL: uses.skills, ToolKind.AGENT: uses.agents}
    for name, kind, target in ledger.execute(
        f"SELECT DISTINCT name, kind, target FROM all_tools WHERE {where}", parameters
    ):
        uses.tools.add(name)
        targets.get(kind, uses.files).add(target.removeprefix("/") if kind == ToolKind.SKILL else target)
    query = f"SELECT detail FROM marks WHERE {where} AND kind = ?"
    uses.skills.update(skill for (skill,) in ledger.execute(query, [*parameters, TimelineKind.SKILL_CONTEXT]))
    where, parameters = Scope(sessions=scope.sessions).where()
    query = f"SELECT DISTINCT type FROM subagents WHERE {where} AND type NOT NULL"
    uses.agents.update(kind for (kind,) in ledger.execute(query, parameters))
    return uses
