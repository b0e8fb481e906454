"""A list of rows under headings, with a cursor that passes over the headings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.table import Table
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import OptionList
from textual.widgets.option_list import Option

_Item = TypeVar("_Item")
Row = tuple[_Item, Text, Text]  # what the row stands for, and its two columns


class GroupedList(OptionList, Generic[_Item]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    def __init__(self, first_column: int, id: str) -> None:
        super().__init__(id=id, markup=False, compact=True)
        self._first_column = first_column
        self._items: list[_Item | None] = []  # by option

    @property
    def item(self) -> _Item | None:
        """Return what the row at the cursor stands for."""
        return None if self.highlighted is None else self._items[self.highlighted]

    def fill(self, groups: Mapping[str, Sequence[Row[_Item]]], keep_place: bool = False) -> None:
        place = self.highlighted if keep_place else None
        self._items = []
        options: list[Option] = []
        for heading, rows in groups.items():
            gap = "\n" if options else ""
            options += [Option(Text(gap + heading), disabled=True), *self._options_for(rows)]
            self._items += [None, *(item for item, _, _ in rows)]
        self.set_options(options)
        if options:
            self.highlighted = place or 1

    def _options_for(self, rows: Iterable[Row[_Item]]) -> Iterable[Option]:
        for _, left, right in rows:
            table = Table.grid(padding=(0, 1))
            table.add_column(width=self._first_column, overflow="fold")
            table.add_column(overflow="fold")
            table.add_row(left, right)
            yield Option(table)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index == 1:  # The first heading would stay out of sight.
            self.scroll_home(animate=False)
