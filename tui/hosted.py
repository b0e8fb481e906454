"""An agent's screens, run on its host for the monitor of another machine: keys come in, and lines of text go out.

So the logs are read, and handoffs are edited and stored, where the agent is.
"""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.pilot import Pilot

from pitboard.board.feed import Feed
from pitboard.board.model import AgentView, Board
from pitboard.network.hosts.messages import STYLES, Frame, Gesture, OpenScreen, ScreenInput, Span
from pitboard.support import background
from pitboard.tui.app import Monitor, NewBoard
from pitboard.tui.screens.agent_keys import AgentKeys
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.session import SessionScreen

_FRAME_SECONDS = 0.03


class _Entrance(AgentKeys):
    """Lies under the screen that was asked for, and ends the visit when that is left."""

    def __init__(self, agent: AgentView, at: float | None) -> None:
        super().__init__()
        self._at = at
        self._agent, self._was_covered = agent, False

    @property
    def agent(self) -> AgentView:
        return self._agent

    def action_open(self) -> None:
        self.app.push_screen(SessionScreen(self._agent, self._at))

    def on_screen_suspend(self) -> None:
        self._was_covered = True

    def board_changed(self) -> None:
        if self._was_covered and self.is_active:
            self.app.exit()


class HostedMonitor(Monitor):
    """Its public methods are for the connection's threads."""

    is_for_another_machine = True

    def __init__(self, feed: Feed, board: Board, agent: AgentView, asked: OpenScreen, send: Callable[[Frame], None]):
        super().__init__(feed.workspace)
        self.feed, self.board, self._latest, self.theme = feed, board, board, asked.theme
        self._agent, self._asked, self._send = agent, asked, send
        self._inputs: SimpleQueue[ScreenInput] = SimpleQueue()
        self._has_input = asyncio.Event()
        self._is_open = self._frame_is_due = False
        self._sent = Frame(asked.number)
        self.finished = threading.Event()

    def serve(self) -> None:
        """Run the monitor until the user leaves."""
        try:
            asyncio.run(self.run_async(headless=True, size=(self._asked.width, self._asked.height)))
        finally:
            self.finished.set()
        if self._exception:
            raise self._exception
        self._send(Frame(self._asked.number, is_last=True))

    def take_board(self, board: Board) -> None:
        self._latest = board
        if self._is_open:
            self.post_message(NewBoard())

    def take_input(self, given: ScreenInput) -> None:
        self._inputs.put(given)
        if self._is_open:
            self.post_message(events.Callback(self._has_input.set))

    def get_default_screen(self) -> _Entrance:
        return _Entrance(self._agent, self._asked.at)

    def on_load(self, event: events.Load) -> None:  # type: ignore[override]
        event.prevent_default()  # here and below: the feed is the connection's to start and stop

    def on_unmount(self, event: events.Unmount) -> None:  # type: ignore[override]
        event.prevent_default()

    async def on_ready(self, event: events.Ready) -> None:  # type: ignore[override]
        event.prevent_default()
        await self.screen.run_action(self._asked.action)
        if len(self.screen_stack) == 1:
            self.exit()
        else:
            self.screen.call_after_refresh(self._open)

    def _open(self) -> None:
        self._is_open = True
        self.post_message(NewBoard())
        self.run_worker(self._follow_input())

    async def _follow_input(self) -> None:
        """Act on input as it comes.

        A network bunches keys, and each must wait for the one before to have moved the focus.
        """
        while True:
            self._has_input.clear()
            while not self._inputs.empty():
                self._act(self._inputs.get())
                for _ in range(2):  # on its way down to the focused widget, and up to a binding
                    await Pilot(self).pause(0.002)
            await self._has_input.wait()

    def _act(self, given: ScreenInput) -> None:
        at = (None, given.x, given.y, 0, 0, 1, False, False, False)
        match given.gesture:
            case Gesture.KEY:
                self.post_message(events.Key(given.name, given.text or None))
            case Gesture.PASTE:
                self.post_message(events.Paste(given.text))
            case Gesture.RESIZE:
                self.post_message(events.Resize(Size(given.x, given.y), Size(given.x, given.y)))
            case Gesture.CLICK:
                self.post_message(events.MouseDown(*at))
                self.post_message(events.MouseUp(*at))
            case Gesture.SCROLL_UP:
                self.post_message(events.MouseScrollUp(*at))
            case Gesture.SCROLL_DOWN:
                self.post_message(events.MouseScrollDown(*at))
            case Gesture.LEAVE:
                self.call_later(self._save_and_exit)

    def _save_and_exit(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, MonitorScreen):
                with background.logging_faults(self.workspace.home, "remote"):
                    screen.before_quitting()
        self.exit()

    def copy_to_clipboard(self, text: str) -> None:
        self._send(Frame(self._asked.number, copied=text))

    def post_display_hook(self) -> None:
        if not self._frame_is_due:
            self._frame_is_due = True
            self.set_timer(_FRAME_SECONDS, self._send_frame)

    def _send_frame(self) -> None:
        self._frame_is_due = False
        if len(self.screen_stack) > 1:
            strips = self.screen._compositor.render_strips()  # Textual has no public way to a screen's lines
            frame = Frame(self._asked.number, tuple(tuple(map(_span, strip.simplify())) for strip in strips))
            if frame != self._sent:
                self._sent = frame
                self._send(frame)


def _span(segment: Segment) -> Span:
    style = segment.style or Style()
    flags = sum(1 << bit for bit, name in enumerate(STYLES) if getattr(style, name))
    return Span(segment.text, _rgb(style.color), _rgb(style.bgcolor), flags)


def _rgb(colour: Color | None) -> int | None:
    return None if not colour or colour.is_default else int.from_bytes(bytes(colour.get_truecolor()))
