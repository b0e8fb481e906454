"""What fills a session's context. Each call's measured growth is shared among what arrived just before it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from heapq import nlargest
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from pitboard.conversation.outline import HANDOFF, Entry
from pitboard.ledger.read.activity import PromptMark
from pitboard.parsers.events import Call
from pitboard.parsers.steps import StepKind
from pitboard.session.detail import Detail
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.prices import Prices

_HEAVIEST = 10
_WRAPPING = 60  # tokens that a message or a tool's result may take beyond its text
# Text takes from half its estimate up to these multiples of it. Growth beyond that is something the log does not show.
_LOOSEST, _DENSEST, _DENSEST_BEYOND_ASCII = 0.5, 1.5, 3


class ContextKind(StrEnum):
    """The values are in the JSON."""

    FIXED_START = "fixed_start"
    HANDOFF = "handoff"
    SUMMARY = "summary"
    PROMPTS = "prompts"
    REPLIES = "replies"
    THINKING = "thinking"
    TOOL_CALLS = "tool_calls"
    TOOL_RESULTS = "tool_results"
    INJECTED = "injected"
    OTHER = "other"

    @property
    def words(self) -> str:
        return {"injected": "hooks and skills"}.get(self, self.replace("_", " "))


_OF_STEP = {
    StepKind.PROMPT: ContextKind.PROMPTS,
    StepKind.MID_TURN_PROMPT: ContextKind.PROMPTS,
    StepKind.USER_COMMAND: ContextKind.PROMPTS,
    StepKind.REPLY: ContextKind.REPLIES,
    StepKind.THINKING: ContextKind.THINKING,
    StepKind.TOOL_CALL: ContextKind.TOOL_CALLS,
    StepKind.TOOL_RESULT: ContextKind.TOOL_RESULTS,
    StepKind.NOTIFICATION: ContextKind.TOOL_RESULTS,
    StepKind.SUMMARY: ContextKind.SUMMARY,
}
_OUTPUT = (ContextKind.REPLIES, ContextKind.THINKING, ContextKind.TOOL_CALLS)


class ContextPart(NamedTuple):
    kind: ContextKind
    name: str  # a tool, or a part of the fixed start
    tokens: int


@dataclass(slots=True)
class Item:
    kind: ContextKind
    name: str
    tokens: float
    entry: Entry | None = None  # for a tool's result, its call
    target: str = ""  # what the ledger knows of that call
    arrival: int = 0  # the first call that was sent it
    cost: float | None = None  # of sending it since


class ContextParts(NamedTuple):
    size: int  # as the last call measured it
    parts: list[ContextPart]  # estimates, which add up to the size
    heaviest: list[Item]
    tokens_of: dict[Entry, float]  # a tool call with its result

    def by_kind(self) -> list[tuple[ContextKind, int]]:
        """Return the tokens of each kind, the largest first."""
        totals = Counter[ContextKind]()
        for part in self.parts:
            totals[part.kind] += part.tokens
        return totals.most_common()


def context_parts(
    detail: Detail, entries: Sequence[Entry], marks: Sequence[PromptMark], prices: Prices, fixed: Mapping[str, int]
) -> ContextParts | None:
    """Work out what the context holds.

    `marks` stand in for the entries of a log that has gone. `fixed` is the provider's own split of its start.
    """
    calls = _bearing_on_context(detail.calls)
    if not calls or calls[-1].epoch < detail.epoch:
        return None  # a compaction has replaced the last context that was measured
    first = next((n for n in reversed(range(1, len(calls))) if calls[n].epoch != calls[n - 1].epoch), 0)
    arrivals = _arrivals(detail, calls, first, entries, marks)
    items = _start(calls, first, arrivals, sum(fixed.values()))
    dropped = 0.0
    for n in range(first + 1, len(calls)):
        grown, lost = _share_growth(calls[n - 1], calls[n].context - calls[n - 1].context, arrivals[n], n)
        items += grown
        dropped += lost
    _drop(items, dropped)
    heaviest = nlargest(_HEAVIEST, (i for i in items if i.kind is not ContextKind.OTHER), key=lambda item: item.tokens)
    rebuilt = {detail.calls[rebuild.index].id for rebuild in detail.rebuilds}
    _price(heaviest, calls, first, rebuilt, prices)
    tokens_of: dict[Entry, float] = {}
    for item in items:
        if item.entry:
            tokens_of[item.entry] = tokens_of.get(item.entry, 0) + item.tokens
    size = calls[-1].context
    return ContextParts(size, _parts(items, size, fixed), [item for item in heaviest if item.tokens >= 1], tokens_of)


def _bearing_on_context(calls: Sequence[Call]) -> list[Call]:
    """Return the measured calls that matter: the very first, the last before a compaction, and all since."""
    latest: list[Call] = []
    for call in reversed(calls):
        if call.context:
            latest.append(call)
            if call.epoch != latest[0].epoch:
                break
    first = next((call for call in calls if call.context), None)
    if first and first is not latest[-1]:
        latest.append(first)
    return latest[::-1]


def _estimate(characters: int) -> float:
    return characters / CHARACTERS_PER_TOKEN


def _arrivals(
    detail: Detail, calls: list[Call], first: int, entries: Sequence[Entry], marks: Sequence[PromptMark]
) -> dict[int, list[Item]]:
    """Group the conversation's items by the call that was first sent them, each with an estimate from its length."""
    arrivals: dict[int, list[Item]] = defaultdict(list)
    times = [call.at for call in calls]
    # Of the time before the last compaction only the very start matters, which shows the size of the fixed start.
    since = max(0, first - 1)
    opening, replaced = (bisect_right(entries, at, key=attrgetter("at")) for at in (times[0], times[since]))
    entries = [*entries[:opening], *entries[replaced:]]
    made_by = {tool.id: n for n in (0, *range(since, len(calls))) for tool in detail.tools.get(calls[n].id, ())}
    tool_calls, following = {}, None  # the call that the next entries came from, going backward
    for entry in reversed(entries):
        kind = _OF_STEP.get(entry.kind, ContextKind.INJECTED)
        after = bisect_left(times, entry.at)
        if entry.kind is StepKind.TOOL_CALL and entry.id in made_by:
            tool_calls[entry.id], following = entry, made_by[entry.id]
        elif kind not in _OUTPUT:
            following = None
        if kind in _OUTPUT:
            near = (n for n in (after - 1, after) if 0 <= n < len(times))
            own = min(near, key=lambda n: abs(times[n] - entry.at)) if following is None else following
            after = 0 if entry.at < times[0] - 600 else own + 1  # history that another session paid for
        kind = ContextKind.HANDOFF if kind is ContextKind.SUMMARY and entry.name == HANDOFF else kind
        name = entry.name if kind in (ContextKind.TOOL_CALLS, ContextKind.INJECTED) else ""
        name = "notifications" if entry.kind is StepKind.NOTIFICATION else name
        arrivals[after].append(Item(kind, name, _estimate(entry.size), entry))
        if entry.result and entry.id not in made_by:
            arrivals[after].append(Item(ContextKind.TOOL_RESULTS, entry.name, _estimate(entry.result.size), entry))
    for mark in marks:
        arrivals[bisect_left(times, mark.at)].append(Item(ContextKind.PROMPTS, "", _estimate(mark.size)))
    for n in range(first, len(calls)):
        for tool in detail.tools.get(calls[n].id, ()):
            call = tool_calls.get(tool.id)
            size = tool.result_size or (call.result.size if call and call.result else 0)
            arrivals[n + 1].append(Item(ContextKind.TOOL_RESULTS, tool.name, _estimate(size), call, tool.target))
    return arrivals


