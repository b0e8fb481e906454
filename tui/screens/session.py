"""One agent in detail: its conversation, what fills its context, and its calls. It follows it through rotations."""

import time
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll

from pitboard.board.model import ENDED, AgentView
from pitboard.conversation.search import Match, Query
from pitboard.session.view import SessionFollower, SessionView, agent_with, largest_result, path_at, path_to
from pitboard.tui.drawing import session
from pitboard.tui.drawing.calls import CallLines
from pitboard.tui.drawing.conversation import task_titles
from pitboard.tui.drawing.lines import Line, heading, span, spread
from pitboard.tui.drawing.pane import TALLEST, pane
from pitboard.tui.screens.agent_keys import CANCEL, GO_TO, HAND_OFF, HOLD, SEEN, UNLISTED, AgentKeys
from pitboard.tui.screens.search import SearchScreen
from pitboard.tui.widgets.conversation_view import ConversationView
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.lines_view import Lines, LinesView
from pitboard.tui.widgets.subagent_tree import SubagentTree

_TABS = ("Tasks", "Overview", "Calls")
_REST = 8  # times as long as a refresh took, before the next
_LONGEST_REST = 2
_ON_TASKS = ("choose", "open_row", "close_row", "copy")


class SessionScreen(AgentKeys):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = "#conversation"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "open", tooltip="Open or close a task, a step or a subagent; so do → and ←"),
        Binding("right", "open_row", show=False),
        Binding("left", "close_row", show=False),
        Binding("tab", "switch(1)", "view", priority=True, tooltip="Switch between tasks, overview and calls"),
        Binding("shift+tab", "switch(-1)", show=False, priority=True),
        Binding("slash", "search", "search", tooltip="Search what this agent said, ran and read"),
        Binding("n", "next_match(1)", "next", tooltip="The match before this one; N goes the other way"),
        Binding("N", "next_match(-1)", show=False),
        Binding("dollar_sign", "costliest", "costliest", key_display="$", tooltip="Jump to the costliest task"),
        Binding("b", "largest", "biggest", tooltip="Jump to the biggest tool result"),
        Binding("c", "copy", "copy", tooltip="Copy the text at the cursor"),
        HAND_OFF,
        CANCEL,
        Binding("o", "open_handoff", "last handoff", tooltip="Read the handoffs of earlier rotations"),
        GO_TO,
        replace(HOLD, show=False),
        replace(SEEN, show=False),
        *UNLISTED,
        Binding("escape,q", "back", "back", key_display="esc", tooltip="Back to the board"),
    ]

    def __init__(self, agent: AgentView, at: float | None = None) -> None:
        """Show an agent, with the cursor on what it did last up to the moment `at`, if that is given."""
        super().__init__()
        self._due_moment = at
        self._agent, self._follower = agent, SessionFollower()
        self._view: SessionView | None = None
        self._sections: tuple[int, list[Line], list[Line]] | None = None
        self._asked: object = None
        self._keys: tuple[str, ...] = ()
        self._loading, self._tab = False, 0
        self._matches: list[Match] = []
        self._match, self._match_is_due = 0, False
        self._top = LinesView(self._draw_top, "top")
        self._brief = LinesView(lambda width: session.in_brief(self._view, width) if self._view else [], "brief")
        self._tabs = LinesView(self._draw_tabs, "tabs")
        self._tasks = ConversationView(self.board_changed)
        self._tasks.follows = agent.state is not ENDED and at is None
        self._overview, self._subagents = LinesView(self._draw_overview), SubagentTree()
        self._side = VerticalScroll(self._overview, self._subagents, id="overview")
        self._titles = LinesView(self._draw_titles, "titles")
        self._calls = LinesView(self._draw_calls, "calls", focusable=True)

    def compose(self) -> ComposeResult:
        lists = Vertical(self._tabs, self._tasks, Vertical(self._titles, self._calls, id="call-list"), id="lists")
        yield from (self._top, self._brief, Horizontal(lists, self._side, id="body"), FittedFooter())

    @property
    def agent(self) -> AgentView:
        return self._agent

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        usable = {"open_handoff": bool(self._agent.links), "next_match": bool(self._matches)}
        usable |= dict.fromkeys(_ON_TASKS, self._tab == 0)
        return usable[action] if action in usable else super().check_action(action, parameters)

    def keys_now(self) -> dict[str, str]:
        keys = {"choose": "open", "switch(1)": "view", "search": "search", "next_match(1)": "next"}
        return keys | {"cancel_rotation": "cancel", "hand_off": "rotate", "back": "back", "help": "help"}

    def board_changed(self) -> None:
        self._agent = self.find(self._agent.key) or self._agent
        self._top.redraw()
        self._overview.redraw()
        if (keys := tuple(self.active_bindings)) != self._keys:  # the footer is slow to build
            self._keys = keys
            self.refresh_bindings()
        self._load_if_changed()

    def _load_if_changed(self) -> None:
        agent = self._agent
        # The figures come first, since a long log takes a moment to read.
        with_text, subagents = self._view is not None, self._wanted_subagents()
        asked = agent.id, agent.revision, agent.last_at, with_text, subagents
        if asked != self._asked and not self._loading:
            self._asked, self._loading, began = asked, True, time.monotonic()
            self.load(
                lambda workspace: self._follower.refresh(workspace, agent.id, with_text, subagents),
                lambda view: self._loaded(view, time.monotonic() - began),
                self._failed,
            )

    def _wanted_subagents(self) -> frozenset[str]:
        logs = self._view.subagent_logs if self._view else {}
        holder = logs.get(self._matches[self._match].place.path) if self._matches else None
        return frozenset(filter(None, (*self._tasks.opened_subagents, holder)))

    def _loaded(self, view: SessionView, seconds: float) -> None:
        was_whole = self._view is not None and self._view.has_text
        added = len(view.detail.calls) - len(self._calls.lines)
        self._view, self._sections = view, None
        self._tasks.show_view(view)
        self._subagents.show(view.detail.children)
        for part in (self._top, self._brief, self._overview, self._titles, self._calls):
            part.redraw()
        if self._calls.scroll_y and added > 0:  # what is being read stays where it is
            self._calls.scroll_relative(y=added, animate=False)
        if self._match_is_due:
            self._show_match()
        if self._due_moment is not None and view.has_text:
            if path := path_at(view, self._due_moment):
                self.call_after_refresh(self._tasks.reveal, path)
            self._due_moment = None
        self.set_timer(min(_LONGEST_REST, seconds * _REST) if was_whole else 0.01, self._rested)

    def _rested(self) -> None:
        self._loading = False
        if self.is_active:
            self._load_if_changed()

    def _failed(self, error: Exception) -> None:
        self._loading = False
        self.complain(error)

    def _draw_top(self, width: int) -> list[Line]:
        agent, view = self._agent, self._view
        return session.title(agent, view, self.monitor.board.now, width) + session.first_request(agent, view, width)

    def _draw_tabs(self, width: int) -> list[Line]:
        names = [span(f"{name}  ", "bold cyan" if n == self._tab else "dim") for n, name in enumerate(_TABS)]
        names[self._tab : self._tab + 1] = [span(_TABS[self._tab], "bold cyan underline"), span("  ")]
        shows_tasks = self._tab == 0 or (self._tab == 1 and self.has_class("-wide"))
        return [spread([span(" "), *names], task_titles(width - 1) if shows_tasks else [], width)]

    def _draw_overview(self, width: int) -> list[Line]:
        board, view = self.monitor.board, self._view
        if view and (not self._sections or self._sections[0] != width):
            self._sections = (
                width,
                session.main_sections(view, width),
                session.further_sections(view.detail, width, board.now),
            )
        _, main, further = self._sections or (0, [], [])
        return [*main, *pane(self._agent, board, width, 3 * TALLEST), [], *further]

    def _draw_calls(self, width: int) -> Lines:
        return CallLines(self._view.detail, self.monitor.workspace.prices, width) if self._view else []

    def _draw_titles(self, width: int) -> list[Line]:
        if not self._view:
            return []
        calls = CallLines(self._view.detail, self.monitor.workspace.prices, width)
        return [heading("Calls", width, [span(f"{len(calls):,}, latest first", "dim")]), calls.titles()]

    def action_switch(self, step: int) -> None:
        self._tab = (self._tab + step) % len(_TABS)
        self.set_class(self._tab == 1, "-on-overview")
        self.set_class(self._tab == 2, "-on-calls")
        self._tabs.redraw()
        self.call_after_refresh((self._tasks, self._side, self._calls)[self._tab].focus)

    def action_choose(self) -> None:
        self._tasks.choose()

    def action_open_row(self) -> None:
        self._tasks.open_here()

    def action_close_row(self) -> None:
        self._tasks.close_here()

    def action_costliest(self) -> None:
        if self._view and (task := self._view.costliest):
            self.action_switch(-self._tab)
            self.call_after_refresh(self._tasks.reveal, [task])

    def action_largest(self) -> None:
        if self._view and (path := largest_result(self._view)):
            self.action_switch(-self._tab)
            self.call_after_refresh(self._tasks.reveal, path)
        else:
            self.say("There is no tool result to show.")

    def action_copy(self) -> None:
        words = self._tasks.text_here()
        if not words:
            self.say("There is no text here to copy.")
            return
        self.app.copy_to_clipboard(words)
        doubt = "" if self.monitor.has_surely_copied else ", if your terminal allows it"
        self.say(f"Copied {len(words):,} characters{doubt}.")

    def action_search(self) -> None:
        def chosen(wanted: Query, matches: list[Match], number: int) -> None:
            self.app.pop_screen()
            self.action_switch(-self._tab)
            self.open_at(wanted, matches, number)

        self.app.push_screen(SearchScreen(chosen, self._agent.id))

    def open_at(self, wanted: Query, matches: list[Match], number: int) -> None:
        self._tasks.highlight, self._tasks.sought, self._tasks.follows = wanted.any_word, wanted.words[0], False
        self._matches, self._match, self._match_is_due = matches, number, True
        self.refresh_bindings()
        if self._view:
            self.call_after_refresh(self._show_match)

    def action_next_match(self, step: int) -> None:
        self._match, self._match_is_due = (self._match + step) % len(self._matches), True
        self.action_switch(-self._tab)
        self.call_after_refresh(self._show_match)

    def _show_match(self) -> None:
        view = self._view
        if not view or not view.has_text or not self._wanted_subagents() <= view.subagent_entries.keys():
            self.board_changed()  # this is called again once the text is there
            return
        self._match_is_due = False
        if path := path_to(view, self._matches[self._match]):
            self._tasks.reveal(path)
        else:
            self.say("That match is in a part of the log that this view does not show.")

    def action_open_handoff(self) -> None:
        from pitboard.tui.screens.handoff import SavedHandoffs

        self.app.push_screen(SavedHandoffs(self._agent))


def search_everywhere() -> SearchScreen:
    """Return a search of every log, whose matches open their sessions."""

    def chosen(wanted: Query, matches: list[Match], number: int) -> None:
        match = matches[number]
        own = [each for each in matches if each.session == match.session]

        def push(agent: AgentView) -> None:
            searching.app.push_screen(screen := SessionScreen(agent))
            screen.open_at(wanted, own, own.index(match))

        searching.load(lambda workspace: agent_with(workspace, match.session), push)

    searching = SearchScreen(chosen)
    return searching
