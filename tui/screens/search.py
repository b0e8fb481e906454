"""Searching the logs from the monitor: all of them, or one agent's."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from pitboard.conversation import search
from pitboard.conversation.search import Match, Matches, Query
from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.support import text
from pitboard.support.masking import mask
from pitboard.tui.drawing.lines import Line, span, spread, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import LinesView
from pitboard.tui.widgets.rows_view import RowsView

OpenMatch = Callable[[Query, list[Match], int], object]


class MatchList(RowsView):
    """Two rows for each match, the latest first."""

    def __init__(self, chosen: Callable[[], object]) -> None:
        super().__init__("matches")
        self.matches: list[Match] = []
        self.names: dict[str, str] = {}
        self.now, self._chosen = 0.0, chosen

    def count_rows(self, width: int) -> int:
        return 2 * len(self.matches)

    def owner(self, row: int) -> int:
        return row - row % 2

    def draw_row(self, row: int, width: int) -> Line:
        match = self.matches[row // 2]
        if row % 2 == 0:
            left = [span(match.what, "cyan"), span(f" {self.names.get(match.session, '')}", "dim")]
            return spread(left, [span(text.clock(match.at, self.now) if match.at else "", "dim")], width)
        found = self.highlight.search(match.text) if self.highlight else None
        start = max(0, min(found.start() - width // 4, len(match.text) - width + 3)) if found else 0
        return [span(f"  {'…' if start else ''}{match.text[start:]}")]

    def choose(self) -> None:
        self._chosen()


class SearchScreen(MonitorScreen):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the session at the match"),
        Binding("slash", "edit", "new search", tooltip="Search for other words"),
        Binding("escape,q", "back", "back", key_display="esc", tooltip="Back"),
    ]

    def __init__(self, open_match: OpenMatch, session: str = "") -> None:
        """Search one agent if a session is given, or else every log."""
        super().__init__()
        self._open_match, self._session = open_match, session
        self._wanted: Query | None = None
        self._summary = "Plain words, in any case. Enter searches."
        self._top = LinesView(self._draw_top, "top")
        self._box = Input(placeholder="what was said, run or printed", compact=True, max_length=500)
        self._list = MatchList(self.action_open)

    def compose(self) -> ComposeResult:
        yield from (self._top, self._box, self._list, FittedFooter())

    def _draw_top(self, width: int) -> list[Line]:
        title = [span("Search ", "bold"), span("this agent" if self._session else "every log", "dim")]
        return [title, *wrap(self._summary, width, "dim")]

    def _say(self, summary: str) -> None:
        self._summary = summary
        self._top.redraw()

    def on_input_submitted(self) -> None:
        if not self._box.value.strip():
            return
        wanted, session = Query(self._box.value), self._session

        def work(workspace: Workspace) -> tuple[Matches, dict[str, str]]:
            logs = search.logs_of_agent(workspace.ledger, session) if session else search.every_log(workspace.sources)
            found = search.search(wanted, logs, search.MOST)
            rows = (queries.session(workspace.ledger, match.session) for match in found.found if not session)
            return found, {row.id: text.one_line(mask(row.name)) for row in rows if row}

        self._say("Searching…")
        self.load(work, lambda result: self._show(wanted, *result))

    def _show(self, wanted: Query, found: Matches, names: dict[str, str]) -> None:
        self._wanted, shown = wanted, self._list
        shown.matches, shown.names, shown.now = found.found[::-1], names, self.monitor.board.now
        shown.highlight = wanted.any_word
        shown.redraw()
        shown.move_to(0)
        gone = f" {text.count(len(found.unreadable), 'log')} could not be read." if found.unreadable else ""
        self._say(found.summary[0].upper() + found.summary[1:] + gone)
        if found.found:
            shown.focus()

    def action_edit(self) -> None:
        self._box.focus()

    def action_open(self) -> None:
        if self._wanted and self._list.matches:
            self._open_match(self._wanted, self._list.matches, self._list.cursor // 2)
