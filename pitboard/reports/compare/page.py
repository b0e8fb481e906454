"""A comparison, for the terminal."""

from collections.abc import Callable

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.reports.compare.comparison import HARMS, Comparison, Side, cost_per_task
from pitboard.reports.layout import Cell, Column, FittedTable, change, heading, note
from pitboard.support import text
from pitboard.support.text import UNKNOWN, dollars, one_line, tokens

_NOTES = (
    "A task is one prompt and its work, subagents included, and counts where it ended. Work on tasks that were "
    "interrupted is charged to the completed ones. ▲ marks a rise beyond chance.",
    "The two sides did different work, so a difference is a sign, not proof of its cause.",
)


def comparison_page(found: Comparison) -> RenderableType:
    sides, verdict = found.sides, found.verdict

    def row(
        label: str, figure: Callable[[Side], float | None], form: Callable[[float], str], rose: bool = False
    ) -> list[Cell]:
        first, second = map(figure, sides)
        cells = [label, *(UNKNOWN if value is None else form(value) for value in (first, second))]
        cells.append("" if first is None or second is None else change(first, second))
        return [Text(one_line(cell), "bold yellow") for cell in (f"▲ {label}", *cells[1:])] if rose else [*cells]

    def counts(label: str, figure: Callable[[Side], int]) -> list[Cell]:
        return [label, *(f"{figure(side):,}" for side in sides)]

    def total(key: str) -> Callable[[Side], int]:
        return lambda side: side.totals[key]

    def table(title: str, rows: list[list[Cell]]) -> list[RenderableType]:
        names = [Column(one_line(side.name, 11), keep=1) for side in sides]
        return [Text(), FittedTable((Column(title), *names, Column("change"))[: len(rows[0])], rows, wrap=True)]

    samples = [
        counts("sessions", lambda side: side.sessions),
        counts("tasks", lambda side: len(side.tasks)),
        counts("completed tasks", lambda side: side.completed),
        counts("model calls", total("calls")),
        counts("test runs", total("test_runs")),
        counts("rotations", lambda side: side.rotations.total()),
    ]
    for cause, _ in (sides[0].rotations + sides[1].rotations).most_common():
        samples.append([f"· {text.cause(cause)}", *(f"{side.rotations[cause]:,}" for side in sides)])
    usage = [
        row("calls per task", _per_task("calls"), "{:,.1f}".format),
        row("cached input per call", lambda side: side.per("cache_read", "calls"), tokens),
        row("cached input per task", _per_task("cache_read"), tokens),
        row("output per task", _per_task("output"), tokens),
        row("cost per task", cost_per_task, dollars),
    ]
    windows = dict.fromkeys(use.name for side in sides for use in side.plan) or ["plan"]
    usage += [row(f"{name} per hour", _plan_rate(name), "~{:.1f}%".format) for name in windows]
    harms = [row(label, _per_task(key), "{:,.2f}".format, key in verdict.rises) for key, label in HARMS.items()]
    harms.insert(1, row("· after a handoff", _per_task("handoff_rereads"), "{:,.2f}".format))
    return Group(
        Text.assemble((verdict.headline, "bold"), " ", verdict.detail),
        heading(found.title),
        *table("sample", samples)[1:],
        *table("usage", usage),
        *table("harm, per task", harms),
        note("\n" + "\n".join([*_rereading(sides[1]), *_NOTES, *found.notes])),
    )


def _per_task(key: str) -> Callable[[Side], float | None]:
    return lambda side: side.per_task(key)


def _plan_rate(name: str) -> Callable[[Side], float | None]:
    return lambda side: next((use.per_hour for use in side.plan if use.name == name), None)


def _rereading(side: Side) -> list[str]:
    if not side.rotations:
        return []
    each = tokens(side.totals["handoff_reread_tokens"] / side.rotations.total())
    return [
        f"A handoff was followed by ~{each} tokens of re-reading on average; replay assumes rotation.reread_tokens."
    ]
