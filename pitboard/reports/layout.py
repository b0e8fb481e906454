"""Building blocks for pages that fit any width. Cells are Text, never markup, because they hold users' words."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from pitboard.support import own_command
from pitboard.support.text import one_line, plain

Cell = str | Text

# These are widths, in cells of the terminal.
_GAP = 2
_NARROWEST_FIRST_COLUMN = 12
_NARROWEST_BAR = 4
_USUAL_BAR = 10
_WIDEST_BAR = 40


class Column(NamedTuple):
    title: str
    keep: int = 0  # when space is short, the lowest goes first
    left: bool = False


def heading(title: str) -> Text:
    return Text("\n" + plain(title), "bold cyan")


def note(text: str) -> Text:
    return Text(plain(own_command.respelled(text)), "dim")


def block(eighths: int) -> str:
    """Return one cell of a column chart, filled to that many eighths."""
    return " ▁▂▃▄▅▆▇█"[max(0, min(8, eighths))]


def _bar(fraction: float, width: int) -> str:
    if fraction <= 0:
        return ""
    return "■" * max(1, round(fraction * width))


def _spare(room: int, widths: Collection[int]) -> int:
    """Return the room that is left beside columns of these widths."""
    return room - sum(widths) - _GAP * len(widths)


class FittedTable:
    """A table that drops columns, and then shortens the first, until it fits.

    `shares` adds a bar for each row where there is room. With `wrap`, the first column runs on to further lines
    instead of being cut short.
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
        self.columns = columns
        self.shares = shares
        self.has_total = total is not None
        every_row = [*rows, total] if total else rows
        self.rows = [[cell if isinstance(cell, Text) else Text(one_line(cell)) for cell in row] for row in every_row]

    def _fitted_widths(self, room: int) -> dict[int, int]:
        """Return the width of each column that is kept, by its index."""
        others = {}
        for index, column in enumerate(self.columns):
            others[index] = max([cell_len(column.title), *(row[index].cell_len for row in self.rows)])
        first = others.pop(0)
        bar_room = _USUAL_BAR if self.shares and not self.wrap else 0
        needed = min(first, max(_NARROWEST_FIRST_COLUMN, room // 3)) + bar_room
        while len(others) > 1 and _spare(room, others.values()) < needed:
            del others[min(reversed(others), key=lambda index: self.columns[index].keep)]
        spare = _spare(room, others.values())
        # The bar gives way before the first column becomes too narrow to read.
        available = max(spare - bar_room, min(spare, _NARROWEST_FIRST_COLUMN))
        return {0: max(1, min(first, available))} | others

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = self._fitted_widths(options.max_width)
        spare = _spare(options.max_width, widths.values())
        bar_width = 0
        if self.shares and spare >= _NARROWEST_BAR:
            bar_width = min(_WIDEST_BAR, spare)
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
    """Return a grid of short labels, each beside text that wraps."""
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
            if lines and cell_len(f"{lines[-1]} · {phrase}") <= options.max_width:
                lines[-1] += f" · {phrase}"
            else:
                lines.append(phrase)
        yield Text("\n".join(lines))


def change(before: float, after: float) -> str:
    """Return the relative change as text, such as −47% or +3%."""
    if not before:
        return "new" if after else "0%"
    percent = round((after / before - 1) * 100)
    return f"{percent:+,}%".replace("-", "−") if percent else "0%"
