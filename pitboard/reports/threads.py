"""Each session's threads, priced call by call, and their sums by session and by agent, for all the reports."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, groupby, pairwise
from operator import attrgetter, mul
from typing import Any, NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read import activity, analysis, queries, rotations
from pitboard.ledger.read.analysis import CallColumns, ToolColumns
from pitboard.ledger.read.queries import By, Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import SIDE, TOTALS_THREAD, Call, TimelineEvent
from pitboard.support.text import count
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.prices import Cost, Prices, PriceSource, Rates
from pitboard.usage.spend import Spend

NOTHING = "No model calls in this period. `pitboard doctor` shows where it looks."


class Thread:
    """The calls of a session's main conversation, whose name is "", or of one subagent.

    Calls before `first` are earlier than the period. They cost nothing here, but explain what later ones carry.
    """

    def __init__(
        self, ledger: Ledger, provider: str, name: str, calls: CallColumns, since: float, prices: Prices
    ) -> None:
        self._ledger = ledger
        self.provider = provider
        self.name = name
        self.calls = calls
        self.since = since
        self.prices = prices
        self.first = bisect_left(calls.at, since)
        self.rates = _rates_of_each(calls, prices)
        self.rates[: self.first] = [Rates()] * self.first
        self.read_rates = [rates.read for rates in self.rates]
        self.input_rates = [rates.input for rates in self.rates]
        # These three lists hold what each call paid for its cache read, its output and the rest of its prompt.
        self.reading = list(map(mul, self.read_rates, calls.cache_read))
        self.answering = [rates.output * output for rates, output in zip(self.rates, calls.output, strict=True)]
        self.sending = list(map(Rates.of_sending, self.rates, calls.input, calls.cache_write, calls.write_1h))
        self.tools = ToolColumns()
        self.callers: Sequence[int] = ()  # for each tool, the index of the call that made it
        self.timeline: list[TimelineEvent] = []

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
        """Return whether it holds all of a session's subagents, which old versions log under one name."""
        return self.name == "sidechain"

    @property
    def prompts(self) -> list[TimelineEvent]:
        """Return the user's own prompts, each of which begins a task."""
        return [event for event in self.timeline if event.kind == "prompt" and event.detail != "pitboard"]

    @property
    def counts(self) -> bool:
        """Return whether it holds real calls, rather than usage that is known only as a total."""
        return self.name != TOTALS_THREAD

    @property
    def first_tool(self) -> int:
        """Return the index of the first tool call in the period."""
        return bisect_left(self.tools.at, self.since)

    @cached_property
    def costs(self) -> list[float]:
        parts = zip(self.reading, self.sending, self.answering, self.fees, strict=True)
        return [reading + sending + answering + fees for reading, sending, answering, fees in parts]

    @cached_property
    def fees(self) -> list[float]:
        """Return what each call paid apart from its tokens. That is 0 if it is unpriced or before the period."""
        if not any(self.calls.searches) and not any(self.calls.stated_usd):
            return [0.0] * len(self)
        pairs = zip(self.calls.searches, self.rates, strict=True)
        return [rates.search * searches + rates.flat for searches, rates in pairs]

    @cached_property
    def stretches(self) -> list[range]:
        """Return the calls of each conversation. A compaction ends one and begins the next."""
        lengths = (len(list(run)) for _, run in groupby(self.calls.epoch))
        return [range(start, stop) for start, stop in pairwise([0, *accumulate(lengths)])]

    def with_calls(self, calls: CallColumns, prices: Prices | None = None) -> "Thread":
        """Return the same thread with calls of other sizes, or at other prices."""
        other = Thread(self._ledger, self.provider, self.name, calls, self.since, prices or self.prices)
        other.tools = self.tools
        other.callers = self.callers
        other.timeline = self.timeline
        return other

    def call(self, index: int) -> Call:
        return activity.call(self._ledger, self.calls.id[index])

    def long_cache(self, index: int) -> bool | None:
        """Return whether the latest write to the cache up to this call was a long one, or None if there was none."""
        return self._long_caches[index + 1]

    def goes_cold_at(self, index: int) -> float:
        """Return when the cache would expire if no call followed this one."""
        lifetime = lifetime_of_write(self.provider, bool(self.long_cache(index)))
        return self.calls.at[index] + (lifetime or UNSTATED)

    @cached_property
    def _long_caches(self) -> list[bool | None]:
        found: list[bool | None] = [None]  # for the time before the first call
        is_long = None
        for written, long_written in zip(self.calls.cache_write, self.calls.write_1h, strict=True):
            if written:
                is_long = long_written > 0
            found.append(is_long)
        return found

    def sent(self, index: int) -> int:
        """Return the tokens of this call's prompt that were not read from the cache."""
        return self.calls.input[index] + self.calls.cache_write[index]

    def sending_rate(self, index: int) -> float:
        return self.sending[index] / (self.sent(index) or 1)

    def spend(self) -> Spend:
        """Return what its calls in the period used and cost."""
        calls, first = self.calls, self.first
        uncached = sum(map(mul, self.input_rates, calls.input))
        written = sum(map(mul, self.input_rates, calls.cache_write))
        sources = [rates.source for rates in self.rates[first:]]
        spend = Spend(
            tool_calls=len(self.tools.at) - self.first_tool,
            input=sum(calls.input[first:]),
            output=sum(calls.output[first:]),
            cache_read=sum(calls.cache_read[first:]),
            cache_write=sum(calls.cache_write[first:]),
            cost=Cost(
                input=uncached,
                output=sum(self.answering),
                cache_read=sum(self.reading),
                cache_write=sum(self.sending) - uncached,
                fees=sum(self.fees),
            ),
            estimated_calls=sources.count(PriceSource.GUESSED),
            unpriced_calls=sources.count(PriceSource.UNKNOWN),
            uncounted_calls=sum(calls.uncounted[first:]),
            fresh=uncached + written + sum(self.answering) + sum(map(attrgetter("flat"), self.rates)),
            cached=sum(map(mul, self.input_rates, calls.cache_read)),
        )
        if self.counts:
            spend.model_calls = len(self) - first
            spend.unfinished_calls = sum(calls.unfinished[first:])
        return spend

    def take_tools(self, tools: ToolColumns) -> None:
        """Keep the thread's tool calls, and find the model call that made each."""
        known = dict(zip(self.calls.id, range(len(self)), strict=True))
        indexes: list[Any] = list(map(known.get, tools.call))
        if None in indexes:  # A log may name the call only after the tool, in a part that was read later.
            by_time = (min(bisect_left(self.calls.at, at), len(self) - 1) for at in tools.at)
            indexes = [guess if index is None else index for index, guess in zip(indexes, by_time, strict=True)]
        self.tools = tools
        self.callers = indexes


