"""The monitor: it hands each new board to the screen on top, and tells the user of new warnings."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from pitboard.board.alerts import Alerts
from pitboard.board.feed import Feed
from pitboard.board.model import Board
from pitboard.ledger.workspace import Workspace
from pitboard.support.errors import PitboardError
from pitboard.tui import theme
from pitboard.tui.screens.base import BoardApp, MonitorScreen
from pitboard.tui.screens.board import ENDED_COUNTS, BoardScreen


class NewBoard(Message):
    """Carries nothing, so that a busy screen skips straight to the latest board."""


class Monitor(BoardApp):
    CSS_PATH = "pitboard.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "switch_theme", show=False, tooltip="Light or dark"),
        Binding("q,ctrl+c", "quit", "quit", show=False, key_display="q", tooltip="Quit; rotations go on"),
        Binding("question_mark", "help", "help", tooltip="This help"),
    ]

    def __init__(self, workspace: Workspace, title: str = "Pitboard") -> None:
        super().__init__()
        self.title = title
        self.animation_level = "none"
        self.feed = Feed(workspace, self._receive, ENDED_COUNTS[0])
        self.board = self._latest = Board(workspace.clock(), workspace.config)
        self._warned_of_loss = False
        self.alerts = Alerts(since=self.board.now)
        self.ansi_theme_dark, self.ansi_theme_light = theme.ANSI_DARK, theme.ANSI_LIGHT
        for each in theme.THEMES:
            self.register_theme(each)
        self.theme = workspace.config.display.theme

    def get_default_screen(self) -> BoardScreen:
        return BoardScreen()

    def on_load(self) -> None:
        self.board = self.feed.known()

    def on_ready(self) -> None:
        self.call_after_refresh(self.feed.start)  # so that its first sweep does not hold up the first frame

    def on_unmount(self) -> None:
        self.feed.stop()

    def _receive(self, board: Board) -> None:
        self._latest = board
        self.post_message(NewBoard())

    def on_new_board(self) -> None:
        if self.board is self._latest or not self.screen_stack:  # one may arrive as the app closes
            return
        self.board = self._latest
        if isinstance(self.screen, MonitorScreen):
            self.screen.board_changed()
        news, wanted = self.alerts.news(self.board), self.board.config.alerts
        for alert in news if wanted.notify else ():
            self.notify(f"{alert.title}\n{alert.message}", severity="warning", markup=False)
        if wanted.bell and any(alert.rings for alert in news):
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
