"""Choosing the provider in which an agent's work goes on."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import OptionList

from pitboard.board.model import ENDED, AgentView
from pitboard.board.moving import Move, move
from pitboard.providers.registry import PROVIDERS
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import Line, clip, span, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.footer import GridFooter
from pitboard.tui.widgets.lines_view import LinesView


class _Choices(OptionList):
    # Its own key, because one that the screen took first would overtake an arrow typed just before it.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "continue there", tooltip="Save a handoff, and start that tool on it")
    ]


class MoveDialog(MonitorScreen):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "back", "cancel", key_display="esc", tooltip="Do nothing"),
    ]

    def __init__(self, agent: AgentView, providers: tuple[str, ...]) -> None:
        super().__init__()
        self._agent, self._providers = agent, providers
        self._choices = _Choices(*(PROVIDERS[name].label for name in providers), compact=True)
        self._is_moving = False

    def compose(self) -> ComposeResult:
        yield Vertical(LinesView(self._draw, "preview"), self._choices, GridFooter(), id="dialog")

    def _draw(self, width: int) -> list[Line]:
        words = "Another tool starts on a handoff from the log, which takes no model call."
        if self._agent.state is not ENDED:
            words += " This session is left as it is: close it, so that the two do not work on the same files."
        title = clip([span("Continue ", "bold cyan"), *pieces.name(self._agent)], width)
        return [title, [], *wrap(words, width), []]

    def on_option_list_option_selected(self, chosen: OptionList.OptionSelected) -> None:
        if not self._is_moving:  # a second Enter must not start a second agent
            self._is_moving, provider = True, self._providers[chosen.option_index]
            self.load(lambda workspace: move(workspace, self._agent, provider), self._moved, self._failed)

    def _moved(self, done: Move) -> None:
        self.action_back()
        if done.has_started:
            self.say("Started in a new tmux window.")
        else:
            self.app.copy_to_clipboard(done.command)
            self.say(f"Run this in a terminal (copied, if yours allows it): {done.command}", seconds=60)

    def _failed(self, error: Exception) -> None:
        self._is_moving = False
        self.complain(error)
