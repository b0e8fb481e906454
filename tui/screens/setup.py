"""The monitor's offer to set up: the same change that `pitboard setup` shows."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.control.installation import Installation
from pitboard.providers.setup import SetupRequest
from pitboard.support.errors import PitboardError
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.page import BACK, Page

_COLOURS = {"+": "green", "-": "red"}


class SetupScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "install", "install", tooltip="Make this change"), BACK]

    def __init__(self) -> None:
        super().__init__()
        self._installation: Installation | None = None
        self._refusal = ""

    def on_mount(self) -> None:
        workspace = self.monitor.workspace
        try:
            self._installation = Installation(workspace.home, workspace.config, SetupRequest())
        except PitboardError as error:
            self._refusal = str(error)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "install" or bool(self._installation and self._installation.has_changes)

    def draw_top(self, width: int) -> list[Line]:
        lines = [[span("Set up", "bold")]]
        if self._installation:
            tools = " and ".join(provider.label for provider in self._installation.providers)
            what = f"This adds Pitboard to the settings of {tools}, and keeps all that is there."
            lines += wrap(f"{what} A backup is made, and `pitboard setup --remove` takes it out.", width)
        return lines

    def draw_page(self, width: int) -> list[Line]:
        if not self._installation:
            return wrap(self._refusal, width, "red")
        rows = self._installation.preview()
        return [line for row in rows for line in wrap(row, width, _COLOURS.get(row[:1], "dim"))]

    def action_install(self) -> None:
        if not self._installation:
            return
        with self.acting():
            self._installation.apply()
            self.say("Set up. A running session joins in after its next prompt.")
            self.monitor.feed.recheck()
            self.action_back()
