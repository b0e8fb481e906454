"""The Why tab: the short answer, with a key for each action, and the evidence one key away."""

from typing import ClassVar

from rich.console import Group, RenderableType
from textual.binding import Binding, BindingType

from pitboard.advice.action import Action
from pitboard.advice.answer import Answer, answer_for, chosen_period, usual_period
from pitboard.advice.changes import AppliedAction, Applying, Change, Undoing, applied
from pitboard.advice.finding import MOST_SHOWN
from pitboard.advice.page import answer_page
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.why.page import findings_page
from pitboard.tui.screens.base import MonitorScreen
from pitboard.tui.screens.confirm import ConfirmChange
from pitboard.tui.screens.report_tab import ReportTab

_USUAL = "week"


def offer(screen: MonitorScreen, change: Change) -> None:
    """Show a change, and make it on a yes."""
    screen.app.push_screen(ConfirmChange(change.title, change.notes, change.diff(), change.make))


class _AnswerPage(Group):
    def __init__(self, answer: Answer, shows_evidence: bool = False) -> None:
        if shows_evidence:
            super().__init__(findings_page(answer.found))
        else:
            super().__init__(answer_page(answer, in_monitor=True))
        self.answer = answer
        self.shows_evidence = shows_evidence


class WhyTab(ReportTab):
    TITLE = "Why"
    PERIODS = (_USUAL, "5h", "24h", "7d", "30d", "all")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "apply(0)", "apply", tooltip="Show the first action's exact change, and make it on a yes"),
        Binding("2", "apply(1)", show=False, tooltip="The same for the second action"),
        Binding("3", "apply(2)", show=False, tooltip="The same for the third action"),
        Binding("u", "undo", "undo", tooltip="Take back the last action that was applied"),
        Binding("e", "evidence", "evidence", tooltip="Switch between the answer and all its evidence"),
    ]

    def scope(self, now: float) -> Scope:
        return Scope() if self.period == _USUAL else super().scope(now)

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        if not workspace.detached:  # The page must show a change that was made a moment ago.
            workspace = workspace.reconfigured().refresh(may_defer=True)
        period = usual_period(workspace, scope) if self.period == _USUAL else chosen_period(scope)
        return _AnswerPage(answer_for(workspace, period))

    @property
    def _actions(self) -> list[Action]:
        """Return the actions that are on the screen."""
        if isinstance(self.result, _AnswerPage) and not self.result.shows_evidence:
            return self.result.answer.actions[:MOST_SHOWN]
        return []

    @property
    def _last_applied(self) -> AppliedAction | None:
        return next(iter(applied(self.host.monitor.workspace.home)), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "apply":
            return parameters[0] in range(len(self._actions))
        if action == "undo":
            return self._last_applied is not None
        if action == "evidence":
            return isinstance(self.result, _AnswerPage)
        return super().check_action(action, parameters)

    def action_apply(self, index: int) -> None:
        with self.host.acting():
            offer(self.host, Applying(self.host.monitor.workspace.home, self._actions[index]))

    def action_undo(self) -> None:
        if last := self._last_applied:
            with self.host.acting():
                offer(self.host, Undoing(self.host.monitor.workspace.home, last.id))

    def action_evidence(self) -> None:
        if isinstance(self.result, _AnswerPage):
            self._take(_AnswerPage(self.result.answer, not self.result.shows_evidence))
            self.scroll_home(animate=False)
