"""The evidence for `why`, gathered in one pass over the period's calls: the cache, the causes and the multipliers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from operator import sub
from statistics import median_low
from typing import NamedTuple

from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import HANDOFF_THREAD
from pitboard.providers.registry import model_label
from pitboard.reports.plan import PlanUse, plan_use
from pitboard.reports.plans import PlanFindings, Plans
from pitboard.reports.threads import Coverage, Thread, sessions_in
from pitboard.reports.unused import UnusedInProject, unused_by_project
from pitboard.reports.why.habits import Habits
from pitboard.reports.why.subagents import Subagents
from pitboard.reports.why.suspects import Suspects
from pitboard.support.config import Budget
from pitboard.support.text import CHARACTERS_PER_TOKEN, dollars
from pitboard.usage.cache import FEWEST_TOKENS, Rebuild, RebuildCause, rebuild_at, under_minimum
from pitboard.usage.model_names import family
from pitboard.usage.payback import fresh_start
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend
from pitboard.usage.weights import DOLLARS, Scale, Unit

_LARGEST_MINIMUM = 4096  # tokens that any model needs before it caches a prompt
LABELS = {
    "history": "history carried",
    "cache_rebuilds": "cache rebuilds",
    "output": "output",
    "subagents": "subagents",
    "tool_results": "tool results",
    "new_input": "other new input",
    "fixed_start": "fixed start",
    "side_calls": "side calls",
    "handoffs": "writing handoffs",
}
NO_EFFORT = "not logged"
_PAUSE = 300  # An agent that makes no call for more seconds than this has stopped working.


class DatedRebuild(NamedTuple):
    at: float
    session: SessionRow
    thread: str
    cause: RebuildCause
    words: str
    tokens: int
    cost: float | None


class CauseTotal(NamedTuple):
    cause: RebuildCause
    words: str
    rebuilds: int
    tokens: int
    cost: float


class Caching:
    """How well the prompt cache served the period."""

    def __init__(self) -> None:
        self.events: list[DatedRebuild] = []
        self.under_minimum = 0

    def add(self, thread: Thread, session: SessionRow) -> list[Rebuild]:
        """Add a thread, and return its rebuilds."""
        calls = thread.calls
        if 0 in calls.cache_read and 0 in calls.cache_write:
            short = [index for index in range(thread.first, len(thread)) if calls.context[index] < _LARGEST_MINIMUM]
            self.under_minimum += under_minimum([thread.call(index) for index in short], thread.prices)
        if thread.is_side or thread.is_mixed:
            return []
        rebuilds = list(_rebuilds(thread))
        for rebuild in rebuilds:
            event = DatedRebuild(
                at=calls.at[rebuild.index],
                session=session,
                thread=thread.name,
                cause=rebuild.cause,
                words=rebuild.words,
                tokens=rebuild.tokens,
                cost=rebuild.cost,
            )
            self.events.append(event)
        return rebuilds

    def dearest(self) -> list[DatedRebuild]:
        return sorted(self.events, key=lambda event: (-(event.cost or 0), -event.tokens))

    def by_cause(self) -> list[CauseTotal]:
        groups = defaultdict(list)
        for event in self.events:
            groups[event.cause, event.words].append(event)
        totals = []
        for (cause, words), events in groups.items():
            tokens = sum(event.tokens for event in events)
            cost = sum(event.cost or 0 for event in events)
            totals.append(CauseTotal(cause, words, len(events), tokens, cost))
        return sorted(totals, key=lambda total: (-total.cost, -total.tokens))


def _rebuilds(thread: Thread) -> Iterator[Rebuild]:
    """Yield the thread's rebuilds. Only calls that read much less than the last one held are loaded in full."""
    calls = thread.calls
    unread = map(sub, calls.context, calls.cache_read[1:])
    candidates = [index for index, tokens in enumerate(unread, 1) if tokens >= FEWEST_TOKENS and index >= thread.first]
    for index in candidates:
        before, call = thread.call(index - 1), thread.call(index)
        if rebuild := rebuild_at(index, before, call, thread.provider, thread.long_cache(index - 1), thread.prices):
            yield rebuild


