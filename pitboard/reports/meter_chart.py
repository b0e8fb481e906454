"""A plan meter over the last week, as columns. Where nothing was reported, nothing is drawn."""

import time
from collections.abc import Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from pitboard.parsers.events import Reading
from pitboard.reports.layout import block
from pitboard.usage.plan import periods

WEEK = 7 * 86_400
_HEIGHT, _MARGIN = 4, 6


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
        for row in reversed(range(_HEIGHT)):
            line = Text.assemble(("100% ┤" if row == _HEIGHT - 1 else "     │", "dim"), no_wrap=True)
            for level in levels:
                eighths = 0 if level is None else max(1, round(level / 100 * _HEIGHT * 8))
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
