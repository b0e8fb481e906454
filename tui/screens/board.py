"""The main screen."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size

from pitboard.board.arrangement import Arrangement
from pitboard.board.model import ENDED, AgentView
from pitboard.support import text
from pitboard.tui.drawing import pane
from pitboard.tui.drawing.header import header
from pitboard.tui.drawing.layout import Spot, lay_out, nobody_live
from pitboard.tui.drawing.lines import Line, indented, wrap
from pitboard.tui.screens.agent_keys import CANCEL, GO_TO, HAND_OFF, AgentKeys
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import LinesView

ENDED_COUNTS = (5, 100, 0)
_NARROWEST, _SHORTEST = 24, 6


class BoardScreen(AgentKeys):
    ALLOW_SELECT = False  # a click selects an agent, and two open it
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the session in detail"),
        HAND_OFF,
        CANCEL,
        Binding("i", "set_up", "set up", tooltip="Install the hooks and the status line"),
        Binding("d", "demo", "demo", tooltip="Watch simulated agents"),
        GO_TO,
        Binding("w", "why", "why", tooltip="Where the plan went"),
        Binding("slash", "filter", "filter", tooltip="Filter by project, title, state, model, tool or account"),
        Binding("s", "sort", "sort", tooltip="Sort by start time, burn, context, calls, attention or name"),
        Binding("e", "ended", "ended", tooltip="List 5 ended sessions, 100 or none"),
        Binding("y", "history", "history", tooltip="Charts by day, model and project"),
        Binding("u", "audit", "audit", tooltip="What the project's agent definitions and rules cost"),
        Binding("up,k", "move(0, -1)", show=False, key_display="↑ k", tooltip="Select the agent above"),
        Binding("down,j", "move(0, 1)", show=False, key_display="↓ j", tooltip="Select the agent below"),
        Binding("left,shift+tab", "move(-1, 0)", show=False, key_display="←", tooltip="Select the one before"),
        Binding("right,tab", "move(1, 0)", show=False, key_display="→", tooltip="Select the next"),
        Binding("escape", "clear_filter", show=False, tooltip="Clear the filter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.arrangement = Arrangement()
        self.selected = ""
        self._shown: list[AgentView] = []
        self._places: list[Spot] = []
        self._ended = ENDED_COUNTS[0]
        self._keys: object = None
        self._drawn_for = Size()
        self._header, self._agents, self._peek = (LinesView(id=name) for name in ("header", "agents", "peek"))

    def compose(self) -> ComposeResult:
        yield from (self._header, self._agents, self._peek, FittedFooter())

    @property
    def agent(self) -> AgentView | None:
        return next((agent for agent in self._shown if agent.key == self.selected), None)

    def commands(self) -> dict[str, Callable[[], object]]:
        return {f"Open {agent.name} ({agent.short_id})": partial(self._open, agent) for agent in self._shown}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        board = self.monitor.board
        if action in ("set_up", "demo"):
            return board.needs_setup if action == "set_up" else not board.has_history and not board.agents
        return super().check_action(action, parameters)

    def on_resize(self) -> None:
        if self._drawn_for != self.app.size:  # Textual sends several as it starts
            self.board_changed()

    def board_changed(self) -> None:
        board, (width, height) = self.monitor.board, self.app.size
        self._drawn_for = self.app.size
        if width < _NARROWEST or height < _SHORTEST:
            self._show(wrap(f"Pitboard needs {_NARROWEST}×{_SHORTEST}.", width), [], [])
            return
        self._shown = self.arrangement.arrange(board, time.monotonic())
        if not self.agent:
            self.selected = self._shown[0].key if self._shown else ""
        top = header(board, width, self.monitor.title, "press i to set up")[: height // 2]
        if self.arrangement.filter and not self.focused:
            top += indented(wrap(f"Only “{text.one_line(self.arrangement.filter)}”; esc clears", width - 2, "cyan"))
        top += [[]] * (height >= 28)
        room = height - len(top) - 1 - bool(self.focused)
        self._show(top, *self._draw_agents(width, room))
        keys = bool(self.agent), self.check_action("cancel_rotation", ()), board.needs_setup, board.has_history
        if keys != self._keys:
            self._keys = keys
            self.refresh_bindings()

    def _draw_agents(self, width: int, room: int) -> tuple[list[Line], list[Line]]:
        """The agents, and the selected one's pane if it is only a row among them."""
        board, snoozed = self.monitor.board, self.monitor.alerts.snoozed_until
        intro: list[Line] = []
        if self.arrangement.filter and not self._shown:
            intro = indented([[], *wrap("No agent matches the filter.", width - 2)])
        elif board.looked_in and board.scan is None and all(agent.state == ENDED for agent in board.agents):
            intro = nobody_live(board, width, "Press d for a demo on simulated agents.")
        layout = lay_out(self._shown, board, width, room, self.selected, snoozed)
        self._places = [place._replace(y=place.y + len(intro)) for place in layout.places]
        self._agents.set_class(layout.as_rows, "-rows")  # which leave a column free for a scrollbar
        peek: list[Line] = []
        if layout.as_rows and self.agent and room >= 2 * pane.SHORTEST - 3:
            inside = pane.body(self.agent, board, width, snoozed(self.selected, board.now))
            peek = pane.framed(self.agent, board, inside, width, pane.SHORTEST + (room > 24), selected=True)
        return intro + layout.lines, peek

    def _show(self, top: list[Line], agents: list[Line], peek: list[Line]) -> None:
        self._header.show(top)
        self._agents.show(agents)
        self._peek.show(peek)

    def on_key(self) -> None:
        self.arrangement.touch(time.monotonic())

    on_mouse_move = on_key

    def on_click(self, event: events.Click) -> None:
        area = self._agents.scrollable_content_region
        if area.contains_point(event.screen_offset):
            point = event.screen_offset - area.offset + self._agents.scroll_offset
            if place := next((place for place in self._places if Region(*place[1:]).contains_point(point)), None):
                self._select(place)
                if event.chain == 2:
                    self.action_open()

    def _select(self, place: Spot) -> None:
        self.selected = place.key
        self.board_changed()
        self._agents.scroll_to_region(Region(0, max(0, place.y - 1), 1, place.height + 1), animate=False, force=True)

    def action_move(self, across: int, down: int) -> None:
        places = self._places
        if not (here := next((place for place in places if place.key == self.selected), None)):
            return
        if across:
            self._select(places[(places.index(here) + across) % len(places)])
        elif beyond := [place for place in places if (place.y - here.y) * down > 0]:
            self._select(min(beyond, key=lambda place: (abs(place.y - here.y), abs(place.x - here.x))))

    def action_open(self) -> None:
        if self.agent:
            self._open(self.agent)

    def _open(self, agent: AgentView) -> None:
        from pitboard.tui.screens.session import SessionScreen

        self.app.push_screen(SessionScreen(agent))

    def action_why(self) -> None:
        from pitboard.tui.screens.reports import why_screen

        self.app.push_screen(why_screen())

    def action_history(self) -> None:
        from pitboard.tui.screens.reports import history_screen

        self.app.push_screen(history_screen())

    def action_audit(self) -> None:
        from pitboard.tui.screens.reports import audit_screen

        self.app.push_screen(audit_screen(self.agent))

    def action_set_up(self) -> None:
        from pitboard.tui.screens.setup import SetupScreen

        self.app.push_screen(SetupScreen())

    def action_demo(self) -> None:
        self.monitor.wants_demo = True
        self.monitor.exit()

    def action_sort(self) -> None:
        self.arrangement.next_order()
        self.say(f"Sorted by {self.arrangement.order}.")
        self.board_changed()

    def action_ended(self) -> None:
        self._ended = ENDED_COUNTS[(ENDED_COUNTS.index(self._ended) + 1) % len(ENDED_COUNTS)]
        self.monitor.feed.refresh(self._ended)
        self.say(f"Listing up to {self._ended} ended sessions." if self._ended else "Ended sessions are hidden.")

    async def action_filter(self) -> None:
        from pitboard.tui.widgets.filter_box import FilterBox

        await self.mount(box := FilterBox(self.arrangement.filter, self._filter), before=self.query_one(FittedFooter))
        self.set_focus(box)
        self._filter(self.arrangement.filter)

    def action_clear_filter(self) -> None:
        self._filter("")

    def _filter(self, words: str) -> None:
        self.monitor.feed.seek(words, max(ENDED_COUNTS) if words else self._ended)
        self.arrangement.filter = words
        self.board_changed()
