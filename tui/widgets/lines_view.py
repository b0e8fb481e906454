"""Shows lines that were drawn elsewhere, and repaints only those that changed."""

from collections.abc import Callable
from typing import Protocol

from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from pitboard.tui.drawing.lines import Line


class Lines(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Line: ...


class LinesView(ScrollView, can_focus=False):
    """With `draw`, it draws itself again whenever its width changes."""

    def __init__(self, draw: Callable[[int], Lines] | None = None, id: str | None = None, focusable: bool = False):
        super().__init__(id=id)
        self.can_focus = focusable
        self.lines: Lines = []
        self._draw = draw
        self._drawn_width = 0

    def on_resize(self, event: events.Resize) -> None:
        if self.scrollable_content_region.width != self._drawn_width:
            self.redraw()

    def redraw(self) -> None:
        self._drawn_width = self.scrollable_content_region.width
        if self._draw and self._drawn_width > 0:
            self.show(self._draw(self._drawn_width))

    def show(self, lines: Lines) -> None:
        before, self.lines = self.lines, lines
        if len(lines) != len(before) or not isinstance(lines, list):
            self.virtual_size = Size(0, len(lines))
            self.refresh()
            return
        top = self.scroll_offset.y
        for y in range(top, min(len(lines), top + self.size.height)):
            if lines[y] != before[y]:
                self.refresh_line(y)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        line = Strip(self.lines[y] if y < len(self.lines) else [])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)
