"""Before a rotation: what it costs and saves, the choices, and the confirmation."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from pitboard.board import actions
from pitboard.board.model import AgentView
from pitboard.board.preview import how_it_clears, preview
from pitboard.support.errors import PitboardError
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import Line, clip, span, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.handoff import ExtractedHandoff
from pitboard.tui.widgets.footer import GridFooter
from pitboard.tui.widgets.lines_view import LinesView


class GoalBox(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.confirm", "rotate"),
        Binding("escape,tab", "screen.leave_goal", "other choices", key_display="esc"),
    ]


class RotateDialog(MonitorScreen):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,y", "confirm", "rotate", key_display="enter", tooltip="Rotate at the next safe point"),
        Binding("w", "switch_writer", "writer", tooltip="Use the agent's own handoff, or the extracted one"),
        Binding(
            "r", "switch_review", "review", tooltip="Let you read and edit the handoff before the agent is rotated"
        ),
        Binding("g", "goal", "goal", tooltip="Say what the fresh session should aim at"),
        Binding("v", "view", "view", tooltip="Read, edit, copy or save a handoff, and leave the agent be"),
        Binding("escape,n,q", "back", "cancel", key_display="esc", tooltip="Do nothing"),
    ]

    def __init__(self, agent: AgentView) -> None:
        super().__init__()
        self._agent = agent
        self._extracted = bool(agent.prefers_extracted)
        self._review = False
        self._text = LinesView(self._draw, "preview")
        self._goal = GoalBox(placeholder="Goal for the fresh session (optional)", compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        yield Vertical(self._text, self._goal, GridFooter(), id="dialog")

    def board_changed(self) -> None:
        latest = self.find(self._agent.key)
        if latest and latest.id == self._agent.id:
            self._agent = latest
        self._text.redraw()

    def _draw(self, width: int) -> list[Line]:
        agent = self._agent
        sizes, *money = preview(agent, self._extracted, self.monitor.board.now)
        title = clip([span("Rotate ", "bold cyan"), *pieces.name(agent)], width)
        lines = [title, [], *wrap(sizes, width, "bold")]
        for sentence in money:
            lines += wrap(sentence, width)
        if how := how_it_clears(agent):
            lines += [[], *wrap(how, width)]
        if agent.prefers_extracted:
            lines += wrap(f"Extracted is the default: {agent.prefers_extracted}.", width, "yellow")
        writer = "extracted, no model call" if self._extracted else "the agent itself"
        review = "yes, before the switch" if self._review else "no"
        return [*lines, [], [span("writer  ", "dim"), span(writer)], [span("review  ", "dim"), span(review)]]

    def action_confirm(self) -> None:
        workspace, latest = self.monitor.workspace, self.find(self._agent.key)
        with self.acting():
            if not latest or latest.id != self._agent.id:
                raise PitboardError("That conversation has just ended or been rotated.")
            actions.rotate(workspace.home, workspace.config, latest, self._extracted, self._goal.value, self._review)
            self.action_back()

    def action_switch_writer(self) -> None:
        self._extracted = not self._extracted
        self._text.redraw()

    def action_switch_review(self) -> None:
        self._review = not self._review
        self._text.redraw()

    def action_goal(self) -> None:
        self.set_focus(self._goal)

    def action_view(self) -> None:
        self.app.switch_screen(ExtractedHandoff(self._agent, self._goal.value))

    def action_leave_goal(self) -> None:
        self.set_focus(None)
