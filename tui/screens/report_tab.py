"""One tab of the reports screen: a command's own page, worked out off the main thread."""

from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.support.periods import parse_moment
from pitboard.support.text import plain
from pitboard.tui.drawing.lines import Line, rendered
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.lines_view import LinesView

_LONGEST_LINE = 120


class ReportTab(LinesView):
    TITLE: ClassVar[str]
    PERIODS: ClassVar[tuple[str, ...]] = ()
    FIRST_PERIOD: ClassVar[int] = 0
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(self._draw_result, focusable=True)
        self.period = self.PERIODS[self.FIRST_PERIOD] if self.PERIODS else ""
        self.result: RenderableType = ""
        self.is_stale = True

    @property
    def host(self) -> MonitorScreen:
        assert isinstance(self.screen, MonitorScreen)
        return self.screen

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        """Work out the page. This runs in a thread."""
        raise NotImplementedError

    def scope(self, now: float) -> Scope:
        if not self.period:
            return Scope()
        return Scope(parse_moment(self.period, now) or None)

    def next_period(self) -> None:
        self.period = self.PERIODS[(self.PERIODS.index(self.period) + 1) % len(self.PERIODS)]
        self.reload()

    def reload(self) -> None:
        scope = self.scope(self.host.monitor.workspace.clock())
        self.is_stale = False
        self._take(Text("Working it out…", "dim"))
        self.host.load(
            lambda workspace: self.build(workspace, scope),
            self._take,
            lambda error: self._take(Text(plain(str(error)), "red")),
            group=self.TITLE,
        )

    def _take(self, result: RenderableType) -> None:
        self.result = result
        self.redraw()
        self.refresh_bindings()

    def _draw_result(self, width: int) -> list[Line]:
        return rendered(self.result, min(width, _LONGEST_LINE))
