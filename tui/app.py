"""The monitor: it hands each new board to the screen on top, and tells the user of alerts."""

import asyncio
import os
import signal
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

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
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.tui import theme
from pitboard.tui.announcer import Announcement, Announcer
from pitboard.tui.screens.base import BoardApp, MonitorScreen
from pitboard.tui.screens.board import ENDED_COUNTS, BoardScreen

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;\x07\x1b[23;2t"  # a terminal that saves none gets an empty one
_ON_THE_BOARD = (AlertKind.NEEDS_YOU, AlertKind.FINISHED, AlertKind.BUDGET, AlertKind.ROTATION)


def terminal_title(name: str, board: Board) -> str:
    count = len(waiting(board.current))
    return f"({count}) {name}" if count else name


class NewBoard(Message):
    """Carries nothing, so that a busy screen skips straight to the latest board."""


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
        self._terminal_title = ""
        for each in theme.THEMES:
            self.register_theme(each)
        # Changing the theme has every style parsed once more, so the usual one is put in place without a change.
        self.set_reactive(Monitor.theme, "dark")
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = workspace.config.display.theme

    def get_default_screen(self) -> MonitorScreen:
        return BoardScreen()

    def on_load(self) -> None:
        self.feed.publish_known()
        self.board = self._latest  # so that the first frame has it, and it is drawn only once

    def on_ready(self) -> None:
        self.call_after_refresh(self.feed.start)  # so that its first sweep does not hold up the first frame
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._leave, 128 + number)
            self.set_interval(2, self._check_terminal)
            self._write(_SAVE_TITLE)
            self._retitle()

    def _check_terminal(self) -> None:
        """A terminal can close without a signal, and Textual would then read from it without pause."""
        if not os.isatty(0):
            self._leave(128 + signal.SIGHUP)

    def _leave(self, status: int) -> None:
        if not os.isatty(0):  # Textual's writer dies of a failed write, and its exit would wait for it
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        for screen in self.screen_stack:
            if isinstance(screen, MonitorScreen):
                with background.logging_faults(self.workspace.home, "monitor"):
                    screen.before_quitting()
        self.exit(return_code=status)

    def _write(self, sequence: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(sequence)

    def _retitle(self) -> None:
        if (title := terminal_title(self.title, self.board)) != self._terminal_title:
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
                if (news := self._announcer.news(self.workspace, board)).alerts:
                    self.post_message(Announce(news))

    def on_new_board(self) -> None:
        if self.board is self._latest or not self.screen_stack:  # one may arrive as the app closes
            return
        self.board = self._latest
        if isinstance(self.screen, MonitorScreen):
            self.screen.board_changed()
        self._retitle()

    def on_announce(self, message: Announce) -> None:
        """A message would only cover an agent that says the same."""
        if not self.screen_stack:
            return
        wanted, on_board = self.board.config.alerts, isinstance(self.screen, BoardScreen)
        news = [alert for alert in message.news.alerts if not (on_board and alert.kind in _ON_THE_BOARD)]
        for alert, _ in outbox.as_messages(news) if wanted.notify else ():
            self.notify(f"{alert.title}\n{alert.message}", severity="warning", markup=False)
        if wanted.bell and message.news.rings:
            self.bell()

    def get_key_display(self, binding: Binding) -> str:
        return binding.key_display or ("enter" if binding.key == "enter" else super().get_key_display(binding))

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"

    def _described_keys(self, screen: Screen[Any]) -> Iterator[tuple[Screen[Any] | BoardApp, Binding]]:
        """Each with what answers it. A screen's key hides the app's."""
        taken: set[str] = set()
        owners: list[tuple[Screen[Any] | BoardApp, type]] = [(screen, kind) for kind in type(screen).__mro__]
        for owner, kind in [*owners, (self, Monitor)]:
            for binding in vars(kind).get("BINDINGS", ()):
                if isinstance(binding, Binding):
                    if binding.tooltip and binding.key.split(",")[0] not in taken:
                        yield owner, binding
                    taken.update(binding.key.split(","))

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        active = {each.binding.action for each in screen.active_bindings.values()}
        for owner, binding in self._described_keys(screen):
            if binding.action in active:
                run = partial(self.run_action, binding.action, owner)
                yield SystemCommand(binding.tooltip, f"key: {self.get_key_display(binding)}", run)
        for title, command in (screen.commands() if isinstance(screen, MonitorScreen) else {}).items():
            # The palette reads markup, and no escape covers every bracket.
            yield SystemCommand(title.replace("[", "(").replace("]", ")"), "", command)

    def action_help(self) -> None:
        from pitboard.tui.screens.help import HelpScreen

        keys = {self.get_key_display(binding): binding.tooltip for _, binding in self._described_keys(self.screen)}
        self.push_screen(HelpScreen(keys))

    async def action_quit(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, MonitorScreen):
                try:
                    screen.before_quitting()
                except (PitboardError, OSError) as error:
                    if not self._warned_of_loss:
                        self._warned_of_loss = True
                        screen.complain(PitboardError(f"Your edits are not saved: {error}\nQuit again to drop them."))
                        return
        self.exit()

    def _fatal_error(self) -> None:
        """Without local variables, which Textual would print and which hold transcript text."""
        from rich.traceback import Traceback

        self._exit_renderables.append(Traceback(show_locals=False))
        self._close_messages_no_wait()
