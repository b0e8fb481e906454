"""The preview of undoing an agent's last rotation."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from pitboard.board import undoing
from pitboard.board.model import AgentView
from pitboard.board.undoing import UndoPlan
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import Line, clip, span, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.footer import GridFooter
from pitboard.tui.widgets.lines_view import LinesView


class UndoDialog(MonitorScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "undo", "undo", tooltip="Bring back the conversation from before the last rotation"),
        Binding("escape,q", "back", "cancel", key_display="esc", tooltip="Do nothing"),
    ]

    def __init__(self, agent: AgentView, plan: UndoPlan) -> None:
        super().__init__()
        self._agent = agent
        self._plan = plan
        self._has_started = False

    def compose(self) -> ComposeResult:
        yield Vertical(LinesView(self._draw, "preview"), GridFooter(), id="dialog")

    def _draw(self, width: int) -> list[Line]:
        lines = [clip([span("Undo the rotation of ", "bold cyan"), *pieces.name(self._agent)], width), []]
        for sentence in self._plan.preview:
            lines += [*wrap(sentence, width), []]
        return lines

    def action_undo(self) -> None:
        if not self._has_started:  # A second Enter must not write a second copy.
            self._has_started = True
            self.load(lambda workspace: undoing.start(workspace, self._agent, self._plan), self._started, self._failed)

    def _started(self, to_open: tuple[str, str]) -> None:
        _, command = to_open
        self.action_back()
        if command:
            self.app.copy_to_clipboard(command)
            self.say(f"Close the agent, and run this (copied, if your terminal allows it): {command}", seconds=60)

    def _failed(self, error: Exception) -> None:
        self._has_started = False
        self.complain(error)