class Causes:
    """The period's cost, split among the causes in `LABELS`."""

    def __init__(self, young: int, by_weight: bool) -> None:
        self._by_weight = by_weight
        # Few users pay for handoffs, so that cause is listed only once it has a cost.
        self.costs = defaultdict(float, {cause: 0.0 for cause in LABELS if cause not in ("handoffs", "new_input")})
        self.young = young  # Calls after this many in one stretch are old.
        self.old_calls = 0
        self.old_history = 0.0  # what old calls paid to re-read history
        self.longest = 0, 0  # the calls and the last context of the longest stretch
        self.starts: list[int] = []

    def add(self, thread: Thread, start: int, rebuilds: list[Rebuild]) -> None:
        """Add a thread. `start` is the size of the session's first call: system prompt, tools and instructions."""
        parts = {"cache_rebuilds": sum(rebuild.cost or 0.0 for rebuild in rebuilds)}
        if not thread.name:
            # A rebuild's extra cost is counted above. What remains of those tokens is the cost of reading them.
            lost = {rebuild.index: rebuild.tokens for rebuild in rebuilds}
            parts["output"] = sum(thread.answering)
            parts["fixed_start"], taken = _fixed_start(thread, start, lost)
            parts["tool_results"] = _tool_results(thread, lost | taken)
            self._add_age(thread, start)
        rest = _remaining_cause(thread)
        parts[rest] = max(0, round(sum(thread.costs) - sum(parts.values()), 12))
        if self._by_weight and rest == "history":
            # A plan counts sending for much more than reading, and no rotation saves what is sent for the first time.
            reads = zip(thread.calls.cache_read, thread.read_rates, strict=True)
            carried = min(parts[rest], sum(max(0, read - start) * rate for read, rate in reads))
            parts["new_input"] = parts[rest] - carried
            parts[rest] = carried
        for cause, cost in parts.items():
            self.costs[cause] += cost

    @property
    def usual_start(self) -> int:
        return median_low(self.starts or [0])

    def _add_age(self, thread: Thread, start: int) -> None:
        """Note the longest stretch, and what the old calls of each paid to read its history."""
        self.starts.append(start)
        for stretch in thread.stretches:
            if stretch.stop > thread.first:
                self.longest = max(self.longest, (len(stretch), thread.calls.context[stretch[-1]]))
                old = slice(max(stretch.start + self.young, thread.first), stretch.stop)
                reads = zip(thread.calls.cache_read[old], thread.read_rates[old], strict=True)
                self.old_history += sum([(read - start) * rate for read, rate in reads if read > start])
                self.old_calls += len(thread.read_rates[old])


def _remaining_cause(thread: Thread) -> str:
    """Return the cause that takes whatever the others leave of this thread's cost."""
    if thread.name == HANDOFF_THREAD:
        return "handoffs"
    if thread.is_side:
        return "side_calls"
    if thread.is_subagent:
        return "subagents"
    return "history"


def _fixed_start(thread: Thread, start: int, lost: dict[int, int]) -> tuple[float, dict[int, int]]:
    """Return the fixed start's cost, and the sent tokens that are now explained in each call that missed some of it.

    A prompt is the start, then the history, then what is new, and the cache serves it from the front.
    """
    cost = start * sum(thread.read_rates)
    taken = {}
    for index, read in enumerate(thread.calls.cache_read):
        if read < start:
            rebuilt = lost.get(index, 0)
            unread = max(0, start - read - rebuilt)
            sent = min(unread, thread.sent(index) - rebuilt)
            cost += sent * thread.sending_rate(index) - unread * thread.read_rates[index]
            taken[index] = rebuilt + sent
    return cost, taken