def _since_summary(items: list[Item]) -> list[Item]:
    """Return the items that no compaction has replaced. They are given and returned with the latest first."""
    last = next((n for n, item in enumerate(items) if item.kind in (ContextKind.SUMMARY, ContextKind.HANDOFF)), None)
    if last is None:
        return items
    return [item for n, item in enumerate(items) if n <= last or item.kind is ContextKind.INJECTED]


def _start(calls: list[Call], first: int, arrivals: dict[int, list[Item]], reported: int) -> list[Item]:
    """Return the items of the context's first call.

    The fixed start is what the session's first call was sent beyond the conversation.
    """

    def conversation(n: int) -> list[Item]:
        # What a provider injects before the first call, such as AGENTS.md, belongs to its start.
        arrived = _since_summary(arrivals[n])
        kept = [item for item in arrived if item.kind is not ContextKind.INJECTED or item.name.startswith("skill")]
        return [item for item in kept if not n or item.kind not in _OUTPUT]

    def beyond(n: int) -> float:
        return max(calls[n].context - _total(conversation(n)), min(calls[n].context, calls[0].context) / 10)

    size, items = calls[first].context, conversation(first)
    fixed = (
        min(reported, max(size - _total(items) * _LOOSEST, size / 10)) if reported else min(beyond(0), beyond(first))
    )
    items = _fill(items, size - fixed)
    items.insert(0, Item(ContextKind.FIXED_START, "", fixed))
    for item in items:
        item.arrival = first
    return items


