"""Passes an agent's messages to its host, and keeps the turns of a rotation out of the host's sight."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeSDKClient,
    ConversationResetMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolUseBlock,
)

from pitboard.control.rotation.state import HAS_HANDOFF, Rotation, Stage
from pitboard.parsers.base import Json
from pitboard.sdk.hosted import HostedAgent, PlanReports
from pitboard.sdk.models import Models
from pitboard.sdk.rotation_driver import Rotated, RotationDriver
from pitboard.sdk.totals import Totals
from pitboard.sdk.turn_state import ABORTED, POLL_SECONDS, End, TurnState

_WORKER_SECONDS = 10  # how long a prompt waits for the worker to find the agent idle
_HALT = {"continue": False}


class MessageFilter:
    def __init__(
        self,
        agent: HostedAgent,
        client: ClaudeSDKClient,
        models: Models,
        totals: Totals,
        on_rotation: Callable[[Rotated], object] | None,
    ) -> None:
        self._agent, self._client, self._models, self._totals = agent, client, models, totals
        self.turn = TurnState(agent, models, totals)
        self._driver = RotationDriver(self.turn, agent, client, models, totals, on_rotation)
        self._tasks: list[asyncio.Task[None]] = []
        self._plan = PlanReports(agent)
        self._limit: Json = {}
        self._interrupts = 0

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._driver.run())]

    async def stop(self) -> None:
        others = [task for task in self._tasks if task is not asyncio.current_task()]
        if asyncio.current_task() is self._driver.callback:
            self._driver.callback = None  # it is disconnecting from inside the callback, which must run to its end
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        self._finish()

    def _finish(self) -> None:
        if not self.turn.over:
            self.turn.over = True
            self.turn.call_off("its host disconnected")
            self._models.release()
            self.turn.outbox.put_nowait(End.STREAM)

    # The host's side

    async def until_at_rest(self) -> None:
        while not self.turn.over and (self.turn.busy or self.turn.held or self.turn.clearing or self.turn.answered):
            await asyncio.sleep(POLL_SECONDS)

    async def before_prompt(self) -> bool:
        """Whether to send it. A prompt in the middle of a rotation would make its handoff stale, so this waits."""
        patience = time.monotonic() + _WORKER_SECONDS
        is_callback = asyncio.current_task() is self._driver.callback
        while not self.turn.over and not is_callback and self._rotating(patience):
            await asyncio.sleep(POLL_SECONDS)
        if not self.turn.busy:
            self._totals.begin_task()
        was_busy, self.turn.busy = self.turn.busy, True
        interrupts, admitted = self._interrupts, False
        try:
            await self._models.admit(lambda: self._interrupts != interrupts)
            admitted = self._interrupts == interrupts
        finally:
            self.turn.busy = was_busy or admitted
        if not admitted and not was_busy:
            self.turn.end_task(_unstarted(self._agent.session), ABORTED)
        return admitted

    def _rotating(self, patience: float) -> bool:
        if self.turn.held or self.turn.ours or self.turn.clearing:
            return True
        rotation = self.turn.rotation()
        if not rotation or not rotation.active or rotation.stage is Stage.REVIEW or time.time() > rotation.deadline:
            return False
        if rotation.stage is Stage.REQUESTED:
            return not self.turn.busy and not rotation.obstacle and time.monotonic() < patience
        return True

    def interrupt(self) -> bool:
        """Whether Claude Code has to be told: /clear must be left to finish."""
        self._interrupts += 1
        if not self.turn.clearing and (self.turn.held or self.turn.writing):
            self.turn.call_off("its host interrupted it")
        if self.turn.held:
            self.turn.end_task(self.turn.held, ABORTED)
        return not self.turn.clearing

    # The hooks' side

    def review(self, payload: Json, reply: Json) -> Json:
        event, rotation = payload["hook_event_name"], self.turn.rotation()
        stage = rotation.stage if rotation else None
        was_writing, self.turn.writing = (
            self.turn.writing,
            stage is Stage.ASKED or (self.turn.writing and stage in HAS_HANDOFF),
        )
        if event == "UserPromptSubmit":
            self.turn.busy = True
        elif event == "Stop" and stage in HAS_HANDOFF:
            return _HALT  # a Stop hook of the host's, or `output_format`, would keep the old conversation going
        elif event == "PostToolBatch" and self.turn.ours and not self.turn.writing:
            return _HALT  # no work may go on where the host cannot see it
        elif event == "PostToolBatch" and not was_writing:
            self._totals.step()
            if limit := self._totals.limit_reached():
                self._limit = limit
                self.turn.call_off("its host's limit was reached")
                return _HALT
        return reply

    # The stream's side

    async def _read(self) -> None:
        silences = 0
        try:
            while silences < 2:  # the SDK ends a response and the stream in the same way
                silences += 1
                async for message in self._client.receive_response():
                    silences = 0
                    self._receive(message)
                self.turn.end_response()
        except Exception as error:
            self.turn.outbox.put_nowait(error)
        self._finish()

    def _receive(self, message: Message) -> None:
        if isinstance(message, ResultMessage):
            self._end_turn(message)
            return
        if isinstance(message, ConversationResetMessage):
            self._totals.cleared(by_rotation=bool(self.turn.clearing))
        elif isinstance(message, RateLimitEvent):
            with self._agent.failing_open("pacing"):
                self._plan.take(message)
        elif isinstance(message, AssistantMessage):
            with self._agent.failing_open("totals"):
                self._totals.call(message)
        if not self._is_private(message):
            self.turn.outbox.put_nowait(message)

    def _is_private(self, message: Message) -> bool:
        if getattr(message, "parent_tool_use_id", None) or isinstance(message, RateLimitEvent):
            return False
        if self.turn.ours or self.turn.clearing:
            return not (isinstance(message, SystemMessage) and message.subtype.startswith("task_"))
        if isinstance(message, AssistantMessage):
            return (
                self.turn.writing
                and not message.error
                and not any(isinstance(b, ToolUseBlock) for b in message.content)
            )
        return self.turn.writing and isinstance(message, StreamEvent)

    def _end_turn(self, result: ResultMessage) -> None:
        self._totals.take(result)
        rotation = self.turn.rotation()
        unprompted = result.origin is not None and result.origin["kind"] != "human"
        if self.turn.ours and unprompted:  # a background task's turn got in before ours
            return
        ours, self.turn.ours, self.turn.busy, self.turn.writing = self.turn.ours, False, False, False
        if rotation and rotation.stage is Stage.ASKED:  # an API error, an interrupt or a limit: no Stop hook ran
            self.turn.call_off("the agent stopped without writing a handoff")
        elif rotation and rotation.resumes and not ours and not self._limit and _will_resume(rotation, result):
            self.turn.held = result
            return
        if not ours and result.is_error:
            with self._agent.failing_open("pacing"):
                if stop := self._plan.stop_to_resume():
                    self.turn.held, self.turn.limit_stop = result, stop
                    return
        if not ours:
            self.turn.held, self.turn.answered = None, True
            self.turn.outbox.put_nowait(replace(self._totals.report(result), **self._limit))
            self._limit = {}


def _unstarted(session: str) -> ResultMessage:
    return ResultMessage(subtype="", duration_ms=0, duration_api_ms=0, is_error=True, num_turns=0, session_id=session)


def _will_resume(rotation: Rotation, result: ResultMessage) -> bool:
    if rotation.stage is Stage.REQUESTED:
        return not result.is_error
    return rotation.stage in HAS_HANDOFF or (rotation.owes_nudge and not result.is_error)
