"""Help, built from the bindings of the screen that asked for it."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard import __version__
from pitboard.tui.drawing.lines import Line, heading, span, wrap
from pitboard.tui.screens.page import BACK, Page

_MARKS = {
    "~": "Estimated or inferred. Other figures were reported by the agent's own tool",
    "?": "Unknown",
    "▲": "Near a budget or a plan limit, or past it",
    "↻": "A rotation is under way",
    "›": "What a guard did, or advises",
    "context": "Tokens that each call re-reads, of the model's whole window",
    "calls": "Main-thread calls since the last rotation or compaction, against the budget",
    "burn": "Over the last 30 minutes, with subagents: share of the plan's short window, and API prices",
}


class HelpScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "back", show=False), BACK]

    def __init__(self, keys: dict[str, str]) -> None:
        super().__init__()
        self._keys = keys

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Pitboard ", "bold"), span(__version__, "dim")]]

    def draw_page(self, width: int) -> list[Line]:
        width = min(width, 100)
        mouse = {"click": "Select an agent, or press a key in the bar; twice opens an agent"}
        lines: list[Line] = []
        for title, entries in (("Keys", self._keys | mouse), ("On the board", _MARKS)):
            lines.append(heading(title, width))
            for key, meaning in entries.items():
                rows = wrap(meaning, width - 8)
                lines += [[span(("" if n else key).ljust(8), "bold cyan"), *row] for n, row in enumerate(rows)]
            lines.append([])
        return lines + wrap(f"Budgets and alerts: {self.monitor.workspace.home.config_file}", width, "dim")
