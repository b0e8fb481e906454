"""What screens share: the latest board, work off the main thread, and faults shown as words."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

from textual.app import App
from textual.screen import Screen

from pitboard.board.feed import Feed
from pitboard.board.model import AgentView, Board
from pitboard.ledger.workspace import Workspace
from pitboard.network.feed import NetworkFeed
from pitboard.support import own_command
from pitboard.support.errors import PitboardError
from pitboard.support.text import plain
from pitboard.tui.keys import AGENT_GROUPS, ANYWHERE, REPORTS, THIS_SCREEN

if TYPE_CHECKING:
    from pitboard.network.hosts.pool import Hosts

_Result = TypeVar("_Result")


class BoardApp(App[None]):
    """What a screen may ask of the monitor."""

    feed: Feed
    board: Board
    wants_demo = False
    has_surely_copied = False  # A terminal does not say whether it has.
    is_for_another_machine = False

    @property
    def workspace(self) -> Workspace:
        return self.feed.workspace

    @property
    def hosts(self) -> "Hosts":
        if isinstance(self.feed, NetworkFeed) and self.feed.hosts:
            return self.feed.hosts
        raise PitboardError("No other host is connected.")


class MonitorScreen(Screen[None]):
    KEY_GROUPS: ClassVar[tuple[str, ...]] = (THIS_SCREEN, *AGENT_GROUPS, REPORTS, ANYWHERE)  # in the order of `?`

    @property
    def monitor(self) -> BoardApp:
        assert isinstance(self.app, BoardApp)
        return self.app

    def commands(self) -> dict[str, Callable[[], object]]:
        """Return what the command palette offers, beyond what has a key."""
        return {}

    def board_changed(self) -> None:
        """Take in a new board. This is called while the screen is on top."""

    def change_made(self) -> None:
        """Take in that the user has just agreed to a change of a setting."""

    def before_quitting(self) -> None:
        """Save whatever must not be lost."""

    def on_screen_resume(self) -> None:
        self.board_changed()

    def find(self, key: str) -> AgentView | None:
        return next((agent for agent in self.monitor.board.agents if agent.key == key), None)

    def say(self, words: str, seconds: float = 4) -> None:
        """Show a message. An answer to a key replaces the last one, so that they never pile up over the board."""
        self.app.clear_notifications()
        self.app.notify(plain(own_command.respelled(words)), timeout=seconds, markup=False)

    def complain(self, error: Exception) -> None:
        self.app.clear_notifications()
        self.app.notify(plain(own_command.respelled(str(error))), severity="error", timeout=10, markup=False)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Around something that the user asked for, which may be refused and may change the board."""
        try:
            yield
        except (PitboardError, OSError) as error:
            self.complain(error)
        self.monitor.feed.refresh()

    def load(
        self,
        work: Callable[[Workspace], _Result],
        then: Callable[[_Result], object],
        otherwise: Callable[[Exception], object] | None = None,
        group: str = "default",
    ) -> None:
        """Do work in a thread. Its outcome is dropped if the screen closes, or a later load of its group begins."""
        source = self.monitor.workspace

        def in_thread() -> _Result:
            with source.in_another_thread() as workspace:
                return work(workspace)

        async def follow() -> None:
            try:
                result = await asyncio.to_thread(in_thread)
            except (PitboardError, OSError) as error:
                finish = partial(otherwise or self.complain, error)
            else:
                finish = partial(then, result)
            # Textual cancels a closing screen's workers only after it has taken the screen's widgets away.
            if self.is_running:
                finish()

        self.run_worker(follow, group=group, exclusive=True)  # type: ignore[arg-type]

    def action_back(self) -> None:
        if self.is_active:
            self.app.pop_screen()
