"""The breakdown of usage and the plan's windows, as tables and charts."""

import time
from collections.abc import Iterator, Sequence
from datetime import date
from math import ceil

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from pitboard.ledger.read import plan_history
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.breakdown import TAG, UNDATED, Breakdown, breakdown
from pitboard.reports.layout import Cell, Column, FittedTable, block, heading, note
from pitboard.reports.plan import NO_READINGS, UsedWindow, used_windows
from pitboard.reports.plans import Plans
from pitboard.reports.threads import caveats, moment
from pitboard.support import text
from pitboard.support.text import dollars, one_line, short_id, tokens
from pitboard.usage.plan import accounts_by_root, periods
from pitboard.usage.spend import Spend

WEEK = 7 * 86_400
_EIGHTHS = 8  # levels in one cell of a chart
_METER_CHART_HEIGHT = 4
_METER_CHART_MARGIN = len("100% ┤")
_DAY_CHART_HEIGHT = 7
_WIDEST_COLUMN = 6
_AGENTS_IN_WINDOW = 3
_LATEST_WINDOWS = 5
_BOUGHT = (
    "What 1% bought is the weight of the work, in dollars of fresh input. If it falls and stays there, the plan has "
    "shrunk, and `pitboard why` says so."
)
_WINDOW_COLUMNS = (
    Column("window, and who used it"),
    Column("peak", 4),
    Column("calls", 1),
    Column("cost", 3),
    Column("share", 2),
    Column("1% bought", 5),
)
_SPEND_COLUMNS = (
    Column("calls", 5),
    Column("tools", 1),
    Column("input", 0),
    Column("output", 3),
    Column("cache read", 4),
    Column("cache write", 2),
    Column("cost", 6),
)


def report_page(found: Breakdown, scope: Scope) -> RenderableType:
    """Return the page of `pitboard report`."""
    if found.by == "window":
        windows = _windows_page([row.window for row in found.rows if row.window])
        return Group(windows, *map(note, [*caveats(found.totals), *found.health.notes()]))
    if not found.rows:
        limited = scope.since or scope.until
        why = "in this period." if limited else "found. `pitboard doctor` shows where it looks."
        return Group(*map(note, [f"No model calls {why}", *found.problems()]))
    return Group(_table(found, chart=False), _notes(found))


def charts_page(workspace: Workspace, scope: Scope) -> RenderableType:
    """Return the monitor's History screen."""
    with workspace.one_view():
        days = breakdown(workspace, "day", scope)
        tables = {f"Cost by {by}": breakdown(workspace, by, scope) for by in ("model", "project", "branch")}
        plan = list(_plan_week(workspace))
    if not days.rows:
        return Group(note("No model calls in this period."), *plan)
    parts: list[RenderableType] = []
    costs = {date.fromisoformat(row.key): row.spend.cost.total for row in days.rows if row.key != UNDATED}
    if costs:
        first = date.fromtimestamp(scope.since or days.first or 0)
        today = date.fromtimestamp(workspace.clock())
        parts += [heading("Cost by day"), DayChart(costs, min(first, *costs), max(today, *costs))]
    parts += plan
    tables["Each day"] = days._replace(rows=days.rows[::-1])
    for title, found in tables.items():
        parts += [heading(title), _table(found, chart=True)]
    return Group(*parts, _notes(days))


def _table(found: Breakdown, chart: bool) -> FittedTable:
    rows = []
    for row in found.rows:
        label = f"{short_id(row.key)} {row.label}" if found.by == "session" else row.label
        rows.append([label, *_cells(row.spend)])
    columns = (Column(one_line(found.by.removeprefix(TAG), 40)), *_SPEND_COLUMNS)
    shares = [row.spend.cost.total for row in found.rows] if chart else None
    return FittedTable(columns, rows, total=["total", *_cells(found.totals)], shares=shares)


def _cells(spend: Spend) -> list[str]:
    amounts = map(tokens, (spend.input, spend.output, spend.cache_read, spend.cache_write))
    return [f"{spend.model_calls:,}", f"{spend.tool_calls:,}", *amounts, spend.cost_text]


def _notes(found: Breakdown) -> Text:
    where = "this machine" if found.stale_hosts is None else "each host"
    notes = [f"Costs are at API prices, from the logs on {where}.", *caveats(found.totals)]
    if found.first and found.last:
        notes.insert(0, f"Covers {moment(found.first)} to {moment(found.last)}, local time.")
    if found.unseen_tokens:
        notes.append(f"Calls are a lower bound: {tokens(found.unseen_tokens)} tokens are known only from SDK totals.")
    return note("\n" + "\n".join(notes + found.problems()))


def _plan_week(workspace: Workspace) -> Iterator[RenderableType]:
    """Yield a chart of each meter over the last week, and the latest windows."""
    now = workspace.clock()
    every = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), now - WEEK)
    if not every:
        yield heading("The plan, over the last week")
        yield note(NO_READINGS)
    for (account, minutes), readings in sorted(every.items()):
        yield heading(f"{account.label} {text.window(minutes)} meter, last 7 days")
        yield MeterChart(readings, now)
    plans = Plans(workspace)
    if windows := used_windows(workspace, Scope(now - WEEK), plans):
        yield heading("Its latest 5-hour windows")
        yield _windows_table(windows[::-1][:_LATEST_WINDOWS])
        yield note(_BOUGHT)
        for account in sorted({window.account for window in windows}):
            found = plans.findings(account)
            if found and found.change:
                yield Text(found.change_words, "yellow")


def _windows_page(windows: Sequence[UsedWindow]) -> RenderableType:
    if not windows:
        return note(NO_READINGS)
    basis = "A peak is the highest figure reported. Costs and shares are at API prices, from the logs on this machine."
    return Group(_windows_table(windows), note(f"\n{basis} Calls outside these windows are left out. {_BOUGHT}"))


