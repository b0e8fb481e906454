"""Building blocks for pages that fit any width. Cells are Text, never markup, because they hold users' words."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from pitboard.support.text import one_line, plain

Cell = str | Text


class Column(NamedTuple):
    title: str
    keep: int = 0  # when space is short, the lowest goes first
    left: bool = False


def heading(title: str) -> Text:
    return Text("\n" + plain(title), "bold cyan")


def note(text: str) -> Text:
    return Text(plain(text), "dim")


def block(eighths: int) -> str:
    """One cell of a column chart."""
    return " ▁▂▃▄▅▆▇█"[max(0, min(8, eighths))]


def _bar(fraction: float, width: int) -> str:
    return "■" * max(fraction > 0, round(fraction * width))


class FittedTable:
    """Drops columns, then shortens the first, until it fits. `shares` adds a bar for each row where there is room.

    With `wrap`, the first column runs on to further lines instead of being cut short.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        rows: Sequence[Sequence[Cell]],
        total: Sequence[Cell] | None = None,
        shares: Sequence[float] | None = None,
        wrap: bool = False,
    ) -> None:
        self.wrap = wrap
        self.columns, self.shares, self.has_total = columns, shares, total is not None
        every_row = [*rows, total] if total else rows
        self.rows = [[cell if isinstance(cell, Text) else Text(one_line(cell)) for cell in row] for row in every_row]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = {
            index: max([cell_len(column.title), *(row[index].cell_len for row in self.rows)])
            for index, column in enumerate(self.columns)
        }
        bar_room = 10 if self.shares and not self.wrap else 0
        first = widths.pop(0)

        def spare() -> int:
            return options.max_width - sum(widths.values()) - 2 * len(widths)

        while len(widths) > 1 and spare() < min(first, max(12, options.max_width // 3)) + bar_room:
            del widths[min(reversed(widths), key=lambda index: self.columns[index].keep)]
        widths = {0: max(1, min(first, max(spare() - bar_room, min(spare(), 12))))} | widths
        bar_width = min(40, spare()) if self.shares and spare() >= 4 else 0
        table = Table(box=None, pad_edge=False, header_style="dim")
        for index, width in widths.items():
            column = self.columns[index]
            left = column.left or index == 0
            table.add_column(
                Text(column.title),
                justify="left" if left else "right",
                width=width,
                no_wrap=not (self.wrap and index == 0),
            )
        if bar_width:
            table.add_column(width=bar_width, no_wrap=True, style="cyan")
        for number, row in enumerate(self.rows):
            is_total = self.has_total and number == len(self.rows) - 1
            cells = [row[index] for index in widths]
            if self.shares and bar_width and not is_total:
                cells.append(Text(_bar(self.shares[number] / (max(self.shares) or 1), bar_width)))
            table.add_row(*cells, style="bold" if is_total else None)
        yield table


def labelled(rows: Sequence[tuple[Cell, Cell]]) -> Table:
    """Short labels, each beside text that wraps."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in row))
    return table


class Figures:
    """Short phrases in a row, which wraps between them and not inside one."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self.phrases = phrases

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines: list[str] = []
        for phrase in map(one_line, self.phrases):
            if lines and cell_len(longer := f"{lines[-1]} · {phrase}") <= options.max_width:
                lines[-1] = longer
            else:
                lines.append(phrase)
        yield Text("\n".join(lines))


def change(before: float, after: float) -> str:
    """−47%, +3%."""
    if not before:
        return "new" if after else "0%"
    percent = round((after / before - 1) * 100)
    return f"{percent:+,}%".replace("-", "−") if percent else "0%"
