"""The plan's windows as a table, and its meters as charts."""

import time
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.ledger import plan_history
from pitboard.ledger.queries import Scope
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.reports.coverage import moment
from pitboard.reports.layout import Cell, Column, FittedTable, heading, note
from pitboard.reports.meter_chart import WEEK, MeterChart
from pitboard.reports.plan_windows import NO_READINGS, UsedWindow, used_windows
from pitboard.support import text

_USERS = 3
_COLUMNS = (
    Column("window, and who used it"),
    Column("peak", 4),
    Column("calls", 1),
    Column("cost", 3),
    Column("share", 2),
)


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
    return FittedTable(_COLUMNS, rows)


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
