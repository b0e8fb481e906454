"""The overview of one session."""

from pitboard.board.detail import Detail
from pitboard.reports.layout import Column, FittedTable
from pitboard.support import text
from pitboard.tui.drawing.chart import chart
from pitboard.tui.drawing.lines import Line, heading, rendered, span, spread, wrap
from pitboard.usage.spend import Spend

_LISTED_REBUILDS = 8


def overview(detail: Detail, width: int, now: float) -> list[Line]:
    sections = (
        _context(detail, width),
        _spend(detail.spend, width),
        _rotations(detail, width, now),
        _cache(detail, width),
        _largest(detail, width),
    )
    return [line for section in sections if section for line in (*section, [])] + _subagents_heading(detail, width)


def _context(detail: Detail, width: int) -> list[Line]:
    if not detail.calls:
        return [[span("No model call yet.", "dim")]]
    misses = {rebuild.index for rebuild in detail.rebuilds} - detail.compactions
    contexts = [call.context for call in detail.calls]
    return [heading("Context by call", width), *chart(contexts, detail.compactions, misses, width, 6)]


def _spend(spend: Spend, width: int) -> list[Line]:
    if not spend.tokens:
        return []
    kinds = {"cached input": "cache_read", "cache writes": "cache_write", "output": "output", "input": "input"}
    costs = [getattr(spend.cost, field) for field in kinds.values()]
    rows = [
        [
            kind,
            text.tokens(getattr(spend, field)),
            text.dollars(cost, bool(spend.estimated_calls)) if spend.cost_usd else "",
        ]
        for (kind, field), cost in zip(kinds.items(), costs, strict=True)
    ]
    columns = Column(""), Column("tokens"), Column("cost")
    table = FittedTable(columns, rows, ["total", text.tokens(spend.tokens), spend.cost_text], costs)
    lines = [heading("Spend", width, [span("at API prices", "dim")]), *rendered(table, width)]
    if spend.unfinished_calls:
        unfinished = text.count(spend.unfinished_calls, "call")
        lines += wrap(f"Output is a lower bound: {unfinished} never got final usage.", width, "dim")
    return lines


def _rotations(detail: Detail, width: int, now: float) -> list[Line]:
    lines = [heading("Rotations", width, [span("o opens a handoff", "dim")])] if detail.legs else []
    for number, (link, calls, before, after) in enumerate(detail.legs, 1):
        what = [span(f"{number} ", "cyan"), span(f"{text.clock(link.at, now)} "), span(text.cause(link.cause), "bold")]
        lines.append(spread(what, [span(f"{text.tokens(before)} → {text.tokens(after)}", "green")], width))
        old, new = text.short_id(link.old), text.short_id(link.new)
        lines += wrap(f"{old}, {text.count(calls, 'call')} → {new}", width, "dim", "  ")
    return lines


def _cache(detail: Detail, width: int) -> list[Line]:
    if detail.hit_rate is None:
        return []
    lines = [heading("Cache", width, [span(f"{detail.hit_rate:.0%} hit rate")])]
    dearest = sorted(detail.rebuilds, key=lambda rebuild: -(rebuild.cost or 0))[:_LISTED_REBUILDS]
    rows = [
        [f"#{rebuild.index + 1} {rebuild.words}", text.tokens(rebuild.tokens), text.dollars(rebuild.cost)]
        for rebuild in sorted(dearest)
    ]
    columns = Column("rebuilt at call"), Column("tokens"), Column("extra", 1)
    lines += rendered(FittedTable(columns, rows), width) if rows else [[span("Never rebuilt.", "dim")]]
    if others := len(detail.rebuilds) - len(dearest):
        lines += wrap(f"and {others:,} cheaper, which the list of calls shows", width, "dim")
    if detail.under_minimum:
        lines += wrap(f"{text.count(detail.under_minimum, 'prompt')} too short for the model to cache.", width, "dim")
    return lines


def _subagents_heading(detail: Detail, width: int) -> list[Line]:
    total = Spend.sum(child.spend for child in detail.children)
    return [heading("Subagents", width, [span(total.cost_text)])] if detail.children else []


def _largest(detail: Detail, width: int) -> list[Line]:
    lines = [heading("Largest tool results", width, [span("tokens", "dim")])] if detail.largest else []
    for tool in detail.largest:
        size = span(f"~{text.tokens((tool.result_size or 0) / text.CHARACTERS_PER_TOKEN)}")
        lines.append(spread([span(tool.words())], [size], width))
    return lines
