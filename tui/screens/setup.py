"""The monitor's offer to set up: the same change that `pitboard setup` shows."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.control.installation import Installation
from pitboard.providers.setup import SetupRequest
from pitboard.support.errors import PitboardError
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.confirm import diff_lines
from pitboard.tui.screens.page import BACK, Page


class SetupScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "install", tooltip="Make this change"),
        Binding("d", "switch_diff", tooltip="Show each line that changes, or the summary"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._installation: Installation | None = None
        self._refusal = ""
        self._shows_diff = False

    def on_mount(self) -> None:
        workspace = self.monitor.workspace
        try:
            self._installation = Installation(workspace.home, workspace.config, SetupRequest())
        except PitboardError as error:
            self._refusal = str(error)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("install", "switch_diff") or bool(self._installation and self._installation.has_changes)

    def keys_now(self) -> dict[str, str]:
        return {"install": "yes, set up", "switch_diff": "summary" if self._shows_diff else "diff", "back": "back"}

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Set up", "bold")]]

    def draw_page(self, width: int) -> list[Line]:
        if not self._installation:
            return wrap(self._refusal, width, "red")
        if self._shows_diff:
            return diff_lines(self._installation.diff(), width)
        lines = []
        for statement in self._installation.summary():
            lines += wrap(statement.text, width, lead=statement.lead)
        return lines

    def action_switch_diff(self) -> None:
        self._shows_diff = not self._shows_diff
        self.page.scroll_home(animate=False)
        self.redraw()

    def action_install(self) -> None:
        if not self._installation:
            return
        with self.acting():
            self._installation.apply()
            self.say("Set up. In a Claude Code session that is already running, type /reload-plugins.", seconds=10)
            self.monitor.feed.recheck()
            self.action_back()
