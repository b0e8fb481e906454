"""The line in which a filter is typed. It is there only while it has the keys."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input


class FilterBox(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "close", "keep"),
        Binding("escape", "close(False)", "clear"),
    ]

    def __init__(self, words: str, apply: Callable[[str], None], hint: str) -> None:
        super().__init__(words, hint, compact=True, max_length=200)
        self._apply = apply

    def on_input_changed(self) -> None:
        if self.has_focus:
            self._apply(self.value)

    def action_close(self, keep: bool = True) -> None:
        self.screen.set_focus(None)
        self._apply(self.value if keep else "")
        self.remove()
