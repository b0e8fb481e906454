"""Why, History and Audit: the commands' own pages, worked out off the main thread."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from pitboard.board.model import AgentView
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.support.periods import parse_moment
from pitboard.support.text import plain
from pitboard.tui.drawing.lines import Line, joined, rendered, span
from pitboard.tui.screens.page import BACK, Page

Build = Callable[[Workspace, Scope], RenderableType]
_LONGEST_LINE = 120


class ReportScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "next_period", "period", tooltip="Look at another stretch of time"),
        Binding("r", "reload", "refresh", tooltip="Work it out again"),
        BACK,
    ]

    def __init__(self, heading: str, build: Build, periods: tuple[str, ...] = (), first: int = 0) -> None:
        super().__init__()
        self._heading, self._build, self._periods, self._period = heading, build, periods, first
        self.result: RenderableType = ""

    def on_mount(self) -> None:
        self.action_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._periods) or action != "next_period"

    def draw_top(self, width: int) -> list[Line]:
        choices = [
            span(f"[{period}]", "bold cyan") if n == self._period else span(period, "dim")
            for n, period in enumerate(self._periods)
        ]
        return [joined([span(self._heading, "bold"), *choices], width, " " if width < 60 else "  ")]

    def draw_page(self, width: int) -> list[Line]:
        return rendered(self.result, min(width, _LONGEST_LINE))

    def action_next_period(self) -> None:
        self._period = (self._period + 1) % len(self._periods)
        self.action_reload()

    def action_reload(self) -> None:
        now = self.monitor.workspace.clock()
        scope = Scope(parse_moment(self._periods[self._period], now) or None) if self._periods else Scope()
        self._show(Text("Working it out…", "dim"))
        self.load(
            lambda workspace: self._build(workspace, scope),
            self._show,
            lambda error: self._show(Text(plain(str(error)), "red")),
        )

    def _show(self, result: RenderableType) -> None:
        self.result = result
        self.redraw()


def why_screen() -> ReportScreen:
    from pitboard.reports.why.page import why_page

    return ReportScreen("Why", why_page, ("5h", "8h", "24h", "7d", "30d", "all"), first=1)


def history_screen() -> ReportScreen:
    from pitboard.reports.breakdown_page import charts_page

    return ReportScreen("History", charts_page, ("7d", "30d", "90d", "all"), first=1)


def audit_screen(agent: AgentView | None) -> ReportScreen:
    from pitboard.audit.page import audit_page

    folder = Path(agent.cwd) if agent and agent.cwd else Path.cwd()
    if (agent and agent.host) or not folder.is_dir():
        return ReportScreen(
            "Audit", lambda *_: Text(plain(f"This session's folder, {folder}, is not on this machine."))
        )
    return ReportScreen("Audit", lambda workspace, _: audit_page(workspace, folder))
