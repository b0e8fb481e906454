"""History as tables and charts."""

from datetime import date

from rich.console import Group, RenderableType

from pitboard.ledger.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.coverage import caveats, moment
from pitboard.reports.day_chart import DayChart
from pitboard.reports.history import TAG, UNDATED, History, history
from pitboard.reports.layout import Column, FittedTable, heading, note
from pitboard.reports.plan_page import plan_week, windows_page
from pitboard.support.text import one_line, short_id, tokens
from pitboard.usage.spend import Spend

_COLUMNS = (
    Column("calls", 5),
    Column("tools", 1),
    Column("input", 0),
    Column("output", 3),
    Column("cache read", 4),
    Column("cache write", 2),
    Column("cost", 6),
)


def _cells(spend: Spend) -> list[str]:
    amounts = map(tokens, (spend.input, spend.output, spend.cache_read, spend.cache_write))
    return [f"{spend.model_calls:,}", f"{spend.tool_calls:,}", *amounts, spend.cost_text]


def _table(found: History, chart: bool) -> FittedTable:
    rows = [
        [f"{short_id(r.key)} {r.label}" if found.by == "session" else r.label, *_cells(r.spend)] for r in found.rows
    ]
    shares = [row.spend.cost.total for row in found.rows] if chart else None
    return FittedTable(
        (Column(one_line(found.by.removeprefix(TAG), 40)), *_COLUMNS), rows, ["total", *_cells(found.totals)], shares
    )


def _notes(found: History) -> list[RenderableType]:
    where = "this machine" if found.stale_hosts is None else "each host"
    notes = [f"Costs are at API prices, from the logs on {where}.", *caveats(found.totals)]
    if found.first and found.last:
        notes.insert(0, f"Covers {moment(found.first)} to {moment(found.last)}, local time.")
    if found.unseen_tokens:
        notes.append(f"Calls are a lower bound: {tokens(found.unseen_tokens)} tokens are known only from SDK totals.")
    return [note("\n" + "\n".join(notes + found.problems()))]


def report_page(found: History, scope: Scope) -> RenderableType:
    if found.by == "window":
        windows = windows_page([row.window for row in found.rows if row.window])
        return Group(windows, *map(note, [*caveats(found.totals), *found.health.notes()]))
    if not found.rows:
        limited = scope.since or scope.until
        why = "in this period." if limited else "found. `pitboard doctor` shows where it looks."
        return Group(*map(note, [f"No model calls {why}", *found.problems()]))
    return Group(_table(found, chart=False), *_notes(found))


def charts_page(workspace: Workspace, scope: Scope) -> RenderableType:
    with workspace.one_view():
        days, models, projects = (history(workspace, by, scope) for by in ("day", "model", "project"))
        plan, branches = list(plan_week(workspace)), history(workspace, "branch", scope)
    if not days.rows:
        return Group(note("No model calls in this period."), *plan)
    parts: list[RenderableType] = []
    if costs := {date.fromisoformat(row.key): row.spend.cost.total for row in days.rows if row.key != UNDATED}:
        first, last = (date.fromtimestamp(at) for at in (scope.since or days.first or 0, workspace.clock()))
        parts += [heading("Cost by day"), DayChart(costs, min(first, *costs), max(last, *costs))]
    newest_first = days._replace(rows=days.rows[::-1])
    parts += plan
    tables = {
        "Cost by model": models,
        "Cost by project": projects,
        "Cost by branch": branches,
        "Each day": newest_first,
    }
    for title, found in tables.items():
        parts += [heading(title), _table(found, chart=True)]
    return Group(*parts, *_notes(days))
