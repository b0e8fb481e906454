"""One pass over the period's calls, which gathers all the evidence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from operator import sub
from typing import NamedTuple

from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import HANDOFF_THREAD
from pitboard.providers.registry import model_label
from pitboard.reports.plan import PlanUse, plan_use
from pitboard.reports.threads import Coverage, Thread, sessions_in
from pitboard.reports.unused import UnusedInProject, unused_by_project
from pitboard.reports.why.subagents import Subagents
from pitboard.reports.why.suspects import Suspects
from pitboard.support.config import Budget
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.cache import FEWEST_TOKENS, Rebuild, RebuildCause, rebuild_at, under_minimum
from pitboard.usage.model_names import family
from pitboard.usage.payback import LARGEST_FRESH_START, TYPICAL_START

_LARGEST_MINIMUM = 4096
LABELS = {
    "history": "history carried",
    "cache_rebuilds": "cache rebuilds",
    "output": "output",
    "subagents": "subagents",
    "tool_results": "tool results",
    "fixed_start": "fixed start",
    "side_calls": "side calls",
    "handoffs": "writing handoffs",
}
NO_EFFORT = "not logged"
_PAUSE = 300  # an agent that makes no call for longer has stopped working


class DatedRebuild(NamedTuple):
    """One rebuild."""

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
    def __init__(self) -> None:
        self.events: list[DatedRebuild] = []
        self.under_minimum = 0

    def add(self, thread: Thread, session: SessionRow) -> list[Rebuild]:
        calls, first = thread.calls, thread.first
        if 0 in calls.cache_read and 0 in calls.cache_write:
            short = [n for n in range(first, len(thread)) if calls.context[n] < _LARGEST_MINIMUM]
            self.under_minimum += under_minimum([thread.call(n) for n in short], thread.prices)
        rebuilds = [] if thread.is_side or thread.is_mixed else list(_rebuilds(thread))
        self.events += [
            DatedRebuild(calls.at[r.index], session, thread.name, r.cause, r.words, r.tokens, r.cost) for r in rebuilds
        ]
        return rebuilds

    def dearest(self) -> list[DatedRebuild]:
        return sorted(self.events, key=lambda event: (-(event.cost or 0), -event.tokens))

    def by_cause(self) -> list[CauseTotal]:
        groups = defaultdict(list)
        for event in self.events:
            groups[event.cause, event.words].append(event)
        totals = (
            CauseTotal(cause, words, len(events), sum(e.tokens for e in events), sum(e.cost or 0 for e in events))
            for (cause, words), events in groups.items()
        )
        return sorted(totals, key=lambda total: (-total.cost, -total.tokens))


def _rebuilds(thread: Thread) -> Iterator[Rebuild]:
    """Only the few calls that read much less than the last one held are looked at in full."""
    calls = thread.calls
    unread = map(sub, calls.context, calls.cache_read[1:])
    for index in [index for index, tokens in enumerate(unread, 1) if tokens >= FEWEST_TOKENS and index >= thread.first]:
        before, call = thread.call(index - 1), thread.call(index)
        if rebuild := rebuild_at(index, before, call, thread.provider, thread.long_cache(index - 1), thread.prices):
            yield rebuild


class Causes:
    def __init__(self, young: int) -> None:
        self.costs = defaultdict(float, {cause: 0.0 for cause in LABELS if cause != "handoffs"})  # few have any
        self.young = young  # calls after this many in one stretch are old
        self.old_calls = 0
        self.old_history = 0.0  # what old calls paid to re-read history
        self.longest = 0, 0  # the calls and the last context of the longest stretch
        self.starts: list[int] = []

    def add(self, thread: Thread, start: int, rebuilds: list[Rebuild]) -> None:
        """`start` is what the session's first call held: system prompt, tools and project instructions."""
        parts = {"cache_rebuilds": sum(rebuild.cost or 0.0 for rebuild in rebuilds)}
        if not thread.name:
            # A rebuild's extra cost is counted above. What remains of those tokens is the cost of reading them.
            lost = {rebuild.index: rebuild.tokens for rebuild in rebuilds}
            parts["output"] = sum(thread.answering)
            parts["fixed_start"], taken = _fixed_start(thread, start, lost)
            parts["tool_results"] = _tool_results(thread, lost | taken)
            self._add_age(thread, start)
        rest = "side_calls" if thread.is_side else "subagents" if thread.name else "history"
        rest = "handoffs" if thread.name == HANDOFF_THREAD else rest
        parts[rest] = max(0, round(sum(thread.costs) - sum(parts.values()), 12))
        for cause, cost in parts.items():
            self.costs[cause] += cost

    def _add_age(self, thread: Thread, start: int) -> None:
        self.starts.append(start)
        for stretch in thread.stretches:
            if stretch.stop > thread.first:
                self.longest = max(self.longest, (len(stretch), thread.calls.context[stretch[-1]]))
                old = slice(max(stretch.start + self.young, thread.first), stretch.stop)
                reads = zip(thread.calls.cache_read[old], thread.read_rates[old], strict=True)
                self.old_history += sum([(read - start) * rate for read, rate in reads if read > start])
                self.old_calls += len(thread.read_rates[old])


