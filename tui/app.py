"""The monitor: it hands each new board to the screen on top, and tells the user of alerts."""

import asyncio
import os
from collections.abc import Iterator
from typing import Any, ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.reactive import Reactive
from textual.screen import Screen

from pitboard.alerts import outbox
from pitboard.alerts.outbox import AlertKind
from pitboard.board.arrangement import waiting
from pitboard.board.model import Board
from pitboard.ledger.workspace import Workspace
from pitboard.network.feed import NetworkFeed
from pitboard.support import background, own_command
from pitboard.support.errors import PitboardError
from pitboard.support.text import plain
from pitboard.system import SYSTEM
from pitboard.tui import theme
from pitboard.tui.announcer import Announcement, Announcer
from pitboard.tui.key_presses import KeyPresses
from pitboard.tui.keys import described_keys
from pitboard.tui.screens.base import BoardApp, MonitorScreen
from pitboard.tui.screens.board import ENDED_COUNTS, BoardScreen
from pitboard.tui.screens.palette import Palette
from pitboard.tui.screens.timeline_offer import TimelineOffer

_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b]2;\x07\x1b[23;2t"  # a terminal that saves none gets an empty one
_SIGNAL_STATUS = 128  # a process that a signal ends exits with this plus the signal's number
_HANG_UP = 1  # the number of SIGHUP, which Windows has no name for
_TERMINAL_CHECK_SECONDS = 2
_STDIN, _STDOUT, _STDERR = 0, 1, 2
# The board already shows these on the agent's pane, which a message would only cover.
_ON_THE_BOARD = (
    AlertKind.NEEDS_YOU,
    AlertKind.FINISHED,
    AlertKind.BUDGET,
    AlertKind.ROTATION,
    AlertKind.TASK_BUDGET,
    AlertKind.HELD,
)


def terminal_title(name: str, board: Board) -> str:
    count = len(waiting(board.current))
    return f"({count}) {name}" if count else name


class NewBoard(Message):
    """Says that there is a new board. It does not carry one, so that a busy screen skips straight to the latest."""


class Announce(Message):
    def __init__(self, news: Announcement) -> None:
        super().__init__()
        self.news = news


class Monitor(BoardApp):
    CSS_PATH = "pitboard.tcss"
    ansi_theme_dark = Reactive(theme.ANSI_DARK, init=False)
    ansi_theme_light = Reactive(theme.ANSI_LIGHT, init=False)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "switch_theme", show=False, tooltip="Light or dark"),
        Binding("q,ctrl+c", "quit", "quit", show=False, key_display="q", tooltip="Quit; rotations go on"),
        Binding("question_mark", "help", "help", tooltip="This help"),
    ]

    def __init__(self, workspace: Workspace, title: str = "Pitboard") -> None:
        super().__init__()
        self.title = title
        self.animation_level = "none"
        self.feed = NetworkFeed(workspace, self._receive, ENDED_COUNTS[0])
        self.board = self._latest = Board(workspace.clock(), workspace.config)
        self._warned_of_loss = False
        self._announcer = Announcer(since=self.board.now)
        self._key_presses = KeyPresses(self.feed)
        self._timeline_offer = TimelineOffer(workspace)
        self._terminal_title = ""
        for each in theme.THEMES:
            self.register_theme(each)
        if self.console.color_system == "256" and os.isatty(_STDOUT):
            self.register_theme(theme.DARK_OF_256)
        # Changing the theme has every style parsed once more, so the usual one is put in place without a change.
        self.set_reactive(Monitor.theme, "dark")
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = workspace.config.display.theme

    def get_default_screen(self) -> MonitorScreen:
        return BoardScreen(self._timeline_offer)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self._key_presses.note()
            self._timeline_offer.note_key()
        elif isinstance(event, events.MouseEvent) and self._is_on_gone_widget(event):
            return
        await super().on_event(event)

    def _is_on_gone_widget(self, event: events.MouseEvent) -> bool:
        """Return whether the mouse is on a widget that was removed. Textual keeps its place until the next frame."""
        if event.is_forwarded:
            return False
        return not all(widget.is_attached for widget, _ in self.screen.get_widgets_at(event.x, event.y))

    def copy_to_clipboard(self, text: str) -> None:
        """Ask both the terminal and the system, since Terminal.app ignores the request."""
        super().copy_to_clipboard(text)
        self.has_surely_copied = not self.is_headless and SYSTEM.copy(text)

    def on_load(self) -> None:
        self.feed.publish_known()
        self.board = self._latest  # so that the first frame has it, and it is drawn only once

    def on_ready(self) -> None:
        self.call_after_refresh(self.feed.start)  # so that its first sweep does not hold up the first frame
        if warning := own_command.warning():
            self.notify(plain(warning), severity="warning", timeout=15, markup=False)
        if not self.is_headless:
            for number in SYSTEM.leaving_signals:
                asyncio.get_running_loop().add_signal_handler(number, self._leave, number)
            self.set_interval(_TERMINAL_CHECK_SECONDS, self._check_terminal)
            self._write(_SAVE_TITLE)
            self._retitle()

    def _check_terminal(self) -> None:
        """Leave if the terminal has closed without a signal, since Textual would read from it without pause."""
        if not os.isatty(_STDIN):
            self._leave(_HANG_UP)

    def _leave(self, signal_number: int) -> None:
        if not os.isatty(_STDIN):  # Textual's writer dies of a failed write, and its exit would wait for it
            for descriptor in (_STDOUT, _STDERR):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        for screen in self.screen_stack:
            if isinstance(screen, MonitorScreen):
                with background.logging_faults(self.workspace.home, "monitor"):
                    screen.before_quitting()
        self.exit(return_code=_SIGNAL_STATUS + signal_number)

    def _write(self, sequence: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(sequence)

    def _retitle(self) -> None:
        title = terminal_title(self.title, self.board)
        if title != self._terminal_title:
            self._terminal_title = title
            self._write(f"\x1b]2;{title}\x07")

    def on_unmount(self) -> None:
        self._write(_RESTORE_TITLE)
        self.feed.stop()

    def _receive(self, board: Board) -> None:
        self._latest = board
        self.post_message(NewBoard())
        if self.feed.is_alive():  # the board known at the start may be days old
            with background.logging_faults(self.workspace.home, "alerts"):
                news = self._announcer.news(self.workspace, board)
                if news.alerts:
                    self.post_message(Announce(news))

    def on_new_board(self) -> None:
        if self.board is self._latest or not self.screen_stack:  # one may arrive as the app closes
            return
        if self._latest.config.display.theme != self.board.config.display.theme:
            self.theme = self._latest.config.display.theme
        self.board = self._latest
        if isinstance(self.screen, MonitorScreen):
            self.screen.board_changed()
        self._retitle()

    def on_announce(self, message: Announce) -> None:
        """Show a message for each alert that the screen does not show already, and ring."""
        if not self.screen_stack:
            return
        wanted = self.board.config.alerts
        alerts = message.news.alerts
        if isinstance(self.screen, BoardScreen):
            alerts = [alert for alert in alerts if alert.kind not in _ON_THE_BOARD]
        if wanted.notify:
            for alert, _ in outbox.as_messages(alerts):
                self.notify(f"{alert.title}\n{alert.message}", severity="warning", markup=False)
        if wanted.bell and message.news.rings:
            self.bell()

    def get_key_display(self, binding: Binding) -> str:
        if binding.key_display:
            return binding.key_display
        return "enter" if binding.key == "enter" else super().get_key_display(binding)

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for key in described_keys(screen):
            if key.is_usable:
                yield SystemCommand(key.binding.tooltip, f"key: {self.get_key_display(key.binding)}", key.run)
        if isinstance(screen, MonitorScreen):
            for title, command in screen.commands().items():
                # The palette reads markup, and no escape covers every bracket.
                yield SystemCommand(title.replace("[", "(").replace("]", ")"), "", command)

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, Palette):
            self.push_screen(Palette(id="--command-palette"))

    def action_help(self) -> None:
        from pitboard.tui.screens.help import HelpScreen  # Its list would delay the first frame.

        if isinstance(self.screen, MonitorScreen):
            self.push_screen(HelpScreen(self.screen))

    async def action_quit(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, MonitorScreen):
                try:
                    screen.before_quitting()
                except (PitboardError, OSError) as error:
                    if not self._warned_of_loss:
                        self._warned_of_loss = True
                        screen.complain(PitboardError(f"Your edits are not saved: {error}", "Quit again to drop them."))
                        return
        self.exit()

    def _fatal_error(self) -> None:
        """Print the traceback without the local variables that Textual would add, since they hold transcript text."""
        from rich.traceback import Traceback  # It would add a twentieth to the time that the monitor takes to start.

        self._exit_renderables.append(Traceback(show_locals=False))
        self._close_messages_no_wait()