def _rates_of_each(calls: CallColumns, prices: Prices) -> list[Rates]:
    """Ask for the rates of each call. Most threads pay the same throughout, and then one of each kind is enough."""
    largest = max(calls.context)
    is_steady = all(prices.is_steady(model, calls.at[0], calls.at[-1], largest) for model in set(calls.model))
    if not is_steady or any(calls.stated_usd):
        return [prices.rates_of(calls.call(index)) for index in range(len(calls.at))]
    columns = (calls.model, calls.fast, calls.us_only, calls.is_local)
    if all(column.count(column[0]) == len(column) for column in columns):
        return [prices.rates_of(calls.call(0))] * len(calls.at)
    kinds = list(zip(*columns, strict=True))
    examples = dict(zip(kinds, range(len(kinds)), strict=True))
    rates = {kind: prices.rates_of(calls.call(index)) for kind, index in examples.items()}
    return [rates[kind] for kind in kinds]


def _oldest_first(ledger: Ledger, scope: Scope) -> list[SessionRow]:
    """Return the sessions that may have made a call in the scope."""
    rows = [row for row in queries.named_sessions(ledger, scope.since) if scope.provider in (None, row.provider)]
    if scope.sessions is not None:
        chosen = set(scope.sessions)
        rows = [row for row in rows if row.id in chosen]
    return sorted(rows, key=lambda row: row.started or 0)


