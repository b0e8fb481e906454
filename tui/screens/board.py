"""The main screen."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size

from pitboard.board import actions
from pitboard.board.arrangement import Arrangement, waiting
from pitboard.board.model import ENDED, WORKING, AgentView
from pitboard.control.rotation.state import Stage
from pitboard.support import text
from pitboard.tui.drawing.header import header
from pitboard.tui.drawing.layout import Painter, Spot, nobody_live
from pitboard.tui.drawing.lines import Line, indented, wrap
from pitboard.tui.keys import AGENT_GROUPS, ANYWHERE, REPORTS, THIS_SCREEN
from pitboard.tui.screens.agent_keys import CANCEL, GO_TO, HAND_OFF, HOLD, SEEN, UNLISTED, AgentKeys, on_host
from pitboard.tui.screens.timeline_offer import TimelineOffer
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import Lines, LinesView

ENDED_COUNTS = (5, 100, 0)
_UNDO_OFFERED_SECONDS = 600  # The bar offers it for this long after a rotation. The key works at any time.
_NARROWEST, _SHORTEST = 24, 6


def _keys_for(agent: AgentView, now: float) -> dict[str, str]:
    """Return the labels of the actions that suit this agent's state, the most urgent first."""
    keys = {}
    if agent.held:
        keys["hold"] = "release"
    if agent.rotation and agent.rotation.active:
        if agent.rotation.stage is Stage.REVIEW:
            keys["hand_off"] = "review"
        return keys | {"cancel_rotation": "cancel"}
    if agent.attention and agent.state is not ENDED:
        keys["go_to"] = "go to"
    if agent.attention and (not agent.attention.blocks or agent.state is ENDED):
        keys["mark_seen"] = "seen"
    if agent.links and not agent.links[-1].is_undo and now - agent.links[-1].at < _UNDO_OFFERED_SECONDS:
        keys["undo_rotation"] = "undo"
    keys["hand_off"] = "handoff" if agent.cannot_rotate else "rotate"
    if agent.state is WORKING and not agent.held:
        keys["hold"] = "hold"
    return keys


