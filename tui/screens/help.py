"""Help, built from the bindings of the screen that asked for it."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.widget import Widget
from textual.widgets import Label, Static

from pitboard import __version__
from pitboard.tui.drawing.lines import Line, span
from pitboard.tui.screens.page import BACK, Page

_ELSEWHERE = {
    "^p": "Search the commands and the agents",
    "click": "Select an agent, or press a key in the bar; twice opens an agent",
    "drag": "Select text on a page; ctrl+c copies it",
}
_MARKS = {
    "◆": "It waits for a permission or an answer",
    "■": "It has stopped on an error or a limit",
    "✓": "It has finished since you last looked",
    "‖": "Pitboard holds it before its next call",
    "● ○": "Working, and idle",
    "~": "Estimated or inferred. Other figures were reported by the agent's own tool",
    "?": "Unknown",
    "▲": "Red: a budget is spent and a handoff saves real money soon, or the plan is nearly spent. Amber: nearly so",
    "△": "A budget is near or spent, but a handoff would save little",
    "↻": "A rotation is under way",
    "›": "What a guard did, or advises",
    "context": "Tokens that each call re-reads, of the model's whole window",
    "calls": "Main-thread calls since the last rotation or compaction, against the budget",
    "lately": "The tools that it used last, the latest first; ✗ marks one that failed",
    "burn": "Over the last 30 minutes, with subagents: share of the plan's short window, and API prices",
}


class HelpScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "back", show=False), BACK]

    def __init__(self, keys: dict[str, str]) -> None:
        super().__init__()
        self._keys = keys

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Pitboard ", "bold"), span(__version__, "dim")]]

    def make_page(self) -> Widget:
        config = Static(f"Budgets and alerts: {self.monitor.workspace.home.config_file}", markup=False, classes="aside")
        return VerticalScroll(
            *_section("Keys", self._keys | _ELSEWHERE), *_section("On the board", _MARKS), config, id="page"
        )


def _section(title: str, entries: dict[str, str]) -> tuple[Widget, Widget]:
    pairs = ((Label(key, markup=False, classes="key"), Static(words, markup=False)) for key, words in entries.items())
    return Label(title, classes="heading"), Grid(*(cell for pair in pairs for cell in pair))