def _tool_results(thread: Thread, taken: dict[int, int]) -> float:
    """Return the cost of sending each tool result for the first time. After that it is history."""
    arriving: dict[int, int] = defaultdict(int)
    for caller, size in zip(thread.callers, thread.tools.size, strict=True):
        arriving[caller + 1] += size
    arriving.pop(len(thread), None)
    inputs, writes = thread.calls.input, thread.calls.cache_write
    cost = 0.0
    for index, characters in arriving.items():
        sent = inputs[index] + writes[index]
        if sent:
            tokens = characters / CHARACTERS_PER_TOKEN
            unexplained = sent - taken.get(index, 0)
            if tokens > unexplained:  # This runs for most calls, and `min` is much slower.
                tokens = unexplained
            cost += tokens * thread.sending[index] / sent
    return cost


class Setting(NamedTuple):
    model: str
    effort: str
    fast: bool


class Peak(NamedTuple):
    agents: int
    at: float | None


class _Spell(NamedTuple):
    """A time of unbroken work."""

    start: float
    end: float
    is_subagent: bool


class Multipliers:
    """What makes all calls dearer or more frequent: the model, the effort, fast mode and agents working at once."""

    def __init__(self) -> None:
        self._costs: dict[tuple[str, str, bool], float] = defaultdict(float)
        self._spells: list[_Spell] = []

    def add(self, thread: Thread) -> None:
        calls = thread.calls
        settings = list(zip(calls.model, calls.effort, calls.fast, strict=True))
        began = thread.first
        for setting, run in groupby(settings[thread.first :]):
            ended = began + len(list(run))
            self._costs[setting] += sum(thread.costs[began:ended])
            began = ended
        if not thread.is_side:
            times = calls.at[thread.first :]
            pauses = [index for index, wait in enumerate(map(sub, times[1:], times), 1) if wait > _PAUSE]
            for began, ended in pairwise([0, *pauses, len(times)]):
                self._spells.append(_Spell(times[began], times[ended - 1], thread.is_subagent))

    def _by(self, key: Callable[[Setting], str]) -> dict[str, float]:
        costs: dict[str, float] = defaultdict(float)
        for setting, cost in self._costs.items():
            costs[key(Setting(*setting))] += cost
        return dict(sorted(costs.items(), key=lambda item: -item[1]))

    def by_model(self) -> dict[str, float]:
        return self._by(lambda setting: model_label(setting.model))

    def by_effort(self) -> dict[str, float]:
        return self._by(lambda setting: setting.effort or NO_EFFORT)

    def opus_cost(self) -> float:
        return self._by(lambda setting: family(setting.model)).get("opus", 0)

    def fast_cost(self) -> float:
        return sum(cost for setting, cost in self._costs.items() if Setting(*setting).fast)

    def peak(self, with_subagents: bool) -> Peak:
        """Return the most agents that worked at once, and when they first did."""
        edges = []
        for spell in self._spells:
            if spell.start and (with_subagents or not spell.is_subagent):
                edges += [(spell.start, False), (spell.end, True)]
        working = 0
        peak = Peak(0, None)
        for at, is_end in sorted(edges):
            working += -1 if is_end else 1
            if working > peak.agents:
                peak = Peak(working, at)
        return peak


class Findings(NamedTuple):
    covered: Coverage
    shell_calls: int
    causes: Causes
    suspects: Suspects
    caching: Caching
    subagents: Subagents
    multipliers: Multipliers
    plan: list[PlanUse]
    unused: list[UnusedInProject]
    plans: list[PlanFindings]  # of the accounts whose plans paid for these calls
    paid_by_key: set[str]  # the priced sessions that no plan paid for, which go by dollars
    unit: Unit  # of every cost here
    habits: Habits
    rotates_automatically: bool

    @property
    def whole(self) -> str:
        """Return what its shares are shares of."""
        if not self.unit.is_weight:
            return "the cost"
        return "the plan's use" if len(self.plans) == 1 and not self.paid_by_key else "the use"

    def amount(self, cost: float | None, estimated: bool = False) -> str:
        if self.unit.is_weight and cost is not None:
            return self.unit.figure(cost)
        return dollars(cost, estimated)

    def amount_of(self, spend: Spend) -> str:
        return self.amount(spend.cost_usd) if self.unit.is_weight else spend.cost_text

    @property
    def cost(self) -> float:
        return self.covered.totals.cost.total

    @property
    def unused_cost(self) -> float:
        """Return the part of the fixed start's cost that went on what was never used."""
        return min(sum(each.cost_in_period for each in self.unused), self.causes.costs["fixed_start"])

    def share(self, cost: float) -> float:
        return cost / self.cost if self.cost else 0

    def notes(self) -> list[str]:
        notes = self.covered.notes()
        if unlogged := self.subagents.unlogged:
            notes.insert(0, f"Costs leave out {unlogged:,} of the subagent launches, whose calls are in no log.")
        return notes

    @property
    def hit_rate(self) -> float | None:
        totals = self.covered.totals
        prompt_tokens = totals.tokens - totals.output
        return totals.cache_read / prompt_tokens if prompt_tokens else None