def _total(items: Iterable[Item]) -> float:
    return sum(item.tokens for item in items)


def _scale(items: list[Item], tokens: float) -> None:
    factor = tokens / total if (total := _total(items)) else 0
    for item in items:
        item.tokens *= factor


def _most(item: Item) -> float:
    entry = item.entry.result if item.entry and item.entry.result else item.entry
    return item.tokens * (_DENSEST if not entry or entry.opening.isascii() else _DENSEST_BEYOND_ASCII) + _WRAPPING


def _fill(items: list[Item], tokens: float) -> list[Item]:
    """Scale these items to this many tokens together, and add an item for what they cannot account for."""
    _scale(items, min(tokens, sum(map(_most, items))))
    rest = tokens - _total(items)
    return [*items, Item(ContextKind.OTHER, "", rest)] if rest > 0.5 else items


def _share_growth(before: Call, growth: int, arrived: list[Item], arrival: int) -> tuple[list[Item], float]:
    """Share a call's growth among its items. Return them, and how much older text must have gone to make room."""
    written = [item for item in arrived if item.kind in _OUTPUT]
    sent = [item for item in arrived if item.kind not in _OUTPUT]
    output = before.output if before.stop else max(before.output, _total(written))
    if thinking := next((item for item in written if item.kind is ContextKind.THINKING), None):
        thinking.tokens += max(0, output - _total(written))  # a log holds a summary of it at most
    if not _total(written):
        written = [Item(ContextKind.REPLIES, "", 1)]
    _scale(written, output)
    # Thinking leaves the context when a turn ends, and a rewind or a tool's own clearing takes more.
    least = _total(sent) * _LOOSEST
    items = written + _fill(sent, max(growth - output, least))
    for item in items:
        item.arrival = arrival
    return items, max(0, output + least - growth)


def _drop(items: list[Item], tokens: float) -> None:
    """Take tokens off the items that have left the context.

    The log does not say which, so it goes by likelihood, the oldest first.
    """
    undone = [item for item in items if item.entry and item.entry.undone]
    likely = (item for kind in (ContextKind.THINKING, ContextKind.OTHER) for item in items if item.kind is kind)
    for item in (*undone, *likely):
        taken = min(item.tokens, tokens)
        item.tokens, tokens = item.tokens - taken, tokens - taken
    if tokens > 0:
        _scale(items[1:], max(0, _total(items[1:]) - tokens))


def _parts(items: list[Item], size: int, fixed: Mapping[str, int]) -> list[ContextPart]:
    totals: dict[tuple[ContextKind, str], float] = defaultdict(float)
    for item in items[1:]:
        totals[item.kind, item.name if item.kind is ContextKind.TOOL_RESULTS else ""] += item.tokens
    for name, tokens in (fixed or {"": 1}).items():
        totals[ContextKind.FIXED_START, name] = items[0].tokens * tokens / (sum(fixed.values()) or 1)
    ranked = sorted(totals, key=lambda key: -totals[key])
    factor = size / (sum(totals.values()) or 1)
    ends = [round(end * factor) for end in accumulate(totals[key] for key in ranked)]  # so that the sum is exact
    parts = (ContextPart(*key, end - start) for key, start, end in zip(ranked, [0, *ends], ends, strict=False))
    return [part for part in parts if part.tokens]


def _price(items: list[Item], calls: list[Call], first: int, rebuilt: set[str], prices: Prices) -> None:
    """Set each item's cost.

    An item is new to one call and read from the cache by each later one, unless that rebuilt the cache.
    """
    fresh, cached = {}, {}
    for n in range(first, len(calls)):
        call = calls[n]
        if not (rates := prices.rates_of(call)).is_known:
            return
        cost, new = rates.cost(call), call.input + call.cache_write
        fresh[n] = (cost.input + cost.cache_write) / new if new else 0
        cached[n] = cost.cache_read / call.cache_read if call.cache_read else 0
    for item in items:
        item.cost = 0
        for n in range(item.arrival, len(calls)):
            # The fixed start comes first, so it stays in the cache whatever happens after it.
            is_new = item.kind is not ContextKind.FIXED_START and (n == item.arrival or calls[n].id in rebuilt)
            read = 0 if is_new else min(item.tokens, calls[n].cache_read)
            item.cost += read * cached[n] + (item.tokens - read) * fresh[n]
