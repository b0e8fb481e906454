"""A screen that another host runs: see tui/hosted.py. Here it is only text in colours."""

import time
from contextlib import suppress
from functools import lru_cache

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.message import Message

from pitboard.network.hosts.messages import STYLES, Frame, Gesture, OpenScreen, ScreenAction, ScreenInput
from pitboard.support.errors import PitboardError
from pitboard.tui.drawing.lines import span
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.widgets.lines_view import LinesView

_COPY_SECONDS = 5  # a host may fill the clipboard only this soon after the key that copies


class NewFrame(Message):
    """None says that the connection has ended."""

    def __init__(self, frame: Frame | None) -> None:
        super().__init__()
        self.frame = frame


class HostScreen(MonitorScreen):
    DEFAULT_CSS = "HostScreen > LinesView { height: 1fr; }"

    def __init__(self, host: str, session: str, action: ScreenAction, at: float | None = None) -> None:
        super().__init__()
        self._host = host
        self._session = session
        self._action = action
        self._at = at
        self._view = LinesView()
        self._number: int | None = None
        self._copy_asked = float("-inf")
        self._is_shown = False

    def compose(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self._view.show([[span(f" Opening on {self._host}…", "dim")]])
        asked = OpenScreen(0, self._session, self._action, *self.app.size, self.app.theme, self._at)
        try:
            self._number = self.monitor.hosts.open_screen(
                self._host, asked, lambda frame: self.post_message(NewFrame(frame))
            )
        except PitboardError as error:
            self._give_up(error)

    def on_unmount(self) -> None:
        self._send(Gesture.LEAVE)

    def _send(self, gesture: Gesture, name: str = "", text: str = "", x: int = 0, y: int = 0) -> None:
        if self._number is not None:
            with suppress(PitboardError):  # as the monitor closes
                self.monitor.hosts.send(self._host, ScreenInput(self._number, gesture, name, text, x, y))

    def _give_up(self, error: PitboardError) -> None:
        self.complain(error)
        self.call_later(self.action_back)

    def on_new_frame(self, message: NewFrame) -> None:
        if not (frame := message.frame):
            self._give_up(PitboardError(f"The connection to {self._host} ended.", "Edits are saved there."))
        elif frame.refusal:
            self._give_up(PitboardError(f"{self._host}: {frame.refusal}"))
        elif frame.is_last:
            self.action_back()
        elif frame.lines:
            self._is_shown = True
            self._view.show([[Segment(part.text, _style(*part[1:])) for part in line] for line in frame.lines])
        elif frame.copied and time.monotonic() - self._copy_asked < _COPY_SECONDS:
            self._copy_asked = float("-inf")
            self.app.copy_to_clipboard(frame.copied)

    def on_key(self, event: events.Key) -> None:
        """Ctrl+C always leads back, and so does Esc while the host does not answer."""
        event.stop()
        event.prevent_default()
        is_stale = any(host.cause for host in self.monitor.board.hosts if host.name == self._host)
        if event.key == "ctrl+c" or (event.key == "escape" and (is_stale or not self._is_shown)):
            self.action_back()
        elif is_stale:
            self.say(f"{self._host} does not answer. Esc goes back.")
        else:
            self._copy_asked = time.monotonic() if event.key == "c" else self._copy_asked
            self._send(Gesture.KEY, event.key, event.character or "")

    def on_paste(self, event: events.Paste) -> None:
        self._send(Gesture.PASTE, text=event.text)

    def on_resize(self, event: events.Resize) -> None:
        self._send(Gesture.RESIZE, x=event.size.width, y=event.size.height)

    def on_click(self, event: events.Click) -> None:
        self._send(Gesture.CLICK, x=event.screen_x, y=event.screen_y)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._send(Gesture.SCROLL_UP, x=event.screen_x, y=event.screen_y)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._send(Gesture.SCROLL_DOWN, x=event.screen_x, y=event.screen_y)


@lru_cache(maxsize=512)
def _style(colour: int | None, background: int | None, flags: int) -> Style:
    colours = (None if rgb is None else Color.from_rgb(*(rgb & 0xFFFFFF).to_bytes(3)) for rgb in (colour, background))
    names = " ".join(name for bit, name in enumerate(STYLES) if flags >> bit & 1)
    return Style.from_color(*colours) + Style.parse(names or "none")
