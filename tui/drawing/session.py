"""The overview of one session."""

from typing import NamedTuple

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment

from pitboard.board.model import AgentView
from pitboard.reports.layout import Column, FittedTable
from pitboard.reports.rotation_savings import RotationSaving
from pitboard.session.detail import Detail
from pitboard.session.view import SessionView
from pitboard.support import text
from pitboard.tui.drawing.agent import control_line, engine, name, status, status_words
from pitboard.tui.drawing.calls import chart
from pitboard.tui.drawing.context import (
    context_in_brief,
    context_in_full,
    costliest_in_brief,
    costliest_in_full,
    heaviest,
)
from pitboard.tui.drawing.conversation import ROOMY, prompt_words, task_figures, task_line, task_titles
from pitboard.tui.drawing.lines import Line, clip, heading, joined, rendered, span, spread, wrap
from pitboard.usage.spend import Spend

_LISTED_REBUILDS = 8


def title(agent: AgentView, view: SessionView | None, now: float, width: int) -> list[Line]:
    mark = status(agent)
    state = status_words(agent, now) if width >= 60 else mark.word
    lines = [spread(name(agent), [span(f"{mark.symbol} {state}", mark.style)], width)]
    facts = [span("reading…", "dim")]
    if view:
        tasks, calls = sum(task.number > 0 for task in view.tasks), view.spend.model_calls
        facts = [span(view.spend.cost_text, "bold"), span(text.count(tasks, "task")), span(text.count(calls, "call"))]
        facts += [span(each, "dim") for each in (engine(agent), agent.branch, agent.short_id)]
    lines.append(joined(facts, width))
    if agent.uncounted_words:
        lines += wrap(agent.uncounted_words, width, "yellow", "! ")
    return [*lines, clip([control], width)] if (control := control_line(agent)) else lines


def first_request(agent: AgentView, view: SessionView | None, width: int) -> list[Line]:
    """Draw the first prompt for a screen whose list of tasks stands at its end, unless the title says the same."""
    first = next((task for task in view.tasks if task.prompt and not task.prompt.undone), None) if view else None
    if not view or not first or not first.prompt or first.prompt.words().startswith(agent.title.rstrip("…")):
        return []
    return [clip([span("Asked ", "bold cyan"), *prompt_words(first, view)], width)]


def in_brief(view: SessionView, width: int) -> list[Line]:
    saved = _saving(view.detail.savings[-1], width, "↻ ") if view.detail.savings else []
    return [*context_in_brief(view.context, width), *costliest_in_brief(view, width), *saved]


def _saving(saving: RotationSaving | None, width: int, prefix: str) -> list[Line]:
    if not saving:
        return []
    return wrap(saving.words, width, "yellow" if saving.net < 0 else "green", prefix)


def main_sections(view: SessionView, width: int) -> list[Line]:
    return _spaced(context_in_full(view.context, width), costliest_in_full(view, width), heaviest(view, width))


def further_sections(detail: Detail, width: int, now: float, has_keys: bool = True) -> list[Line]:
    sections = _context(detail, width), _spend(detail.spend, width), _rotations(detail, width, now, has_keys)
    return _spaced(*sections, _cache(detail, width)) + _subagents_heading(detail, width)


class SessionPage(NamedTuple):
    """The whole view once, for `pitboard show`."""

    agent: AgentView
    view: SessionView
    now: float

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        view, width = self.view, min(options.max_width, 120)
        dearest = view.costliest.spend.cost.total if view.costliest else 0
        draws = (task_line,) if width >= ROOMY else (task_line, task_figures)
        tasks = [draw(task, view, dearest, width) for task in view.tasks for draw in draws]
        top = title(self.agent, view, self.now, width), [heading("Tasks", width, task_titles(width)), *tasks]
        further = further_sections(view.detail, width, self.now, has_keys=False)[: -2 if view.detail.children else -1]
        for line in _spaced(*top) + main_sections(view, width) + further:
            yield from (*line, Segment.line())


def _spaced(*sections: list[Line]) -> list[Line]:
    return [line for section in sections if section for line in (*section, [])]


def _context(detail: Detail, width: int) -> list[Line]:
    if not detail.calls:
        return [[span("No call on the main thread yet.", "dim")]]
    misses = {rebuild.index for rebuild in detail.rebuilds} - detail.compactions
    contexts = [call.context for call in detail.calls]
    in_place = sum(leg.link.in_place for leg in detail.legs)
    noun = "compaction"
    if in_place:
        noun = "rotation" if in_place >= len(detail.compactions) else "fresh start"
    return [heading("Context by call", width), *chart(contexts, detail.compactions, misses, width, 6, noun)]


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


def _rotations(detail: Detail, width: int, now: float, has_keys: bool) -> list[Line]:
    hints = [span("o opens a handoff", "dim")] if has_keys else []
    lines = [heading("Rotations", width, hints)] if detail.legs else []
    for number, (link, calls, before, after) in enumerate(detail.legs, 1):
        what = [span(f"{number} ", "cyan"), span(f"{text.clock(link.at, now)} "), span(text.cause(link.cause), "bold")]
        lines.append(spread(what, [span(f"{text.tokens(before)} → {text.tokens(after)}", "green")], width))
        old, new = text.short_id(link.old), text.short_id(link.new)
        after_it = "in place" if link.in_place else new
        lines += wrap(f"{old}, {text.count(calls, 'call')} → {after_it}", width, "dim", "  ")
        lines += _saving(detail.savings[number - 1], width, "  ")
        if link.handoff and not has_keys:
            lines += wrap(text.one_line(link.handoff, 4096), width, "dim", "  ")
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
