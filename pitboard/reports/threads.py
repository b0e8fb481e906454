"""Each session's conversations, priced call by call, for why, replay and compare.

They are held as columns: over a long history, a Python object for each call takes twice as long.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from operator import itemgetter, mul
from typing import Any, NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import SIDE, Call, TimelineEvent
from pitboard.reports.rates import RateCard, Rates
from pitboard.usage.prices import Cost
from pitboard.usage.spend import Spend

_TOTALS = SIDE + "totals"
_OF_SESSION = "WHERE session = ? AND at < ? ORDER BY at"
_CALLS = f"""SELECT CASE WHEN NOT counts THEN '{_TOTALS}' WHEN context THEN thread ELSE '{SIDE}empty' END,
    id, at, model, effort, fast, us_only, input, output, cache_read, cache_write, write_1h, context, epoch, stop = ''
    FROM calls {_OF_SESSION}"""
_TOOLS = f"SELECT thread, call, at, name, kind, target, digest, ifnull(result_size, 0), failed FROM tools {_OF_SESSION}"
_MARKS = f"SELECT {', '.join(TimelineEvent._fields)} FROM marks {_OF_SESSION}"


class Calls(NamedTuple):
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


class Tools(NamedTuple):
    call: Sequence[int] = ()  # the index of the call that made it
    at: Sequence[float] = ()
    name: Sequence[str] = ()
    kind: Sequence[str] = ()
    target: Sequence[str] = ()
    digest: Sequence[int] = ()
    size: Sequence[int] = ()  # of its result, in characters
    failed: Sequence[bool] = ()


class Thread:
    """Calls before `first` are earlier than the period. They cost nothing here, but explain what later ones carry."""

    def __init__(self, ledger: Ledger, name: str, calls: Calls, since: float, card: RateCard) -> None:
        self._ledger, self.name, self.calls, self.since, self.prices = ledger, name, calls, since, card.prices
        self.first = first = bisect_left(calls.at, since)
        self.rates = card.each(calls.model, calls.fast, calls.us_only, calls.context)
        self.rates[:first] = [Rates()] * first
        self.read_rates = [rates.read for rates in self.rates]
        self.reading = list(map(mul, self.read_rates, calls.cache_read))
        self.answering = [rates.output * output for rates, output in zip(self.rates, calls.output, strict=True)]
        # The cost of the part of each prompt that was not read from the cache.
        self.sending = [
            input * rates.input + (write - hour) * rates.write_5m + hour * rates.write_1h
            for rates, input, write, hour in zip(
                self.rates, calls.input, calls.cache_write, calls.write_1h, strict=True
            )
        ]
        self.tools = Tools()
        self.marks: list[TimelineEvent] = []

    def __len__(self) -> int:
        return len(self.rates)

    @property
    def is_side(self) -> bool:
        return self.name.startswith(SIDE)

    @property
    def is_subagent(self) -> bool:
        return bool(self.name) and not self.is_side

    @property
    def is_mixed(self) -> bool:
        """Old versions log all of a session's subagents under one name."""
        return self.name == "sidechain"

    @property
    def prompts(self) -> list[TimelineEvent]:
        """The user's own. Each begins a task."""
        return [mark for mark in self.marks if mark.kind == "prompt" and mark.detail != "pitboard"]

    @property
    def counts(self) -> bool:
        """False for usage that is known only as a total."""
        return self.name != _TOTALS

    @property
    def first_tool(self) -> int:
        return bisect_left(self.tools.at, self.since)

    @cached_property
    def costs(self) -> list[float]:
        return [a + b + c for a, b, c in zip(self.reading, self.sending, self.answering, strict=True)]

    @cached_property
    def stints(self) -> list[range]:
        """The calls between compactions."""
        return [
            range(*ends) for ends in pairwise([0, *accumulate(len(list(run)) for _, run in groupby(self.calls.epoch))])
        ]

    def call(self, index: int) -> Call:
        query = f"SELECT {', '.join(Call._fields)} FROM calls WHERE id = ?"
        return Call._make(self._ledger.execute(query, (self.calls.id[index],)).fetchone())

    def sent(self, index: int) -> int:
        return self.calls.input[index] + self.calls.cache_write[index]

    def sending_rate(self, index: int) -> float:
        return self.sending[index] / (self.sent(index) or 1)

    def spend(self) -> Spend:
        calls, first = self.calls, self.first
        usage = (sum(column[first:]) for column in (calls.input, calls.output, calls.cache_read, calls.cache_write))
        spend = Spend((len(self) - first) * self.counts, len(self.tools.at) - self.first_tool, *usage)  # type: ignore[arg-type]
        uncached = sum(map(mul, map(itemgetter(0), self.rates), calls.input))
        spend.cost = Cost(uncached, sum(self.answering), sum(self.reading), sum(self.sending) - uncached)
        spend.unfinished_calls = sum(calls.unfinished[first:]) * self.counts
        for model in set(models := calls.model[first:]):
            if not (price := self.prices.of(model)):
                spend.unpriced_calls += models.count(model)
            elif price.estimated:
                spend.estimated_calls += models.count(model)
        return spend

    def take_tools(self, callers: Sequence[str], times: Sequence[float], *columns: Sequence[Any]) -> None:
        known = dict(zip(self.calls.id, range(len(self)), strict=True))
        indexes: list[Any] = list(map(known.get, callers))
        if None in indexes:  # a log may name the call only after the tool, in a part that was read later
            by_time = (min(bisect_left(self.calls.at, at), len(self) - 1) for at in times)
            indexes = [guess if index is None else index for index, guess in zip(indexes, by_time, strict=True)]
        self.tools = Tools(indexes, times, *columns)


def named_sessions(ledger: Ledger, where: str = "true", *parameters: Any) -> list[SessionRow]:
    """A session that a rotation began goes by its agent's name, as on the board."""
    rotated = {new for (new,) in ledger.execute("SELECT new FROM rotations")}
    rows = queries.sessions(ledger, where, *parameters)
    return [row._replace(title=queries.chain_name(ledger, row.id)) if row.id in rotated else row for row in rows]


def sessions_in(workspace: Workspace, scope: Scope, tools: bool = True) -> Iterator[tuple[SessionRow, list[Thread]]]:
    """The sessions and threads that made a call in the period, one session at a time."""
    ledger, card, since = workspace.ledger, RateCard(workspace.prices), scope.since or 0
    chosen = None if scope.sessions is None else set(scope.sessions)
    for session in named_sessions(ledger, "ifnull(last_at, 0) >= ? ORDER BY started", since):
        if scope.provider not in (None, session.provider) or (chosen is not None and session.id not in chosen):
            continue
        keys = session.id, float("inf") if scope.until is None else scope.until
        found = ((name, Calls(*columns)) for name, columns in _by_thread(ledger.execute(_CALLS, keys)))
        threads = {name: Thread(ledger, name, calls, since, card) for name, calls in found if calls.at[-1] >= since}
        if not threads:
            continue
        for name, columns in _by_thread(ledger.execute(_TOOLS, keys) if tools else ()):
            if name in threads:
                threads[name].take_tools(*columns)
        for mark in map(TimelineEvent._make, ledger.execute(_MARKS, keys)):
            if mark.thread in threads:
                threads[mark.thread].marks.append(mark)
        yield session, list(threads.values())


def _by_thread(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[str, list[Any]]]:
    thread = itemgetter(0)
    for name, own in groupby(sorted(rows, key=thread), thread):
        yield name, [*zip(*own, strict=True)][1:]
