"""Shows lines that were drawn elsewhere, and repaints only those that changed."""

from collections.abc import Callable
from typing import Protocol

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from pitboard.tui.drawing.lines import Line

_SELECTED = Style(reverse=True)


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
        self._painted: dict[int, Line] = {}  # by row of the screen
        self._strips: dict[int, tuple[object, Strip]] = {}  # likewise, each with what it was made from

    def on_resize(self, event: events.Resize) -> None:
        if self.scrollable_content_region.width != self._drawn_width:
            self.redraw()

    def redraw(self) -> None:
        self._drawn_width = self.scrollable_content_region.width
        if self._draw and self._drawn_width > 0:
            self.show(self._draw(self._drawn_width))

    def show(self, lines: Lines) -> None:
        before, self.lines = self.lines, lines
        if len(lines) != len(before):
            self.virtual_size = Size(0, len(lines))
            self.refresh()
            return
        top = self.scroll_offset.y
        for y in range(top, min(len(lines), top + self.size.height)):
            if lines[y] != self._painted.get(y - top):
                self.refresh_line(y)

    def render_line(self, y: int) -> Strip:
        row, y = y, y + self.scroll_offset.y
        self._painted[row] = self.lines[y] if y < len(self.lines) else []
        selected = self.text_selection.get_span(y) if self.text_selection else None
        basis = self._painted[row], y, selected, self.size.width, self.rich_style
        if row not in self._strips or self._strips[row][0] != basis:
            self._strips[row] = basis, self._strip(Strip(self._painted[row]), y, selected)
        return self._strips[row][1]

    def _strip(self, line: Strip, y: int, selected: tuple[int, int] | None) -> Strip:
        if selected:
            start, end = (cell_len(line.text[:index]) if index >= 0 else line.cell_length for index in selected)
            inside = Strip(Segment.apply_style(line.crop(start, end), post_style=_SELECTED))
            line = Strip.join([line.crop(0, start), inside, line.crop(end)])
        line = line.adjust_cell_length(self.size.width).apply_style(self.rich_style)
        return line.apply_offsets(0, y) if self.screen.allow_select else line

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        rows = []
        for y in range(len(self.lines)):
            if selected := selection.get_span(y):  # only these are drawn: a list may be long
                start, end = selected
                rows.append("".join(part.text for part in self.lines[y])[start : end if end >= 0 else None].rstrip())
        return "\n".join(rows), "\n"
