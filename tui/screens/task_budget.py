"""Giving one agent a budget of its own for each task."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from pitboard.board.model import AgentView
from pitboard.control.processes import OwnTaskBudget
from pitboard.support.config import Budget, budget_with
from pitboard.support.config_editing import value_typed
from pitboard.tui.drawing.lines import Line, span, wrap
from pitboard.tui.screens.page import Page

_FIELDS = {
    "task_percent": ("Percent", "of the 5-hour window, on a plan"),
    "task_usd": ("Dollars", "with an API key"),
    "task_action": ("Then", "alert or hold"),
}


class _Value(Input):
    # It has its own key, because one that the screen took first would overtake a digit typed just before it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.save", "save")]


class TaskBudgetScreen(Page):
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    TaskBudgetScreen {
        Horizontal { height: 1; }
        Label { width: 9; text-style: bold; }
        Input { width: 12; }
        .aside { padding-left: 9; color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "next", key_display="↓"),
        Binding("up", "app.focus_previous", show=False),
        Binding("escape", "back", "back", key_display="esc", tooltip="Back, with nothing changed"),
    ]

    def __init__(self, agent: AgentView, save: Callable[[OwnTaskBudget], None]) -> None:
        super().__init__()
        self._save = save
        self._agent = agent
        self._inputs: dict[str, Input] = {}

    def draw_top(self, width: int) -> list[Line]:
        about = f"For each task of {self._agent.name}, with its subagents. 0 is off; an empty box follows the config."
        return [[span("Task budget", "bold")], *wrap(about, width, "dim")]

    def make_page(self) -> Widget:
        usual = self.monitor.board.config.budget._asdict()
        own = self._agent.task_budget.chosen
        rows: list[Widget] = []
        for key, (label, meaning) in _FIELDS.items():
            box = _Value(_shown(own.get(key, "")), placeholder=_shown(usual[key]), compact=True, max_length=12)
            self._inputs[key] = box
            rows += [Horizontal(Label(label), box), Static(meaning, classes="aside")]
        return VerticalScroll(*rows, id="page", can_focus=False)

    def action_save(self) -> None:
        with self.acting():
            typed = {key: box.value.strip(" $%") for key, box in self._inputs.items()}
            values = {key: value_typed(f"budget.{key}", text) for key, text in typed.items() if text}
            budget_with(Budget(), values)  # A wrong value is refused here, while it can still be mended.
            self.action_back()
            self._save(OwnTaskBudget(**values))


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
