"""What has happened to the calls since a reader last looked, so that its refresh costs only that."""

from collections import defaultdict
from typing import Any, NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import By, Scope
from pitboard.parsers.events import Call
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

_COLUMNS = ", ".join(Call._fields)
_MOST_CHANGES = 2000  # beyond this, asking afresh is quicker; the schema keeps twice as many former calls
_POSITION = "SELECT (SELECT ifnull(max(rowid), 0) FROM calls), (SELECT ifnull(max(rowid), 0) FROM former_calls)"
# The first note on a row holds it as the reader saw it. SQLite takes the other columns from the row with the minimum.
_REMOVED = f"SELECT min(rowid), {_COLUMNS} FROM former_calls WHERE rowid > :former AND place <= :call GROUP BY place"
_ADDED = f"""SELECT {_COLUMNS} FROM calls WHERE rowid > :call UNION ALL SELECT {_COLUMNS} FROM calls
             WHERE rowid IN (SELECT place FROM former_calls WHERE rowid > :former AND place <= :call)"""


class CallChanges(NamedTuple):
    """A call that was amended is in both lists."""

    removed: list[Call]
    added: list[Call]

    @property
    def calls(self) -> list[Call]:
        return self.removed + self.added


class CallFollower:
    """Ask it inside `one_view`, together with whatever is read afresh."""

    def __init__(self) -> None:
        self._position: tuple[int, int] | None = None

    def take(self, ledger: Ledger) -> CallChanges | None:
        """Return the calls that have changed since the last time, or None if the reader must start afresh."""
        before, now = self._position, ledger.execute(_POSITION).fetchone()
        self._position = now
        if before == now:
            return CallChanges([], [])
        if before is None or abs(now[0] - before[0]) + now[1] - before[1] > _MOST_CHANGES:
            return None
        keys = {"call": before[0], "former": before[1]}
        removed = [Call(*row[1:]) for row in ledger.execute(_REMOVED, keys)]
        return CallChanges(removed, [Call(*row) for row in ledger.execute(_ADDED, keys)])

    def is_behind(self, ledger: Ledger) -> bool:
        return bool(self._position != ledger.execute(_POSITION).fetchone())


class RunningSpend:
    """`spend_by` for questions that are asked again and again."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._asked: set[tuple[By, Scope]] = set()
        self._kept: dict[tuple[By, Scope], dict[Any, Spend]] = {}

    def advance(self, changes: CallChanges | None) -> None:
        """Begin a refresh by applying the changes to the totals that are kept."""
        if changes is None:
            self._kept.clear()
        by_session: dict[str, list[tuple[Call, Spend]]] = defaultdict(list)
        for sign, calls in zip((-1, 1), changes or ((), ()), strict=True):
            for call in calls:
                by_session[call.session].append((call, Spend.of(call, self._prices).times(sign)))
        for (by, scope), totals in self._kept.items() if by_session else ():
            for session in by_session if scope.sessions is None else by_session.keys() & scope.sessions:
                for call, part in by_session[session]:
                    if scope.covers(call.at):
                        _add(totals, "" if by is By.NOTHING else getattr(call, by.value), part)

    def by(self, ledger: Ledger, by: By, scope: Scope) -> dict[Any, Spend]:
        """Return the totals by one key, without tool calls."""
        assert scope.provider is None and by in (By.NOTHING, By.SESSION, By.THREAD, By.MODEL)
        if (by, scope) not in self._kept:
            self._kept[by, scope] = queries.spend_by(ledger, self._prices, by, scope)
        self._asked.add((by, scope))
        return dict(self._kept[by, scope])

    def forget_unasked(self) -> None:
        """Drop the totals that nobody has asked for since this was last called."""
        self._kept, self._asked = {key: self._kept[key] for key in self._asked & self._kept.keys()}, set()

    def total(self, ledger: Ledger, scope: Scope) -> Spend:
        return Spend.sum(self.by(ledger, By.NOTHING, scope).values())


def _add(totals: dict[Any, Spend], key: str, part: Spend) -> None:
    """Add to a total. It makes a new value, since another thread may be drawing the old one."""
    total = totals[key] = Spend.sum((totals.get(key, Spend()), part))
    if not total.model_calls and not total.tokens:
        del totals[key]


def log_version(ledger: Ledger, path: str) -> tuple[int, int, int] | None:
    """Return a value that changes whenever more of the log has been read."""
    version: tuple[int, int, int] | None = ledger.execute(
        "SELECT size, mtime_ns, position FROM logs WHERE path = ?", (path,)
    ).fetchone()
    return version