def _fixed_start(thread: Thread, start: int, lost: dict[int, int]) -> tuple[float, dict[int, int]]:
    """Its cost; and for calls that did not read all of it, how many of the tokens that they sent are now explained.

    A prompt is the start, then the history, then what is new, and the cache serves it from the front.
    """
    cost, taken = start * sum(thread.read_rates), {}
    for index, read in enumerate(thread.calls.cache_read):
        if read < start:
            rebuilt = lost.get(index, 0)
            unread = max(0, start - read - rebuilt)
            sent = min(unread, thread.sent(index) - rebuilt)
            cost += sent * thread.sending_rate(index) - unread * thread.read_rates[index]
            taken[index] = rebuilt + sent
    return cost, taken


def _tool_results(thread: Thread, taken: dict[int, int]) -> float:
    """Sending each for the first time. After that it is history."""
    arriving: dict[int, int] = defaultdict(int)
    for caller, size in zip(thread.callers, thread.tools.size, strict=True):
        arriving[caller + 1] += size
    arriving.pop(len(thread), None)
    cost, input, written, sending = 0.0, thread.calls.input, thread.calls.cache_write, thread.sending
    for index, characters in arriving.items():
        if sent := input[index] + written[index]:
            tokens, room = characters / CHARACTERS_PER_TOKEN, sent - taken.get(index, 0)
            cost += (tokens if tokens < room else room) * sending[index] / sent
    return cost


class Setting(NamedTuple):
    model: str
    effort: str
    fast: bool


class Peak(NamedTuple):
    agents: int
    at: float | None


class Multipliers:
    def __init__(self) -> None:
        self._costs: dict[tuple[str, str, bool], float] = defaultdict(float)
        self._spells: list[tuple[float, float, bool]] = []  # of unbroken work, and whether a subagent's

    def add(self, thread: Thread) -> None:
        calls = thread.calls
        settings = list(zip(calls.model, calls.effort, calls.fast, strict=True))
        done = thread.first
        for setting, run in groupby(settings[done:]):
            began, done = done, done + len(list(run))
            self._costs[setting] += sum(thread.costs[began:done])
        if not thread.is_side:
            times = calls.at[thread.first :]
            pauses = [index for index, wait in enumerate(map(sub, times[1:], times), 1) if wait > _PAUSE]
            for began, ended in pairwise([0, *pauses, len(times)]):
                self._spells.append((times[began], times[ended - 1], thread.is_subagent))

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
        spells = [
            (start, end) for start, end, is_subagent in self._spells if start and (with_subagents or not is_subagent)
        ]
        working, peak = 0, Peak(0, None)
        for at, ends in sorted(edge for start, end in spells for edge in ((start, False), (end, True))):
            working += -1 if ends else 1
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

    @property
    def cost(self) -> float:
        return self.covered.totals.cost.total

    @property
    def unused_cost(self) -> float:
        """It is part of the fixed start."""
        return min(sum(each.cost_in_period for each in self.unused), self.causes.costs["fixed_start"])

    def share(self, cost: float) -> float:
        return cost / self.cost if self.cost else 0

    def notes(self) -> list[str]:
        unlogged = self.subagents.unlogged
        missing = f"Costs leave out {unlogged:,} of the subagent launches, whose calls are in no log."
        return [missing] * bool(unlogged) + self.covered.notes()

    @property
    def hit_rate(self) -> float | None:
        totals = self.covered.totals
        return totals.cache_read / sent if (sent := totals.tokens - totals.output) else None


def investigate(workspace: Workspace, scope: Scope) -> Findings:
    with workspace.one_view():
        causes = Causes(young=workspace.config.budget.model_calls or Budget().model_calls)
        covered, suspects, caching = Coverage(workspace), Suspects(scope.since or 0), Caching()
        subagents, multipliers = Subagents(workspace.ledger), Multipliers()
        shell_calls = 0
        for session, threads in sessions_in(workspace, scope):
            covered.add(session, threads)
            start = session.start_context or TYPICAL_START
            kinds: Counter[str] = Counter()
            for thread in threads:
                rebuilds = caching.add(thread, session)
                causes.add(thread, start if start <= LARGEST_FRESH_START else TYPICAL_START, rebuilds)
                suspects.add(thread, session.name)
                multipliers.add(thread)
                kinds.update(thread.tools.kind[thread.first_tool :])
            subagents.add(session.id, threads)
            shell_calls += kinds["shell"] + kinds["check"] + kinds["revert"]
        plan = plan_use(workspace, scope)
        unused = unused_by_project(workspace, (row for row, _ in covered.sessions), scope)
    return Findings(covered, shell_calls, causes, suspects, caching, subagents, multipliers, plan, unused)