def _unit(on_plans: list[PlanFindings], paid_by_key: set[str]) -> Unit:
    """Return percents if every call has a plan with a scale, and their shortest windows are equally long."""
    if not on_plans:
        return DOLLARS
    lengths = {each.weights.scales[0].minutes if each.weights.scales else 0 for each in on_plans}
    if paid_by_key or 0 in lengths or len(lengths) > 1:
        return Unit(is_weight=True)
    return Unit(is_weight=True, scale=Scale(lengths.pop(), points=1))  # The prices already give percents.


def investigate(workspace: Workspace, scope: Scope, in_dollars: bool = False) -> Findings:
    """Gather the evidence. A plan's calls go by their weight, unless dollars are asked for."""
    with workspace.one_view():
        plans = Plans(workspace)
        covered = Coverage(workspace, scope)
        rows = [row for row, spend in covered.dearest() if spend.cost.total]
        paid_by_key = {row.id for row in rows if not plans.of(row)}
        accounts = dict.fromkeys(plans.account(row) for row in rows if row.id not in paid_by_key)
        on_plans = [found for account in accounts if (found := plans.findings(account))]
        unit = DOLLARS if in_dollars else _unit(on_plans, paid_by_key)

        def prices_of(session: SessionRow) -> Prices:
            if not unit.is_weight or plans.account(session) not in accounts:
                return workspace.prices
            return plans.prices(session, in_percent=bool(unit.scale))

        if unit.is_weight:
            covered = Coverage(workspace, scope, prices_of)
        causes = Causes(young=workspace.config.budget.model_calls or Budget().model_calls, by_weight=unit.is_weight)
        suspects = Suspects(scope.since or 0)
        caching = Caching()
        subagents = Subagents(workspace.ledger)
        multipliers = Multipliers()
        habits = Habits(workspace.config.guards.output.limit_chars)
        tool_kinds: Counter[str] = Counter()
        for session, threads in sessions_in(workspace, scope, prices_of=prices_of):
            start = fresh_start(session.start_context)
            for thread in threads:
                rebuilds = caching.add(thread, session)
                causes.add(thread, start, rebuilds)
                suspects.add(thread, session.name)
                multipliers.add(thread)
                habits.add(thread, session.id, rebuilds)
                tool_kinds.update(thread.tools.kind[thread.first_tool :])
            subagents.add(session.id, threads)
        workspace_of_start = replace(workspace, prices=prices_of(rows[0])) if rows else workspace
        return Findings(
            covered=covered,
            shell_calls=tool_kinds["shell"] + tool_kinds["check"] + tool_kinds["revert"],
            causes=causes,
            suspects=suspects,
            caching=caching,
            subagents=subagents,
            multipliers=multipliers,
            plan=plan_use(workspace, scope, plans),
            unused=unused_by_project(workspace_of_start, (row for row, _ in covered.sessions), scope),
            plans=on_plans,
            paid_by_key=paid_by_key,
            unit=unit,
            habits=habits,
            rotates_automatically=workspace.config.budget.action == "rotate",
        )