class BoardScreen(AgentKeys):
    ALLOW_SELECT = False  # a click selects an agent, and two open it
    KEY_GROUPS = (*AGENT_GROUPS, REPORTS, THIS_SCREEN, ANYWHERE)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", tooltip="Open the session in detail"),
        GO_TO,
        SEEN,
        HAND_OFF,
        CANCEL,
        HOLD,
        *UNLISTED,
        Binding("w", "report('Why')", tooltip="Why: the largest causes, and what to change"),
        Binding("y", "report('History')", tooltip="History: charts by day, model and project"),
        Binding("r", "report('Replay')", tooltip="Replay: what other budgets would have saved"),
        Binding("u", "report('Audit')", tooltip="Audit: what the project's agent definitions and rules cost"),
        Binding("l", "timeline", tooltip="Timeline: what happened while you were away"),
        Binding("n", "next_waiting", tooltip="Select the next agent that waits for you"),
        Binding("slash", "filter", tooltip="Filter by project, title, state, model, tool or account"),
        Binding("f", "search", tooltip="Search what was said and done, in every log"),
        Binding("s", "sort", tooltip="Sort by activity, start time, burn, context, calls or name"),
        Binding("e", "ended", tooltip="List 5 ended sessions, 100 or none"),
        Binding("b", "settings", tooltip="Change the budgets and other settings"),
        Binding("i", "set_up", tooltip="Set up: add the hooks, the plugin and the status line"),
        Binding("d", "demo", tooltip="Watch simulated agents"),
        Binding("up,k", "move(0, -1)", show=False, key_display="↑ k", tooltip="Select the agent above"),
        Binding("down,j", "move(0, 1)", show=False, key_display="↓ j", tooltip="Select the agent below"),
        Binding("left,shift+tab", "move(-1, 0)", show=False, key_display="←", tooltip="Select the one before"),
        Binding("right,tab", "move(1, 0)", show=False, key_display="→", tooltip="Select the next"),
        Binding("escape", "clear_filter", show=False, tooltip="Clear the filter"),
    ]

    def __init__(self, timeline_offer: TimelineOffer) -> None:
        super().__init__()
        self._timeline_offer = timeline_offer
        self.arrangement = Arrangement()
        self.selected = ""
        self._shown: list[AgentView] = []
        self._places: list[Spot] = []
        self._ended = ENDED_COUNTS[0]
        self._painter = Painter()
        self._keys: dict[str, str] = {}
        self._confirmed_until = 0.0
        self._drawn_for, self._room = Size(), 0
        self._chosen = False  # by the user; until then, the selection is the first agent
        self._header, self._agents = LinesView(id="header"), LinesView(id="agents")

    def compose(self) -> ComposeResult:
        yield from (self._header, self._agents, FittedFooter())

    @property
    def agent(self) -> AgentView | None:
        """Return the selected agent only while it is on the screen, so that no key acts on an agent that cannot be
        seen.
        """
        place, top = self._place, self._agents.scroll_offset.y
        if not place or not top - place.height < place.y < top + self._room:
            return None
        return next((agent for agent in self._shown if agent.key == self.selected), None)

    @property
    def _place(self) -> Spot | None:
        return next((place for place in self._places if place.key == self.selected), None)

    def commands(self) -> dict[str, Callable[[], object]]:
        return {f"Open {agent.name} ({agent.short_id})": partial(self.open_session, agent) for agent in self._shown}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        board = self.monitor.board
        if action in ("set_up", "demo"):
            return board.needs_setup if action == "set_up" else not board.has_history and not board.agents
        if action == "mark_seen":
            return bool((agent := self.agent) and agent.attention)
        if action in ("undo_rotation", "continue_elsewhere"):
            return bool(self.agent)
        if action == "clear_filter":
            return bool(self.arrangement.filter)
        if action == "next_waiting":
            return bool(waiting(self._shown))
        return super().check_action(action, parameters)

    def keys_now(self) -> dict[str, str]:
        if self.focused:  # The filter has the keys.
            return {}
        agent = self.agent
        keys = {}
        if self.arrangement.filter:
            keys["clear_filter"] = "clear"
        if self.check_action("set_up", ()):
            keys["set_up"] = "set up"
        if self.check_action("demo", ()):
            keys["demo"] = "demo"
        if agent:
            keys |= _keys_for(agent, self.monitor.board.now)
        if any(other.key != self.selected for other in waiting(self._shown)):
            keys["next_waiting"] = "next"
        if agent:
            keys["open"] = "open"
        return keys | {"report('Why')": "why", "help": "help"}

    def on_resize(self) -> None:
        if self._drawn_for != self.app.size:  # Textual sends several as it starts
            self.board_changed()

    def board_changed(self) -> None:
        board, (width, height) = self.monitor.board, self.app.size
        self._drawn_for = self.app.size
        if width < _NARROWEST or height < _SHORTEST:
            self._places = []
            self._show(wrap(f"Pitboard needs {_NARROWEST}×{_SHORTEST}.", width), [])
            return
        self._shown = self.arrangement.arrange(board, time.monotonic())
        if not self._chosen and not self.arrangement.is_held(time.monotonic()):
            self.selected = ""
        top = header(board, width, self.monitor.title, "press i to set up")[: height // 2]
        top += self._timeline_offer.lines(self, width)
        if self.arrangement.filter and not self.focused:
            top += indented(wrap(f"Only “{text.one_line(self.arrangement.filter)}”; esc clears", width - 2, "cyan"))
        if height >= 28:
            top.append([])
        self._room = height - len(top) - 1 - bool(self.focused)
        self._show(top, self._draw_agents(width))
        self._confirm_rotations()
        keys = self.keys_now()
        if keys != self._keys:
            self._keys = keys
            self.refresh_bindings()

    def _confirm_rotations(self) -> None:
        """Say that a rotation or an undo which the user asked for is done, since the pane then only changes figures."""
        board = self.monitor.board
        since = self._confirmed_until or board.now
        self._confirmed_until = since
        for agent in board.agents:
            if not agent.links or not agent.process:
                continue
            link = agent.links[-1]
            is_in_force = link.new == agent.id  # An undo without the plugin waits for the user to reopen the agent.
            if link.at > since and is_in_force and (link.is_undo or link.cause == "key"):
                self._confirmed_until = max(self._confirmed_until, link.at)
                outcome = "the rotation is undone." if link.is_undo else "rotated. U undoes that."
                self.notify(f"{text.one_line(agent.name)}: {outcome}", markup=False)

    def _draw_agents(self, width: int) -> Lines:
        board = self.monitor.board
        intro: list[Line] = []
        if self.arrangement.filter and not self._shown:
            intro = indented([[], *wrap("No agent matches the filter.", width - 2)])
        elif board.looked_in and board.scan is None and not board.current:
            intro = nobody_live(board, width, "Press d for a demo on simulated agents.")
        every_ended = bool(self.arrangement.filter) or self._ended == max(ENDED_COUNTS)
        lay_out = partial(self._painter.lay_out, self._shown, board, width, self._room)
        layout = lay_out(self.selected, intro, every_ended)
        self._places = layout.spots
        if not self._place:
            self.selected, self._chosen = self._places[0].key if self._places else "", False
            layout = lay_out(self.selected, intro, every_ended)
        self._agents.set_class(len(layout) > self._room, "-scrolls")
        return layout

    def _show(self, top: list[Line], agents: Lines) -> None:
        self._header.show(top)
        self._agents.show(agents)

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
        self.selected, self._chosen = place.key, True
        self.board_changed()
        self._agents.scroll_to_region(Region(0, max(0, place.y - 1), 1, place.height + 1), animate=False, force=True)

    def action_move(self, across: int, down: int) -> None:
        places = self._places
        if not (here := self._place):
            return
        if across:
            self._select(places[(places.index(here) + across) % len(places)])
        elif beyond := [place for place in places if (place.y - here.y) * down > 0]:
            self._select(min(beyond, key=lambda place: (abs(place.y - here.y), abs(place.x - here.x))))

    def action_next_waiting(self) -> None:
        if keys := [agent.key for agent in waiting(self._shown)]:
            goes_on = self._chosen and self.selected in keys
            key = keys[(keys.index(self.selected) + 1) % len(keys)] if goes_on else keys[0]
            if place := next((place for place in self._places if place.key == key), None):
                self._select(place)

    def action_search(self) -> None:
        from pitboard.tui.screens.session import search_everywhere

        self.app.push_screen(search_everywhere())

    def action_open(self) -> None:
        if self.agent:
            self.open_session(self.agent)

    def open_session(self, agent: AgentView) -> None:
        from pitboard.tui.screens.session import SessionScreen

        if agent == self.agent and agent.attention and not agent.attention.blocks:  # to open it is to look at it
            self.act(actions.mark_seen)
        self.app.push_screen(on_host(agent, "open") if agent.host else SessionScreen(agent))

    def action_report(self, title: str) -> None:
        from pitboard.tui.screens.reports import ReportsScreen

        self.app.push_screen(ReportsScreen(title, self.agent))

    def action_timeline(self) -> None:
        from pitboard.tui.screens.timeline import TimelineScreen

        self.app.push_screen(TimelineScreen(self._timeline_offer.take()))

    def action_settings(self) -> None:
        from pitboard.tui.screens.settings import SettingsScreen

        self.app.push_screen(SettingsScreen())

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

        box = FilterBox(self.arrangement.filter, self._filter, "project, title, state or model")
        await self.mount(box, before=self.query_one(FittedFooter))
        self.set_focus(box)
        self._filter(self.arrangement.filter)

    def action_clear_filter(self) -> None:
        self._filter("")

    def _filter(self, words: str) -> None:
        self.monitor.feed.seek(words, max(ENDED_COUNTS) if words else self._ended)
        self.arrangement.filter = words
        self.board_changed()
