"""The monitor's offer to set up: the same change that `pitboard setup` shows."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.providers.claude import settings
from pitboard.support.errors import PitboardError
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.page import BACK, Page

_WHAT = (
    "This adds Pitboard's hooks and status line to Claude Code's settings, and keeps all that is there. "
    "A backup is made, and `pitboard setup --remove` takes it out."
)


class SetupScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "install", "install", tooltip="Make this change"), BACK]

    def __init__(self) -> None:
        super().__init__()
        self._changes: list[settings.Change] = []
        self._refusal = ""

    def on_mount(self) -> None:
        workspace = self.monitor.workspace
        try:
            self._changes = [change for change in settings.plan(workspace.home, workspace.config) if change.diff]
        except PitboardError as error:
            self._refusal = str(error)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._changes) or action != "install"

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Set up", "bold")], *wrap(_WHAT, width)]

    def draw_page(self, width: int) -> list[Line]:
        rows = [row for change in self._changes for row in change.diff.splitlines()]
        lines = [line for row in rows for line in wrap(row, width, {"+": "green", "-": "red"}.get(row[:1], "dim"))]
        return lines or wrap(self._refusal or "Nothing to change.", width, "red" if self._refusal else "")

    def action_install(self) -> None:
        with self.acting():
            for change in self._changes:
                settings.apply(self.monitor.workspace.home, change)
            self.say("Set up. A running session joins in after its next prompt.")
            self.monitor.feed.recheck()
            self.action_back()
