"""What happened while you were away. A row opens its session at that place."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pitboard.board.model import AgentView
from pitboard.ledger.workspace import Workspace
from pitboard.network.feed import NetworkFeed
from pitboard.session.view import agent_with
from pitboard.support.periods import parse_moment
from pitboard.timeline.events import Event
from pitboard.timeline.summary import Timeline, of_this_machine
from pitboard.tui.drawing import timeline as drawing
from pitboard.tui.drawing.lines import Line, joined, span, wrap
from pitboard.tui.screens.base import BoardApp, MonitorScreen
from pitboard.tui.screens.on_host import HostScreen
from pitboard.tui.screens.page import BACK
from pitboard.tui.screens.session import SessionScreen
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import LinesView
from pitboard.tui.widgets.rows_view import RowsView

_AWAY = "away"
_PERIODS = ("8h", "24h", "7d", "30d")
_USUAL_PERIOD = "24h"


def timeline_of(monitor: BoardApp, workspace: Workspace, since: float) -> Timeline:
    """Return the timeline of this machine and the monitor's hosts. Call it off the main thread."""
    if isinstance(monitor.feed, NetworkFeed) and monitor.feed.hosts:
        from pitboard.network.hosts.timeline import with_hosts

        return with_hosts(workspace, monitor.feed.hosts, since)
    return of_this_machine(workspace, since)


class EventList(RowsView):
    """The cursor moves from event to event, each of which may take several lines."""

    DEFAULT_CSS = "EventList#events { height: 1fr; overflow-y: auto; scrollbar-gutter: stable; }"

    def __init__(self, chosen: Callable[[], object]) -> None:
        super().__init__("events")
        self._chosen = chosen
        self._timeline: Timeline | None = None
        self._rows: list[drawing.Row] = []

    @property
    def event(self) -> Event | None:
        return self._rows[self.cursor].event if self.cursor < len(self._rows) else None

    def show_timeline(self, timeline: Timeline | None) -> None:
        self._timeline = timeline
        self.redraw()

    def redraw(self) -> None:
        """Draw the rows again, and keep the cursor on its event, or else put it on the first."""
        event = self.event
        super().redraw()
        same = (number for number, row in enumerate(self._rows) if event and row.event and row.event[:3] == event[:3])
        self.move_to(next(same, 0))

    def count_rows(self, width: int) -> int:
        self._rows = drawing.rows(self._timeline, width) if self._timeline else []
        return len(self._rows)

    def draw_row(self, row: int, width: int) -> Line:
        return self._rows[row].line

    def owner(self, row: int) -> int:
        event = self._rows[row].event
        while event and self._rows[row - 1].event is event:
            row -= 1
        return row

    def move_to(self, row: int, context: int = 0) -> None:
        """Move the cursor, which passes over the heading of a day and brings the whole of its event into view."""
        rows = self._rows
        row = max(0, min(row, len(rows) - 1))
        if row + 1 < len(rows) and not rows[row].event:
            row += -1 if 0 < row < self.cursor else 1
        last = row
        while last + 1 < len(rows) and self.owner(last + 1) == self.owner(row):
            last += 1
        if rows:
            top = min(self.owner(row) - 1, max(self.scroll_offset.y, last - self.size.height + 1))
            self.scroll_to(y=max(0, top), animate=False, immediate=True, force=True)
        super().move_to(row, context)

    def action_move(self, rows: int) -> None:
        row = self.cursor + rows
        while rows > 0 and row < len(self._rows) and self.owner(row) == self.cursor:
            row += 1
        self.move_to(row)

    def choose(self) -> None:
        self._chosen()


class TimelineScreen(MonitorScreen):
    AUTO_FOCUS = "#events"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the session at that place"),
        Binding("p", "next_period", "period", tooltip="Look at another stretch of time"),
        Binding("r", "reload", "refresh", tooltip="Work it out again"),
        BACK,
    ]

    def __init__(self, away_since: float | None = None) -> None:
        """Show the time since the user went away, if that is given, or else the last day."""
        super().__init__()
        self._away_since = away_since
        self._periods = (_AWAY, *_PERIODS) if away_since else _PERIODS
        self._period = _AWAY if away_since else _USUAL_PERIOD
        self._timeline: Timeline | None = None
        self._status = ""
        self._top = LinesView(self._draw_top, "top")
        self._list = EventList(self.action_open)

    def compose(self) -> ComposeResult:
        yield from (self._top, self._list, FittedFooter())

    def on_mount(self) -> None:
        self._top.styles.max_height = "60%"  # The summary matters more than a few further rows.
        self.action_reload()

    def _draw_top(self, width: int) -> list[Line]:
        title = [span("Timeline", "bold")]
        for period in self._periods:
            title.append(span(f"[{period}]", "bold cyan") if period == self._period else span(period, "dim"))
        if not self._timeline:
            return [joined(title, width, " "), *wrap(self._status, width, "dim")]
        title.append(span(drawing.period(self._timeline), "dim"))
        return [joined(title, width, " " if width < 60 else "  "), *drawing.summary(self._timeline, width)]

    def action_next_period(self) -> None:
        self._period = self._periods[(self._periods.index(self._period) + 1) % len(self._periods)]
        self._list.show_timeline(None)
        self.action_reload()

    def action_reload(self) -> None:
        monitor = self.monitor
        if self._period == _AWAY and self._away_since:
            since = self._away_since
        else:
            since = parse_moment(self._period, monitor.workspace.clock())
        self._tell("Working it out…")
        self.load(
            lambda workspace: timeline_of(monitor, workspace, since), self._show, lambda error: self._tell(str(error))
        )

    def _tell(self, status: str) -> None:
        self._timeline = None
        self._status = status
        self._top.redraw()

    def _show(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._top.redraw()
        self._list.show_timeline(timeline)

    def action_open(self) -> None:
        event = self._list.event
        if not event:
            return

        def push(agent: AgentView) -> None:
            if self.is_active:
                self.app.push_screen(SessionScreen(agent, event.at))

        if not event.session:
            self.say("This concerns no one session.")
        elif event.host:
            self.app.push_screen(HostScreen(event.host, event.agent, "open", event.at))
        else:
            self.load(lambda workspace: agent_with(workspace, event.agent), push, group="open")
