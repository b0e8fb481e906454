"""Changing config.toml from the monitor. Each row, its help and its choices come from the setting's declaration."""

from collections.abc import Mapping
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input, OptionList

from pitboard.control import settings
from pitboard.support.config import SWITCH
from pitboard.support.config_editing import plan_edit, value_typed
from pitboard.support.config_listing import Entry, entries_of, in_force, written
from pitboard.support.errors import PitboardError
from pitboard.support.text import one_line
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.confirm import ConfirmChange
from pitboard.tui.screens.page import BACK, Page
from pitboard.tui.widgets.filter_box import FilterBox
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.grouped_list import GroupedList, Row
from pitboard.tui.widgets.lines_view import LinesView

_KEY_COLUMN = 20


def offer_change(screen: MonitorScreen, values: Mapping[str, Any]) -> None:
    """Show the edit that gives these values, by dotted key, and make it on a yes. Raise PitboardError for a bad one."""
    question = _question(screen, values)
    if question:
        screen.app.push_screen(question)


def _question(screen: MonitorScreen, values: Mapping[str, Any]) -> ConfirmChange | None:
    home = screen.monitor.workspace.home
    edit = plan_edit(home.config_file, values)
    if not edit.changes:
        screen.say("The config is like that already.")
        return None

    def save() -> str:
        settings.save(home, edit)
        return "Saved."

    helps = [entry.help for entry in entries_of(edit.result) if entry.key in values]
    return ConfirmChange("Make this change?", [*helps, edit.path], edit.diff(), save)


def _explanation(entry: Entry, width: int) -> list[Line]:
    takes = f"Default: {written(entry.default)}."
    if entry.rule is not SWITCH:
        takes = f"It takes {entry.rule.wanted}. {takes}"
    return [*wrap(entry.help, width), *wrap(takes, width, "dim")]


def _row(entry: Entry) -> Row[Entry]:
    name = one_line(entry.key.removeprefix(f"{entry.section.name}."))
    value = one_line(written(entry.value))
    if entry.is_from_file:
        return entry, Text(name), Text(f"{value} *", "bold yellow")
    return entry, Text(name), Text(value)


class SettingsScreen(MonitorScreen):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "change", tooltip="Change the setting at the cursor"),
        Binding("d", "default", tooltip="Take it out of the file, so that its default holds"),
        Binding("slash", "filter", tooltip="Find a setting by its name or its help"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._entries: list[Entry] = []
        self._fault = ""
        self._words = ""
        self._top = LinesView(self._draw_top, "top")
        self._list: GroupedList[Entry] = GroupedList(_KEY_COLUMN, "page")
        self._about = LinesView(self._draw_about, "about")

    def compose(self) -> ComposeResult:
        yield from (self._top, self._list, self._about, FittedFooter())

    def on_mount(self) -> None:
        self.board_changed()

    def board_changed(self) -> None:
        """Read the file again, since it may have been edited elsewhere."""
        try:
            entries, fault = in_force(self.monitor.workspace.home.config_file), ""
        except PitboardError as error:
            entries, fault = entries_of(self.monitor.board.config), str(error)
        if (entries, fault) != (self._entries, self._fault):
            keep_place = len(entries) == len(self._entries)
            self._entries, self._fault = entries, fault
            self._fill(keep_place)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        entry = self._list.item
        if action == "default":
            return bool(entry and entry.is_from_file)
        return action != "change" or bool(entry)

    def keys_now(self) -> dict[str, str]:
        if self.focused is not self._list:
            return {}
        return {"select": "change", "default": "default", "filter": "find", "back": "back", "help": "help"}

    def _fill(self, keep_place: bool = False) -> None:
        groups: dict[str, list[Row[Entry]]] = {}
        for entry in self._entries:
            if self._words.lower() in f"{entry.key} {entry.help}".lower():
                heading = f"[{one_line(entry.section.name)}] {entry.section.help}"
                groups.setdefault(heading, []).append(_row(entry))
        self._list.fill(groups, keep_place)
        self._top.redraw()
        self.on_option_list_option_highlighted()

    def _draw_top(self, width: int) -> list[Line]:
        lines = [[span("Settings", "bold"), span("  * is from your file", "dim")]]
        if self._words:
            lines += wrap(f"Only “{one_line(self._words)}”", width, "cyan")
        if self._fault:
            lines += wrap(self._fault, width, "red")
        return lines

    def _draw_about(self, width: int) -> list[Line]:
        entry = self._list.item
        if not entry:
            return wrap("No setting matches. `pitboard config set` adds a host, an account or a price.", width)
        return _explanation(entry, width)

    def on_option_list_option_highlighted(self) -> None:
        self._about.redraw()
        self.refresh_bindings()

    def on_option_list_option_selected(self) -> None:
        self.action_change()

    def action_change(self) -> None:
        entry = self._list.item
        if not entry or not self.is_active:
            return
        if entry.rule is SWITCH:
            with self.acting():
                offer_change(self, {entry.key: not entry.value})
        else:
            self.app.push_screen(ValueScreen(entry))

    def action_default(self) -> None:
        if self._list.item:
            with self.acting():
                offer_change(self, {self._list.item.key: None})

    async def action_filter(self) -> None:
        box = FilterBox(self._words, self._filter, "a setting's name, or a word of its help")
        await self.mount(box, before=self.query_one(FittedFooter))
        self.set_focus(box)

    def _filter(self, words: str) -> None:
        self._words = words
        self._fill()
        if not self.focused:
            self.set_focus(self._list)


class ValueScreen(Page):
    """It asks for one setting's new value: from a list if it has choices, and else as text."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "back", key_display="esc", tooltip="Back, with nothing changed")
    ]

    def __init__(self, entry: Entry) -> None:
        super().__init__()
        self._entry = entry

    def draw_top(self, width: int) -> list[Line]:
        return [*wrap(self._entry.key, width, "bold"), *_explanation(self._entry, width)]

    def make_page(self) -> Widget:
        entry = self._entry
        if entry.rule.choices:
            choices = OptionList(*map(written, entry.rule.choices), id="page", markup=False, compact=True)
            choices.highlighted = entry.rule.choices.index(entry.value)
            return choices
        if isinstance(entry.value, str):
            return Input(entry.value, id="page", compact=True)
        return Input(written(entry.value) if entry.is_set else "", id="page", compact=True)

    def keys_now(self) -> dict[str, str]:
        return {"select": "choose", "submit": "go on", "back": "back"}

    def action_scroll(self, lines: int) -> None:
        if isinstance(self.page, OptionList):
            self.page.highlighted = ((self.page.highlighted or 0) + lines) % self.page.option_count

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        with self.acting():
            self._offer(self._entry.rule.choices[event.option_index])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        typed = event.value.strip()
        with self.acting():
            if not typed:
                self._offer(None)
            elif isinstance(self._entry.value, str):
                self._offer(typed)
            else:
                self._offer(value_typed(self._entry.key, typed))

    def _offer(self, value: Any) -> None:
        if not self.is_active:
            return
        question = _question(self, {self._entry.key: value})
        if question:
            self.app.switch_screen(question)
        else:
            self.action_back()
