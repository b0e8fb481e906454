"""The monitor's offer to set up: the same change that `pitboard setup` shows."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.providers.registry import to_set_up
from pitboard.providers.setup import Setup, SetupPlan, SetupRequest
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
        self._plans: list[tuple[Setup, SetupPlan]] = []
        self._refusal = ""

    def on_mount(self) -> None:
        workspace = self.monitor.workspace
        try:
            for setup in (provider.setup for provider in to_set_up()):
                plans = setup.plan(workspace.home, workspace.config, SetupRequest())
                self._plans += [(setup, plan) for plan in plans if plan.changes]
        except PitboardError as error:
            self._plans, self._refusal = [], str(error)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._plans) or action != "install"

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Set up", "bold")], *wrap(_WHAT, width)]

    def draw_page(self, width: int) -> list[Line]:
        rows = [row for _, plan in self._plans for change in plan.changes for row in change.preview.splitlines()]
        lines = [line for row in rows for line in wrap(row, width, {"+": "green", "-": "red"}.get(row[:1], "dim"))]
        return lines or wrap(self._refusal or "Nothing to change.", width, "red" if self._refusal else "")

    def action_install(self) -> None:
        with self.acting():
            for setup, plan in self._plans:
                setup.apply(self.monitor.workspace.home, plan)
            self.say("Set up. A running session joins in after its next prompt.")
            self.monitor.feed.recheck()
            self.action_back()
