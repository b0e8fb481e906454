"""A long list with a cursor. Only the rows on screen are drawn."""

import re
from abc import abstractmethod
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType

from pitboard.tui.drawing.lines import SELECTED, Line, fit, span
from pitboard.tui.widgets.lines_view import LinesView

_FOUND = Style(reverse=True)


class RowsView(LinesView, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("home", "move(-1000000000)", show=False),
        Binding("end", "move(1000000000)", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(self._arrange, id, focusable=True)
        self.cursor = 0
        self.highlight: re.Pattern[str] | None = None

    @abstractmethod
    def count_rows(self, width: int) -> int:
        """Return the number of rows. This is called whenever the width or the content has changed."""

    @abstractmethod
    def draw_row(self, row: int, width: int) -> Line: ...

    @abstractmethod
    def choose(self) -> None:
        """Act on the row at the cursor, which was clicked a second time."""

    def owner(self, row: int) -> int:
        """Return the row whose second line this one is, or else itself."""
        return row

    def _arrange(self, width: int) -> "_Rows":
        return _Rows(self, self.count_rows(width - 1), width)

    def move_to(self, row: int, context: int = 0) -> None:
        """Move the cursor, with up to `context` rows on screen before it."""
        self.cursor = row = self.owner(max(0, min(row, len(self.lines) - 1))) if len(self.lines) else 0
        top, height = self.scroll_offset.y, self.size.height
        last = row + (row + 1 < len(self.lines) and self.owner(row + 1) == row)
        wanted = max(0, row - context) if context else min(row, max(top, last - height + 1))
        self.scroll_to(y=wanted, animate=False, immediate=True, force=True)
        self.refresh()

    def action_move(self, rows: int) -> None:
        row = self.cursor + rows
        self.move_to(row + (rows > 0 and row < len(self.lines) and self.owner(row) != row))

    def action_page(self, direction: int) -> None:
        rows = direction * max(2, self.size.height - 1)
        self.scroll_relative(y=rows, animate=False, immediate=True)
        self.action_move(rows)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and (row := offset.y + self.scroll_offset.y) < len(self.lines):
            again = self.owner(row) == self.cursor
            self.move_to(row)
            if again:
                self.choose()


class _Rows:
    def __init__(self, view: RowsView, count: int, width: int) -> None:
        self._view, self._count, self._width = view, count, width

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Line:
        view = self._view
        line = fit(view.draw_row(row, self._width - 1), self._width - 1)
        if view.highlight:
            line = [piece for segment in line for piece in _highlighted(segment, view.highlight)]
        if view.owner(row) != view.cursor:
            return [span(" "), *line]
        return list(Segment.apply_style([span("▌", "cyan"), *line], SELECTED))


def _highlighted(segment: Segment, pattern: re.Pattern[str]) -> Line:
    pieces = re.split(f"({pattern.pattern})", segment.text, flags=pattern.flags)
    return [Segment(piece, _FOUND if n % 2 else segment.style) for n, piece in enumerate(pieces) if piece]
