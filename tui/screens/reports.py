"""Why, History, Replay and Audit, as the tabs of one screen."""

from pathlib import Path
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pitboard.advice.action import Action
from pitboard.advice.changes import Applying
from pitboard.advice.history import rotation_action
from pitboard.audit.page import audit_page
from pitboard.board.model import AgentView
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.breakdown_page import charts_page
from pitboard.reports.replay.outcomes import replay
from pitboard.reports.replay.page import replay_page
from pitboard.support.config import Config
from pitboard.support.text import plain
from pitboard.tui.drawing.lines import Line, clip, length, span, spread
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.page import BACK
from pitboard.tui.screens.report_tab import ReportTab
from pitboard.tui.screens.why import WhyTab, offer
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import LinesView


class HistoryTab(ReportTab):
    TITLE = "History"
    PERIODS = ("7d", "30d", "90d", "all")
    FIRST_PERIOD = 1

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        return charts_page(workspace, scope)


class _Advice(Group):
    """A page that recommends something."""

    def __init__(self, page: RenderableType, action: Action) -> None:
        super().__init__(page)
        self.action = action


class ReplayTab(ReportTab):
    TITLE = "Replay"
    PERIODS = ("7d", "30d", "90d", "all")
    FIRST_PERIOD = 1
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "apply", "apply", tooltip="Show the recommended change to config.toml, and make it on a yes")
    ]

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        found = replay(workspace, scope, [])
        page = replay_page(found, "Press a to make this change.")
        if not found.recommended:
            return page
        return _Advice(page, rotation_action(found, workspace.home.config_file, found.saves))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "apply" or isinstance(self.result, _Advice)

    def action_apply(self) -> None:
        if isinstance(self.result, _Advice):
            with self.host.acting():
                offer(self.host, Applying(self.host.monitor.workspace.home, self.result.action))


class AuditTab(ReportTab):
    """It audits the selected agent's project, or else the working folder."""

    TITLE = "Audit"

    def __init__(self, agent: AgentView | None) -> None:
        super().__init__()
        self._agent = agent

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        agent = self._agent
        folder = Path(agent.cwd) if agent and agent.cwd else Path.cwd()
        if (agent and agent.host) or not folder.is_dir():
            return Text(plain(f"This session's folder, {folder}, is not on this machine."))
        return audit_page(workspace, folder)


class ReportsScreen(MonitorScreen):
    """A tab is worked out when it is first shown, and keeps its page, period and place until a setting changes."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,right", "switch(1)", "next tab", key_display="tab", priority=True, tooltip="Next tab; so does →"),
        Binding("shift+tab,left", "switch(-1)", show=False, key_display="←", priority=True, tooltip="The tab before"),
        Binding("p", "next_period", "period", tooltip="Look at another stretch of time"),
        Binding("r", "reload", show=False, tooltip="Work it out again"),
        BACK,
    ]

    def __init__(self, title: str, agent: AgentView | None) -> None:
        super().__init__()
        self._tabs: tuple[ReportTab, ...] = (WhyTab(), HistoryTab(), ReplayTab(), AuditTab(agent))
        self.tab: ReportTab = next(tab for tab in self._tabs if title == tab.TITLE)
        self._top = LinesView(self._draw_top, "top")
        self._config: Config | None = None  # The pages were worked out under this one.

    def compose(self) -> ComposeResult:
        yield from (self._top, *self._tabs, FittedFooter())

    def on_mount(self) -> None:
        self._config = self.monitor.board.config
        self._show(self.tab)

    def board_changed(self) -> None:
        if self._config and self._config != self.monitor.board.config:
            self._config = self.monitor.board.config
            self.change_made()

    def change_made(self) -> None:
        for tab in self._tabs:
            tab.is_stale = True
        self.tab.reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_period" or bool(self.tab.PERIODS)

    def _show(self, shown: ReportTab) -> None:
        self.tab = shown
        for tab in self._tabs:
            tab.display = tab is shown
        self.set_focus(shown)
        if shown.is_stale:
            shown.reload()
        self._top.redraw()

    def _titles(self) -> Line:
        return [_choice(tab.TITLE, tab is self.tab) for tab in self._tabs]

    def _draw_top(self, width: int) -> list[Line]:
        titles = self._titles()
        periods = [_choice(period, period == self.tab.period) for period in self.tab.PERIODS]
        if length(titles) + length(periods) < width:
            return [spread(titles, periods, width)]
        return [clip(line, width) for line in (titles, periods) if line]

    def on_click(self, event: events.Click) -> None:
        offset = event.screen_offset - self._top.content_region.offset
        if offset.y:
            return
        titles = self._titles()
        for number, tab in enumerate(self._tabs):
            if offset.x < length(titles[: number + 1]):
                self._show(tab)
                return

    def action_switch(self, step: int) -> None:
        self._show(self._tabs[(self._tabs.index(self.tab) + step) % len(self._tabs)])

    def action_next_period(self) -> None:
        self.tab.next_period()
        self._top.redraw()

    def action_reload(self) -> None:
        self.tab.reload()


def _choice(words: str, is_chosen: bool) -> Segment:
    """Draw one of several choices. The brackets show the chosen one without colour."""
    if is_chosen:
        return span(f"[{words}]", "bold cyan")
    return span(f" {words} ", "dim")
