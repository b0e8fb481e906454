"""Changing config.toml from the monitor: the budgets, and what replay recommends."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from pitboard.control import settings
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.replay.outcomes import replay
from pitboard.reports.replay.page import replay_page
from pitboard.support.config_editing import ConfigEdit, as_toml, plan_edit, value_typed
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.page import BACK, Page
from pitboard.tui.screens.reports import ReportScreen
from pitboard.usage.budgets import BudgetKind

_FIELDS = {
    **{f"budget.{kind}": kind.label for kind in BudgetKind},
    "budget.warn_at": "the part of a budget at which it is near",
    "budget.action": "warn or rotate",
    "rotation.on_cold_return": "ask, rotate or off",
}


def offer_change(screen: MonitorScreen, values: Mapping[str, Any]) -> None:
    edit = plan_edit(screen.monitor.workspace.home.config_file, values)
    if edit.changes:
        screen.app.push_screen(ConfirmConfig(edit))
    else:
        screen.say("The config already has these settings.")


class ConfirmConfig(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "apply", "yes, change it", tooltip="Make this change"),
        Binding("n", "back", show=False),
        BACK,
    ]

    def __init__(self, edit: ConfigEdit) -> None:
        super().__init__()
        self._edit = edit

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Make this change?", "bold")], *wrap(self._edit.path, width, "dim")]

    def draw_page(self, width: int) -> list[Line]:
        styles = {"+": "green", "-": "red"}
        return [line for row in self._edit.diff() for line in wrap(row, width, styles.get(row[:1], "dim"))]

    def action_apply(self) -> None:
        with self.acting():
            settings.save(self.monitor.workspace.home, self._edit)
            self.say("Saved. The board and running agents follow it from now on.")
            self.app.screen_stack[0].pop_until_active()


class _Value(Input):
    # Its own key, because one that the screen took first would overtake a digit typed just before it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.review", "save")]


class BudgetsScreen(Page):
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    BudgetsScreen {
        Horizontal { height: 1; }
        Label { width: 21; text-style: bold; }
        Input { width: 1fr; max-width: 18; }
        .aside { padding-left: 2; color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "next", key_display="↓"),
        Binding("up", "app.focus_previous", show=False),
        Binding("escape", "back", "back", key_display="esc", tooltip="Back, with nothing changed"),
    ]

    def compose(self) -> ComposeResult:
        config = self.monitor.workspace.config
        values = {key: attrgetter(key)(config) for key in _FIELDS}
        self._before = {key: value if isinstance(value, str) else as_toml(value) for key, value in values.items()}
        self._inputs = {key: _Value(text, compact=True, max_length=30) for key, text in self._before.items()}
        yield from super().compose()

    def make_page(self) -> Widget:
        rows: list[Widget] = []
        for key, meaning in _FIELDS.items():
            rows += [Horizontal(Label(key.partition(".")[2]), self._inputs[key]), Static(meaning, classes="aside")]
        return VerticalScroll(*rows, id="page", can_focus=False)

    def draw_top(self, width: int) -> list[Line]:
        return [[span("Budgets", "bold")], *wrap("For every agent. 0 switches a budget off.", width, "dim")]

    def action_review(self) -> None:
        with self.acting():
            typed = {key: box.value.strip() for key, box in self._inputs.items()}
            changed = {key: text for key, text in typed.items() if text != self._before[key]}
            offer_change(self, {key: value_typed(key, text) if text else None for key, text in changed.items()})


class ReplayScreen(ReportScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "apply", "apply", tooltip="Show the recommended change to config.toml, and make it on a yes")
    ]

    def __init__(self) -> None:
        super().__init__("Replay", _advice, ("7d", "30d", "90d", "all"), first=1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return isinstance(self.result, _Advice) if action == "apply" else super().check_action(action, parameters)

    def action_apply(self) -> None:
        if isinstance(self.result, _Advice):
            with self.acting():
                offer_change(self, self.result.settings)


class _Advice(Group):
    """A page that recommends something."""

    def __init__(self, page: RenderableType, settings: Mapping[str, Any]) -> None:
        super().__init__(page)
        self.settings = settings


def _advice(workspace: Workspace, scope: Scope) -> RenderableType:
    found = replay(workspace, scope, [])
    page = replay_page(found, "Press a to make this change.")
    return _Advice(page, found.settings()) if found.recommended else page
