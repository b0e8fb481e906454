"""One agent in detail. It follows the agent through rotations."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll

from pitboard.board.detail import Detail, DetailFollower
from pitboard.board.model import AgentView
from pitboard.tui.drawing.calls import CallLines
from pitboard.tui.drawing.lines import Line, heading, span
from pitboard.tui.drawing.pane import TALLEST, pane
from pitboard.tui.drawing.session import overview
from pitboard.tui.screens.agent_keys import CANCEL, GO_TO, HAND_OFF, AgentKeys
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import Lines, LinesView
from pitboard.tui.widgets.subagent_tree import SubagentTree


class SessionScreen(AgentKeys):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    AUTO_FOCUS = "#overview"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "switch", "calls", priority=True, tooltip="Switch between the overview and the list of calls"),
        HAND_OFF,
        CANCEL,
        Binding("o", "open_handoff", "last handoff", tooltip="Read the handoffs of earlier rotations"),
        GO_TO,
        Binding("escape,q", "back", "back", key_display="esc", tooltip="Back to the board"),
    ]

    def __init__(self, agent: AgentView) -> None:
        super().__init__()
        self._agent = agent
        self._follower = DetailFollower(agent.id)
        self._detail: Detail | None = None
        self._body: tuple[int, list[Line]] | None = None
        self._wanted: tuple[str, int] | None = None
        self._loading = False
        self._overview = LinesView(self._draw_overview)
        self._subagents = SubagentTree()
        self._left = VerticalScroll(self._overview, self._subagents, id="overview")
        self._titles = LinesView(self._draw_titles, "titles")
        self._calls = LinesView(self._draw_calls, "calls", focusable=True)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._left, Vertical(self._titles, self._calls, id="call-list"))
        yield FittedFooter()

    @property
    def agent(self) -> AgentView:
        return self._agent

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._agent.links) if action == "open_handoff" else super().check_action(action, parameters)

    def board_changed(self) -> None:
        self._agent = agent = self.find(self._agent.key) or self._agent
        self._overview.redraw()
        self.refresh_bindings()
        if (agent.id, agent.revision) != self._wanted and not self._loading:
            self._wanted, self._loading = (agent.id, agent.revision), True
            if self._follower.session != agent.id:
                self._follower = DetailFollower(agent.id)
            self.load(self._follower.refresh, self._loaded, self._failed)

    def _loaded(self, found: Detail) -> None:
        added = len(found.calls) - len(self._calls.lines)
        self._detail, self._body, self._loading = found, None, False
        self._subagents.show(found.children)
        self._titles.redraw()
        self._calls.redraw()
        if self._calls.scroll_y and added > 0:  # what is being read stays where it is
            self._calls.scroll_relative(y=added, animate=False)
        self.board_changed()

    def _failed(self, error: Exception) -> None:
        self._loading = False
        self.complain(error)

    def _draw_overview(self, width: int) -> list[Line]:
        board = self.monitor.board
        if self._detail and (not self._body or self._body[0] != width):
            self._body = width, overview(self._detail, width, board.now)
        return [*pane(self._agent, board, width, 3 * TALLEST), [], *(self._body[1] if self._body else [])]

    def _draw_calls(self, width: int) -> Lines:
        return CallLines(self._detail, self.monitor.workspace.prices, width) if self._detail else []

    def _draw_titles(self, width: int) -> list[Line]:
        if not self._detail:
            return []
        calls = CallLines(self._detail, self.monitor.workspace.prices, width)
        return [heading("Calls", width, [span(f"{len(calls):,}, latest first", "dim")]), calls.titles()]

    def action_switch(self) -> None:
        self.toggle_class("-on-calls")
        self.call_after_refresh((self._calls if self.has_class("-on-calls") else self._left).focus)

    def action_open_handoff(self) -> None:
        from pitboard.tui.screens.handoff import SavedHandoffs

        self.app.push_screen(SavedHandoffs(self._agent))
