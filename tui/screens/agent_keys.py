"""The keys that act on one agent, on the board and in its own view.

The screens that they open are imported on first use, since loading them all would delay the first frame by a third.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

from textual.binding import Binding

from pitboard.board import actions
from pitboard.board.model import AgentView
from pitboard.board.moving import destinations, spent_plans
from pitboard.control.rotation.state import Stage
from pitboard.support import text
from pitboard.support.priority import Priority
from pitboard.tui.screens.base import MonitorScreen

HAND_OFF = Binding("h", "hand_off", "rotate", tooltip="Rotate the agent, or get a handoff from its transcript")
GO_TO = Binding("g", "go_to", "go to", tooltip="Jump to the agent's terminal or editor")
CANCEL = Binding("x", "cancel_rotation", "cancel", tooltip="Call off the rotation under way")
HOLD = Binding("p", "hold", "hold", tooltip="Make the agent wait before its next call, or release it")
SEEN = Binding("m", "mark_seen", "seen", tooltip="Clear the agent's mark: you have seen it")
UNLISTED = (  # in the help, and not in the bar
    Binding("plus", "priority(1)", show=False, key_display="+", tooltip="Raise its priority; high is never paced"),
    Binding("minus", "priority(-1)", show=False, key_display="-", tooltip="Lower its priority; low waits first"),
    Binding("B", "task_budget", "budget", show=False, tooltip="Set the agent's own budget for a task"),
    Binding("P", "switch_pacing", "pace", show=False, tooltip="Turn pacing on or off for every agent"),
    Binding("U", "undo_rotation", "undo", show=False, tooltip="Undo the agent's last rotation"),
    Binding("a", "automatic", "auto", show=False, tooltip="Turn automatic rotation on or off for the agent"),
    Binding("z", "snooze", "snooze", show=False, tooltip="Snooze the agent's warnings, or end the snooze"),
    Binding("v", "continue_elsewhere", "move", show=False, tooltip="Carry the work on in another tool"),
)
_RISING = (Priority.LOW, Priority.NORMAL, Priority.HIGH)
_FOR_ANY_AGENT = ("open", "hand_off", "go_to", "automatic", "snooze", "mark_seen", "hold", "priority", "task_budget")


class AgentKeys(MonitorScreen):
    """A screen with one chosen agent. It lists the keys itself, since inherited ones would come first in its bar."""

    @property
    def agent(self) -> AgentView | None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        agent = self.agent
        if action == "cancel_rotation":
            return bool(agent and agent.rotation and agent.rotation.active)
        return bool(agent) or action not in _FOR_ANY_AGENT

    def act(self, operation: Callable[..., str | None], *arguments: object, said: str = "") -> None:
        if agent := self.agent:
            self.act_on(agent, operation, *arguments, said=said)

    def act_on(
        self, agent: AgentView, operation: Callable[..., str | None], *arguments: object, said: str = ""
    ) -> None:
        """Call `operation(home, agent, ...)` on the agent's host, and say what it gives, or else `said`."""

        def done(words: str | None) -> None:
            if words or said:
                self.say(words or said)

        home = self.monitor.workspace.home
        with self.acting():
            if agent.host:
                hosts = self.monitor.hosts
                self.load(lambda _: hosts.run(agent.host, operation, home, agent, *arguments), done, group="host")
            else:
                done(operation(home, agent, *arguments))

    def action_hand_off(self) -> None:
        from pitboard.tui.screens.handoff import ExtractedHandoff, HandoffUnderReview
        from pitboard.tui.screens.rotate import RotateDialog

        agent = self.agent
        if not agent:
            return
        if agent.rotation and agent.rotation.active and agent.rotation.stage is not Stage.REVIEW:
            self.say(f"Already {agent.rotation.words}. x calls it off.")
        elif agent.host:
            self.app.push_screen(on_host(agent, "hand_off"))
        elif agent.rotation and agent.rotation.stage is Stage.REVIEW:
            self.app.push_screen(HandoffUnderReview(agent))
        elif agent.cannot_rotate:
            self.app.push_screen(ExtractedHandoff(agent))
        else:
            self.app.push_screen(RotateDialog(agent))

    def action_undo_rotation(self) -> None:
        from pitboard.board import undoing
        from pitboard.tui.screens.undo import UndoDialog

        agent = self.agent
        if not agent:
            return
        if agent.host:
            self.say(f"It is on another machine. Run `pitboard handoff {agent.short_id} --undo`.")
            return

        def show(plan: undoing.UndoPlan) -> None:
            self.app.push_screen(UndoDialog(agent, plan))

        self.load(lambda workspace: undoing.plan(workspace, agent), show)

    def action_continue_elsewhere(self) -> None:
        from pitboard.tui.screens.move import MoveDialog

        board = self.monitor.board
        agent = self.agent
        if not agent:
            return
        if agent.host or self.monitor.is_for_another_machine:
            self.say(f"It is on another machine. Run `pitboard resume {agent.short_id} --agent NAME` there.")
        elif providers := destinations(agent, spent_plans(board.meters, board.limits)):
            self.app.push_screen(MoveDialog(agent, providers))
        else:
            self.say("No other coding tool with plan left is on PATH.")

    def action_cancel_rotation(self) -> None:
        self.act(actions.cancel_rotation)

    def action_go_to(self) -> None:
        if agent := self.agent:
            self.load(
                lambda workspace: actions.go_to(workspace.home, agent),
                lambda _: self.monitor.feed.refresh(),
                group="go",
            )

    def action_automatic(self) -> None:
        if agent := self.agent:
            self.act(actions.set_automatic, not agent.automatic)

    def action_snooze(self) -> None:
        if agent := self.agent:
            now, minutes = self.monitor.workspace.clock(), self.monitor.board.config.alerts.snooze_minutes
            until = now if agent.snoozed_until else now + minutes * 60
            outcome = f"quiet until {text.clock(until, now)}" if until > now else "snooze ended"
            self.act(actions.snooze, until, said=f"{agent.name}: {outcome}.")

    def action_hold(self) -> None:
        if agent := self.agent:
            self.act(actions.release if agent.held else actions.hold)

    def action_task_budget(self) -> None:
        from pitboard.tui.screens.task_budget import TaskBudgetScreen

        agent = self.agent
        if agent:
            self.app.push_screen(TaskBudgetScreen(agent, partial(self.act_on, agent, actions.set_task_budget)))

    def action_switch_pacing(self) -> None:
        from pitboard.control.pacing.switch import switch_pacing

        with self.acting():
            self.say(switch_pacing(self.monitor.workspace.home), seconds=8)

    def action_priority(self, change: int) -> None:
        if agent := self.agent:
            place = _RISING.index(agent.priority) + change
            self.act(actions.set_priority, _RISING[min(max(place, 0), len(_RISING) - 1)])

    def action_mark_seen(self) -> None:
        self.act(actions.mark_seen)


def on_host(agent: AgentView, action: Literal["open", "hand_off"]) -> MonitorScreen:
    """Return the screen that the agent's host runs for this action."""
    from pitboard.tui.screens.on_host import HostScreen

    return HostScreen(agent.host, agent.id, action)
