"""A change to a file, shown before it is made."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.tui.drawing.lines import Line, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.page import BACK, Page

_COLOURS = {"+": "green", "-": "red"}


def diff_lines(diff: Iterable[str], width: int) -> list[Line]:
    return [line for row in diff for line in wrap(row, width, _COLOURS.get(row[:1], "dim"))]


class ConfirmChange(Page):
    """`apply` makes the change and returns what to say. It may raise PitboardError."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "apply", "yes, change it", tooltip="Make this change"),
        Binding("n", "back", show=False),
        BACK,
    ]

    def __init__(self, title: str, notes: Sequence[str], diff: Sequence[str], apply: Callable[[], str]) -> None:
        super().__init__()
        self._heading, self._notes, self._diff, self._apply = title, notes, diff, apply

    def draw_top(self, width: int) -> list[Line]:
        return wrap(self._heading, width, "bold")

    def draw_page(self, width: int) -> list[Line]:
        notes = [line for sentence in self._notes for line in wrap(sentence, width)]
        return [*notes, [], *diff_lines(self._diff, width)]

    def action_apply(self) -> None:
        if not self.is_active:  # A second y must not make the change again.
            return
        with self.acting():
            self.say(self._apply())
            self.action_back()
            if isinstance(self.app.screen, MonitorScreen):
                self.app.screen.change_made()
