"""Help, built from the bindings of the screen that asked for it. Enter runs the key at the cursor."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pitboard import __version__
from pitboard.board.model import AgentView
from pitboard.support.text import one_line
from pitboard.tui.drawing.lines import Line, span, spread
from pitboard.tui.keys import AGENT_GROUPS, ANYWHERE, THE_AGENT, DescribedKey, described_keys
from pitboard.tui.screens.agent_keys import AgentKeys
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.page import BACK
from pitboard.tui.widgets.footer import FittedFooter
from pitboard.tui.widgets.grouped_list import GroupedList, Row
from pitboard.tui.widgets.lines_view import LinesView

_KEY_COLUMN = 7
_ELSEWHERE = {
    "^p": "Search the commands and the agents",
    "click": "Select an agent, or press a key in the bar; twice opens an agent",
    "drag": "Select text on a page; ctrl+c copies it",
}
_MARKS = {
    "◆": "It waits for a permission, an answer or a review, or its task has used its budget",
    "■": "It has stopped on an error or a limit, or has died",
    "✓": "It has finished since you last looked",
    "‖": "Pitboard holds it before its next call",
    "● ○": "Working, and idle",
    "~": "Estimated or inferred. Other figures were reported by the agent's own tool",
    "?": "Unknown",
    "▲": "Red: a budget is spent and rotating saves real money soon, or the plan is nearly spent. Amber: nearly so",
    "△": "A budget is near or spent, but rotating would save little",
    "↻": "A rotation is under way",
    "↳": "A running subagent, with its context, calls and burn",
    "┊": "On a meter, where the reserve begins",
    "›": "What a guard did, or advises",
    "context": "Tokens that each call re-reads, of the size at which its tool compacts it",
    "calls": "Main-thread calls since the last rotation or compaction, against the budget",
    "lately": "The tools that it used last, the latest first; ✗ marks one that failed",
    "burn": "Over the last 30 minutes, with subagents: share of the plan's short window, and API prices",
}


class HelpScreen(MonitorScreen):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [BACK, Binding("question_mark", "back", show=False)]

    def __init__(self, below: MonitorScreen) -> None:
        super().__init__()
        self._below = below
        self._agent = _agent_of(below)
        self._list: GroupedList[DescribedKey | None] = GroupedList(_KEY_COLUMN, "page")

    def compose(self) -> ComposeResult:
        yield from (LinesView(self._draw_top, "top"), self._list, FittedFooter())

    def on_mount(self) -> None:
        self._list.fill(self._groups())

    def keys_now(self) -> dict[str, str]:
        return {"select": "run", "back": "back"}

    def _draw_top(self, width: int) -> list[Line]:
        return [spread([span("Keys", "bold")], [span(f"Pitboard {__version__}", "dim")], width)]

    def _groups(self) -> dict[str, list[Row[DescribedKey | None]]]:
        keys = [key for key in described_keys(self._below) if key.binding.action != "help"]
        groups = {}
        for group in self._below.KEY_GROUPS:
            members = [key for key in keys if key.group == group]
            if any(key.is_usable for key in members):
                groups[self._heading(group)] = [self._row(key) for key in members]
        groups[ANYWHERE] = groups.pop(ANYWHERE, []) + _notes(_ELSEWHERE)
        groups["On the board"] = _notes(_MARKS)
        return groups

    def _heading(self, group: str) -> str:
        if group == THE_AGENT and self._agent:
            return one_line(self._agent.name)
        return group

    def _row(self, key: DescribedKey) -> Row[DescribedKey | None]:
        name, words = self.app.get_key_display(key.binding), key.binding.tooltip
        if key.is_usable:
            return key, Text(name, "bold cyan"), Text(words)
        return key, Text(name, "dim"), Text(f"{words} (not now)", "dim")

    def on_option_list_option_selected(self) -> None:
        key = self._list.item
        if key and self.is_active:
            self.action_back()
            self.app.call_later(self._run, key)

    async def _run(self, key: DescribedKey) -> None:
        """Run a key on the screen below, unless it would now act on another agent than the one that was named."""
        below = self._below
        if not below.is_active:
            return
        below.board_changed()
        named, selected = self._agent, _agent_of(below)
        if key.group in AGENT_GROUPS and named and not (selected and selected.key == named.key):
            below.say("That agent is no longer selected, so nothing was done.")
        elif not key.is_usable:
            below.say("That key does nothing just now.")
        else:
            await key.run()


def _agent_of(screen: MonitorScreen) -> AgentView | None:
    return screen.agent if isinstance(screen, AgentKeys) else None


def _notes(entries: dict[str, str]) -> list[Row[DescribedKey | None]]:
    return [(None, Text(name, "bold cyan"), Text(words)) for name, words in entries.items()]
