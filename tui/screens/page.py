"""A screen that is a title, a scrolling text and its keys."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from pitboard.tui.drawing.lines import Line
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import LinesView

BACK = Binding("escape,q", "back", "back", key_display="esc", tooltip="Back; so does q")


class Page(MonitorScreen):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll(1)", show=False),
        Binding("k", "scroll(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.top = LinesView(self.draw_top, "top")

    def compose(self) -> ComposeResult:
        self.page = self.make_page()
        yield from (self.top, self.page, FittedFooter())

    def make_page(self) -> Widget:
        """Build what scrolls. Unless a screen has widgets of its own for it, that is the lines of `draw_page`."""
        return LinesView(self.draw_page, "page", focusable=True)

    def draw_top(self, width: int) -> list[Line]:
        raise NotImplementedError

    def draw_page(self, width: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        self.top.redraw()
        if isinstance(self.page, LinesView):
            self.page.redraw()
        self.refresh_bindings()

    def action_scroll(self, lines: int) -> None:
        self.page.scroll_relative(y=lines, animate=False)