def sessions_in(
    workspace: Workspace,
    scope: Scope,
    tools: bool = True,
    prices_of: Callable[[SessionRow], Prices] | None = None,
    only_main: bool = False,
) -> Iterator[tuple[SessionRow, list[Thread]]]:
    """Yield each session that made a call in the period, with the threads that did, the oldest first.

    With `only_main` a session whose subagents alone made calls is left out.
    """
    ledger = workspace.ledger
    since = scope.since or 0
    until = float("inf") if scope.until is None else scope.until
    for session in _oldest_first(ledger, scope):
        prices = prices_of(session) if prices_of else workspace.prices
        threads = {
            name: Thread(ledger, session.provider, name, calls, since, prices)
            for name, calls in analysis.calls_by_thread(ledger, session.id, until, only_main).items()
            if calls.at[-1] >= since
        }
        if not threads:
            continue
        if tools:
            for name, used in analysis.tools_by_thread(ledger, session.id, until).items():
                if name in threads:
                    threads[name].take_tools(used)
        for event in analysis.timeline(ledger, session.id, until):
            if event.thread in threads:
                threads[event.thread].timeline.append(event)
        yield session, list(threads.values())


class AgentSpend(NamedTuple):
    session: str
    name: str
    spend: Spend


def by_agent(sessions: Iterable[AgentSpend], first_sessions: Mapping[str, str]) -> list[AgentSpend]:
    """Join the sessions that rotations link, and return the dearest agent first.

    Each has its first session's name and its latest id. `first_sessions` must be in the order of the rotations.
    """
    order = {session: number for number, session in enumerate(first_sessions, 1)}
    chains = defaultdict(list)
    for each in sessions:
        chains[first_sessions.get(each.session, each.session)].append(each)
    agents = []
    for chain in chains.values():
        chain.sort(key=lambda each: order.get(each.session, 0))
        name = chain[0].name
        if len(chain) > 1:
            name += f" ({len(chain):,} sessions)"
        agents.append(AgentSpend(chain[-1].session, name, Spend.sum(each.spend for each in chain)))
    return sorted(agents, key=lambda agent: (-agent.spend.cost.total, -agent.spend.tokens))


class Coverage:
    """The sessions that used something in a scope, with their spend and the time that they span."""

    def __init__(
        self, workspace: Workspace, scope: Scope, prices_of: Callable[[SessionRow], Prices] | None = None
    ) -> None:
        ledger = workspace.ledger
        spend_at = cache(partial(queries.spend_by, ledger, by=By.SESSION, scope=scope, tools=True))
        self.sessions: list[tuple[SessionRow, Spend]] = []  # the oldest first
        for session in _oldest_first(ledger, scope):
            spend = spend_at(prices_of(session) if prices_of else workspace.prices).get(session.id)
            if spend and (spend.model_calls or spend.tokens or spend.cost.total):
                self.sessions.append((session, spend))
        self.totals = Spend.sum(spend for _, spend in self.sessions)
        self.first, self.last = queries.first_and_last(ledger, scope)
        self.health = queries.health(ledger)
        self._first_sessions = rotations.first_sessions(ledger)

    def dearest(self) -> list[tuple[SessionRow, Spend]]:
        return sorted(self.sessions, key=lambda pair: (-pair[1].cost.total, -pair[1].tokens))

    def dearest_agents(self) -> list[AgentSpend]:
        return by_agent((AgentSpend(row.id, row.name, spend) for row, spend in self.sessions), self._first_sessions)

    @property
    def period(self) -> str:
        if not self.first or not self.last:
            return "undated calls"
        return f"{moment(self.first)} to {moment(self.last)}"

    def notes(self) -> list[str]:
        return caveats(self.totals) + self.health.notes()

    def as_json(self) -> dict[str, Any]:
        return {"first_call_at": self.first, "last_call_at": self.last, "notes": self.notes()}


def caveats(totals: Spend) -> list[str]:
    """Return a sentence for each way in which these totals are estimated or too low."""
    notes = []
    if totals.estimated_calls:
        notes.append(f"An unknown model has an earlier one's price (~) in {count(totals.estimated_calls, 'call')}.")
    if totals.unpriced_calls:
        left_out = count(totals.unpriced_calls, "unpriced call")
        notes.append(f"Costs leave out {left_out}: add the model under [prices] in config.toml.")
    if totals.uncounted_calls:
        calls = count(totals.uncounted_calls, "call")
        notes.append(f"The logs have no counts for {calls}, so tokens and costs are too low: see `pitboard doctor`.")
    if totals.unfinished_calls:
        notes.append(f"Output is a lower bound: {count(totals.unfinished_calls, 'call')} never got final usage.")
    return notes


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