def _windows_table(windows: Sequence[UsedWindow]) -> FittedTable:
    rows: list[list[Cell]] = []
    has_several_accounts = len({window.account for window in windows}) > 1
    for window in windows:
        title = f"{moment(window.starts_at)}–{time.strftime('%H:%M', time.localtime(window.resets_at))}"
        if has_several_accounts:
            title += f" {window.account.label}"
        if window.limit_hit:
            peak = Text(f"{text.percent(window.peak)} limit hit", "bold red")
        else:
            peak = Text(text.percent(window.peak), "bold")
        spend = window.spend
        bought = f"~{window.weight_per_percent:#.3g}" if window.weight_per_percent else text.UNKNOWN
        rows.append([Text(title, "bold"), peak, f"{spend.model_calls:,}", spend.cost_text, "", bought])
        for user in window.agents[:_AGENTS_IN_WINDOW]:
            name = Text(f"  {text.one_line(user.name, 60)}")
            share = text.percent(user.share * 100)
            rows.append([name, "", f"{user.spend.model_calls:,}", user.spend.cost_text, share, ""])
        if others := window.agents[_AGENTS_IN_WINDOW:]:
            share = text.percent(sum(user.share for user in others) * 100)
            rows.append([Text(f"  and {len(others):,} more", "dim"), "", "", "", share, ""])
        elif not window.users:
            rows.append([Text("  nothing on this machine", "dim"), "", "", "", "", ""])
    return FittedTable(_WINDOW_COLUMNS, rows)


def peaks(readings: Sequence[Reading], now: float, columns: int) -> list[float | None]:
    """Return the highest figure in force in each equal part of the week. One holds until the next, or its reset."""

    def column_of(at: float) -> int:
        return min(int((at - now + WEEK) * columns // WEEK), columns - 1)

    levels: list[float | None] = [None] * columns
    series = sorted((reading for period in periods(readings) for reading in period), key=lambda reading: reading.at)
    next_times = [*(each.at for each in series[1:]), now]
    for reading, next_at in zip(series, next_times, strict=False):
        first = max(0, column_of(reading.at))
        last = column_of(min(next_at, reading.resets_at))
        for column in range(first, last + 1):
            levels[column] = max(levels[column] or 0, reading.percent)
    return levels


def _column_height(fraction: float, rows: int) -> int:
    """Return the height in eighths of a cell. Even the smallest column shows."""
    return max(1, round(fraction * rows * _EIGHTHS))


class MeterChart:
    """One meter over the last week."""

    def __init__(self, readings: Sequence[Reading], now: float) -> None:
        self.readings = readings
        self.now = now

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = max(7, options.max_width - _METER_CHART_MARGIN)
        levels = peaks(self.readings, self.now, columns)
        for row in reversed(range(_METER_CHART_HEIGHT)):
            scale = "100% ┤" if row == _METER_CHART_HEIGHT - 1 else "     │"
            line = Text.assemble((scale, "dim"), no_wrap=True)
            for level in levels:
                if level is None:
                    line.append(" ", "cyan")
                    continue
                height = _column_height(level / 100, _METER_CHART_HEIGHT)
                line.append(block(height - row * _EIGHTHS), "red" if level >= 100 else "cyan")
            yield line
        yield from self._axis(columns)

    def _axis(self, columns: int) -> Iterator[Text]:
        """Yield the line with a tick where each day begins, and the days' names."""
        ends = (self.now - WEEK + (column + 1) * WEEK / columns for column in range(columns))
        days = [time.strftime("%a", time.localtime(end)) for end in ends]
        axis = ""
        labels = ""
        for column, day in enumerate(days):
            if column == 0 or day == days[column - 1]:
                axis += "─"
                continue
            axis += "┬"
            if len(labels) < column <= columns - len(day):
                labels = labels.ljust(column) + day
        yield Text(f"  0% └{axis}", "dim", no_wrap=True)
        yield Text(" " * _METER_CHART_MARGIN + labels, "dim", no_wrap=True)


class DayChart:
    """The cost of each day. Where there are more days than room, a column holds several."""

    def __init__(self, costs: dict[date, float], first: date, last: date) -> None:
        self.costs = costs
        self.first = first
        self.last = last

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        margin = len(dollars(sum(self.costs.values())))
        room = max(1, options.max_width - margin - 2)
        days = (self.last - self.first).days + 1
        days_each = ceil(days / room)
        sums = [0.0] * ceil(days / days_each)
        for day, cost in self.costs.items():
            sums[(day - self.first).days // days_each] += cost
        top = max(sums)
        column_width = min(_WIDEST_COLUMN, room // len(sums))
        bar_width = max(1, column_width - 1)
        heights = [_column_height(cost / top, _DAY_CHART_HEIGHT) if cost else 0 for cost in sums]
        for row in reversed(range(_DAY_CHART_HEIGHT)):
            axis = f"{dollars(top):>{margin}} ┤" if row == _DAY_CHART_HEIGHT - 1 else f"{'':{margin}} │"
            bars = (block(height - row * _EIGHTHS) * bar_width for height in heights)
            line = "".join(bar.ljust(column_width) for bar in bars)
            yield Text.assemble((axis, "dim"), (line, "cyan"), no_wrap=True)
        width = column_width * len(sums)
        yield Text(f"{'$0':>{margin}} └{'─' * width}", "dim")
        dates = str(self.first)
        if days > 1:
            dates += f"  {self.last}".rjust(width - len(dates))
        yield Text(" " * (margin + 2) + dates, "dim")
        if days_each > 1:
            yield Text(f"{'':{margin}}  A column is {days_each} days.", "dim")
