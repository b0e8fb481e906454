"""Cost by day, as columns. Days without calls keep their place, so that the time axis is true."""

from datetime import date

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from pitboard.reports.layout import block
from pitboard.support.text import dollars

_HEIGHT = 7
_WIDEST_COLUMN = 6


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
        levels = [max(1, round(cost / top * _HEIGHT * 8)) if cost else 0 for cost in sums]
        for row in reversed(range(_HEIGHT)):
            axis = f"{dollars(top):>{margin}} ┤" if row == _HEIGHT - 1 else f"{'':{margin}} │"
            blocks = (block(level - row * 8) * max(1, step - 1) for level in levels)
            yield Text.assemble((axis, "dim"), ("".join(each.ljust(step) for each in blocks), "cyan"), no_wrap=True)
        width = step * len(sums)
        yield Text(f"{'$0':>{margin}} └{'─' * width}", "dim")
        ends = f"{self.first}{self.last!s:>{max(12, width - 10)}}" if days > 1 else str(self.first)
        yield Text(" " * (margin + 2) + ends, "dim")
        if days_each > 1:
            yield Text(f"{'':{margin}}  A column is {days_each} days.", "dim")
