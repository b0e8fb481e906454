"""A comparison, for the terminal."""

from collections.abc import Callable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.reports.compare.comparison import HARMS, Comparison, Side, cost_per_task
from pitboard.reports.layout import Cell, Column, FittedTable, change, heading, note
from pitboard.support import text
from pitboard.support.text import UNKNOWN, dollars, one_line, tokens

_NOTES = (
    "A task is one prompt and its work, subagents included, and counts where it ended. Work on tasks that were "
    "interrupted is charged to the finished ones. ▲ marks a rise beyond chance.",
    "Use is a call's weight where a plan paid for it, and otherwise its cost.",
    "The two sides did different work, so a difference is a sign, not proof of its cause.",
)


def comparison_page(found: Comparison) -> RenderableType:
    sides, verdict = found.sides, found.verdict
    names = [Column(one_line(side.name, 11), keep=1) for side in sides]
    columns = (*names, Column("change"))
    parts: list[RenderableType] = [Text.assemble((verdict.headline, "bold"), " ", verdict.detail)]
    parts += [heading(found.title), FittedTable((Column("sample"), *names), _sample_rows(sides), wrap=True)]
    parts += [Text(), FittedTable((Column("usage"), *columns), _usage_rows(sides), wrap=True)]
    parts += [Text(), FittedTable((Column("harm, per task"), *columns), _harm_rows(found), wrap=True)]
    parts.append(note("\n" + "\n".join([*_rereading(sides[1]), *_NOTES, *found.notes])))
    return Group(*parts)


def _sample_rows(sides: tuple[Side, Side]) -> list[list[str]]:
    counts = {
        "sessions": [side.sessions for side in sides],
        "tasks": [len(side.tasks) for side in sides],
        "finished tasks": [side.completed for side in sides],
        "model calls": [side.totals["calls"] for side in sides],
        "test runs": [side.totals["test_runs"] for side in sides],
        "rotations": [side.rotations.total() for side in sides],
    }
    rows = [[label, f"{first:,}", f"{second:,}"] for label, (first, second) in counts.items()]
    for cause, _ in (sides[0].rotations + sides[1].rotations).most_common():
        rows.append([f"· {text.cause(cause)}", *(f"{side.rotations[cause]:,}" for side in sides)])
    return rows


def _usage_rows(sides: tuple[Side, Side]) -> list[list[str]]:
    rows = [
        _row(sides, "calls per task", _per_task("calls"), "{:,.1f}".format),
        _row(sides, "cached input per call", lambda side: side.per("cache_read", "calls"), tokens),
        _row(sides, "cached input per task", _per_task("cache_read"), tokens),
        _row(sides, "output per task", _per_task("output"), tokens),
        _row(sides, "cost per task", cost_per_task, dollars),
    ]
    meters = list(dict.fromkeys(use.name for side in sides for use in side.plan))
    for name in meters or ["plan"]:
        rows.append(_row(sides, f"{name} per hour", _plan_rate(name), "~{:.1f}%".format))
    return rows


def _harm_rows(found: Comparison) -> list[Sequence[Cell]]:
    rows: list[Sequence[Cell]] = []
    for key, label in HARMS.items():
        row = _row(found.sides, label, _per_task(key), "{:,.2f}".format)
        if key in found.verdict.rises:
            rows.append([Text(one_line(cell), "bold yellow") for cell in (f"▲ {label}", *row[1:])])
        else:
            rows.append(row)
        if key == "rereads":
            rows.append(_row(found.sides, "· after a handoff", _per_task("handoff_rereads"), "{:,.2f}".format))
    return rows


def _row(
    sides: tuple[Side, Side], label: str, figure: Callable[[Side], float | None], write: Callable[[float], str]
) -> list[str]:
    """Return the label, each side's figure, and the change between them."""
    first, second = map(figure, sides)
    cells = [UNKNOWN if value is None else write(value) for value in (first, second)]
    if first is None or second is None:
        return [label, *cells, ""]
    return [label, *cells, change(first, second)]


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
