"""The keys that act on one agent, on the board and in its own view."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from pitboard.board import attending, request
from pitboard.board.model import AgentView
from pitboard.control import processes
from pitboard.control.rotation.state import Stage
from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.tui.screens.base import MonitorScreen

HAND_OFF = Binding("h", "hand_off", "hand off", tooltip="Rotate the agent, or get a handoff from its transcript")
GO_TO = Binding("g", "go_to", "go to", tooltip="Jump to the agent in tmux, screen or kitty")
CANCEL = Binding("x", "cancel_rotation", "cancel", tooltip="Call off the rotation under way")


class AgentKeys(MonitorScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "continue_elsewhere", "move", show=False, tooltip="Carry the work on in another tool"),
        Binding("m", "mark_seen", "seen", show=False, tooltip="Clear the agent's mark: you have seen it"),
        Binding("a", "automatic", "auto", show=False, tooltip="Turn automatic rotation on or off for the agent"),
        Binding("z", "snooze", "snooze", show=False, tooltip="Snooze the agent's warnings, or end the snooze"),
    ]

    @property
    def agent(self) -> AgentView | None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        agent = self.agent
        if action == "cancel_rotation":
            return bool(agent and agent.rotation and agent.rotation.active)
        return bool(agent) or action not in ("open", "hand_off", "go_to", "automatic", "snooze", "mark_seen")

    def action_hand_off(self) -> None:
        from pitboard.tui.screens.handoff import ExtractedHandoff, HandoffUnderReview
        from pitboard.tui.screens.rotate import RotateDialog

        if not (agent := self.agent):
            return
        if agent.rotation and agent.rotation.stage is Stage.REVIEW:
            self.app.push_screen(HandoffUnderReview(agent))
        elif agent.rotation and agent.rotation.active:
            self.say(f"Already {agent.rotation.words}. x calls it off.")
        else:
            self.app.push_screen(ExtractedHandoff(agent) if agent.cannot_rotate else RotateDialog(agent))

    def action_continue_elsewhere(self) -> None:
        from pitboard.board.moving import destinations, spent_plans
        from pitboard.tui.screens.move import MoveDialog

        board = self.monitor.board
        if not (agent := self.agent):
            return
        if agent.host:
            self.say(f"{agent.name} is on another machine. Run `pitboard resume --agent` there.")
        elif providers := destinations(agent, spent_plans(board.meters, board.limits)):
            self.app.push_screen(MoveDialog(agent, providers))
        else:
            self.say("No other coding tool with plan left is on PATH.")

    def action_cancel_rotation(self) -> None:
        with self.acting():
            if self.agent:
                request.cancel(self.monitor.workspace.home, self.agent.id)

    def action_go_to(self) -> None:
        if agent := self.agent:
            self.load(
                lambda workspace: attending.go_to(workspace.home, agent),
                lambda _: self.monitor.feed.refresh(),
                group="go",
            )

    def action_automatic(self) -> None:
        if not (agent := self.agent):
            return
        with self.acting():
            if agent.cannot_rotate and not agent.process and not agent.automatic:
                raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
            processes.set_automatic(self.monitor.workspace.home, agent.id, not agent.automatic)
            self.say(f"{agent.name} " + ("only warns." if agent.automatic else "rotates by itself, when that pays."))

    def action_snooze(self) -> None:
        if agent := self.agent:
            now, minutes = self.monitor.workspace.clock(), self.monitor.board.config.alerts.snooze_minutes
            until = now if agent.snoozed_until else now + minutes * 60
            outcome = f"quiet until {text.clock(until, now)}" if until > now else "snooze ended"
            with self.acting():
                attending.snooze(self.monitor.workspace.home, agent, until)
                self.say(f"{agent.name}: {outcome}.")

    def action_mark_seen(self) -> None:
        with self.acting():
            if self.agent:
                attending.mark_seen(self.monitor.workspace.home, self.agent)
