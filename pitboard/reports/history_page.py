"""History as tables and charts."""

import time
from collections.abc import Iterator, Sequence
from datetime import date

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import plan_history
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.history import TAG, UNDATED, History, history
from pitboard.reports.layout import Cell, Column, FittedTable, block, heading, note
from pitboard.reports.plan import NO_READINGS, UsedWindow, used_windows
from pitboard.reports.threads import caveats, moment
from pitboard.support import text
from pitboard.support.text import dollars, one_line, short_id, tokens
from pitboard.usage.plan import periods
from pitboard.usage.spend import Spend

WEEK = 7 * 86_400
_METER_CHART_HEIGHT, _MARGIN = 4, 6
_USERS = 3
_WINDOW_COLUMNS = (
    Column("window, and who used it"),
    Column("peak", 4),
    Column("calls", 1),
    Column("cost", 3),
    Column("share", 2),
)
_DAY_CHART_HEIGHT = 7
_WIDEST_COLUMN = 6
_COLUMNS = (
    Column("calls", 5),
    Column("tools", 1),
    Column("input", 0),
    Column("output", 3),
    Column("cache read", 4),
    Column("cache write", 2),
    Column("cost", 6),
)


def peaks(readings: Sequence[Reading], now: float, columns: int) -> list[float | None]:
    """The highest figure in force in each equal part of the week. One holds until the next, or until its reset."""
    levels: list[float | None] = [None] * columns
    series = sorted((reading for period in periods(readings) for reading in period), key=lambda reading: reading.at)
    for reading, following in zip(series, [*(each.at for each in series[1:]), now], strict=False):
        first, last = ((at - now + WEEK) * columns // WEEK for at in (reading.at, min(following, reading.resets_at)))
        for column in range(max(0, min(int(first), columns - 1)), min(int(last), columns - 1) + 1):
            levels[column] = max(levels[column] or 0, reading.percent)
    return levels


class MeterChart:
    def __init__(self, readings: Sequence[Reading], now: float) -> None:
        self.readings, self.now = readings, now

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = max(7, options.max_width - _MARGIN)
        levels = peaks(self.readings, self.now, columns)
        for row in reversed(range(_METER_CHART_HEIGHT)):
            line = Text.assemble(("100% ┤" if row == _METER_CHART_HEIGHT - 1 else "     │", "dim"), no_wrap=True)
            for level in levels:
                eighths = 0 if level is None else max(1, round(level / 100 * _METER_CHART_HEIGHT * 8))
                line.append(block(eighths - row * 8), "red" if (level or 0) >= 100 else "cyan")
            yield line
        days = [time.strftime("%a", time.localtime(self.now - WEEK + (n + 1) * WEEK / columns)) for n in range(columns)]
        axis, labels = "", ""
        for column, day in enumerate(days):
            is_new = column > 0 and day != days[column - 1]
            axis += "┬" if is_new else "─"
            if is_new and len(labels) < column <= columns - len(day):
                labels = labels.ljust(column) + day
        yield Text(f"  0% └{axis}", "dim", no_wrap=True)
        yield Text(" " * _MARGIN + labels, "dim", no_wrap=True)


def windows_table(windows: Sequence[UsedWindow]) -> FittedTable:
    rows: list[list[Cell]] = []
    several = len({window.account for window in windows}) > 1
    for window in windows:
        when = f"{moment(window.starts_at)}–{time.strftime('%H:%M', time.localtime(window.resets_at))}"
        peak = Text(
            text.percent(window.peak) + " limit hit" * window.limit_hit, "bold red" if window.limit_hit else "bold"
        )
        title, spend = Text(when + f" {window.account.label}" * several, "bold"), window.spend
        rows.append([title, peak, f"{spend.model_calls:,}", spend.cost_text, ""])
        for user in window.agents[:_USERS]:
            name = Text(f"  {text.one_line(user.name, 60)}")
            rows.append([name, "", f"{user.spend.model_calls:,}", user.spend.cost_text, text.percent(user.share * 100)])
        if others := window.agents[_USERS:]:
            share = text.percent(sum(user.share for user in others) * 100)
            rows.append([Text(f"  and {len(others):,} more", "dim"), "", "", "", share])
        elif not window.users:
            rows.append([Text("  nothing on this machine", "dim"), "", "", "", ""])
    return FittedTable(_WINDOW_COLUMNS, rows)


def windows_page(windows: Sequence[UsedWindow]) -> RenderableType:
    if not windows:
        return note(NO_READINGS)
    basis = "A peak is the highest figure reported. Costs and shares are at API prices, from the logs on this machine."
    return Group(windows_table(windows), note(f"\n{basis} Calls outside these windows are left out."))


def plan_week(workspace: Workspace) -> Iterator[RenderableType]:
    now = workspace.clock()
    every = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), now - WEEK)
    if not every:
        yield heading("The plan, over the last week")
        yield note(NO_READINGS)
    for (account, minutes), readings in sorted(every.items()):
        yield heading(f"{account.label} {text.window(minutes)} meter, last 7 days")
        yield MeterChart(readings, now)
    if windows := used_windows(workspace, Scope(now - WEEK)):
        yield heading("Its latest 5-hour windows")
        yield windows_table(windows[:-6:-1])


class DayChart:
    def __init__(self, costs: dict[date, float], first: date, last: date) -> None:
        self.costs, self.first, self.last = costs, first, last

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        margin = len(dollars(sum(self.costs.values())))
        room, days = max(1, options.max_width - margin - 2), (self.last - self.first).days + 1
        days_each = -(-days // room)
        sums = [0.0] * -(-days // days_each)
        for day, cost in self.costs.items():
            sums[(day - self.first).days // days_each] += cost
        top, step = max(sums), min(_WIDEST_COLUMN, room // len(sums))
        levels = [max(1, round(cost / top * _DAY_CHART_HEIGHT * 8)) if cost else 0 for cost in sums]
        for row in reversed(range(_DAY_CHART_HEIGHT)):
            axis = f"{dollars(top):>{margin}} ┤" if row == _DAY_CHART_HEIGHT - 1 else f"{'':{margin}} │"
            blocks = (block(level - row * 8) * max(1, step - 1) for level in levels)
            yield Text.assemble((axis, "dim"), ("".join(each.ljust(step) for each in blocks), "cyan"), no_wrap=True)
        width = step * len(sums)
        yield Text(f"{'$0':>{margin}} └{'─' * width}", "dim")
        ends = f"{self.first}{self.last!s:>{max(12, width - 10)}}" if days > 1 else str(self.first)
        yield Text(" " * (margin + 2) + ends, "dim")
        if days_each > 1:
            yield Text(f"{'':{margin}}  A column is {days_each} days.", "dim")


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
