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
        self._agent = agent
        self._client = client
        self._models = models
        self._totals = totals
        self.turn = TurnState(agent, models, totals)
        self._driver = RotationDriver(self.turn, agent, client, models, totals, on_rotation)
        self._tasks: list[asyncio.Task[None]] = []
        self._plan = PlanReports(agent)
        self._limit: Json = {}  # the fields for the next result, once a limit of the host's has stopped the turn
        self._interrupts = 0

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._driver.run())]

    async def stop(self) -> None:
        others = [task for task in self._tasks if task is not asyncio.current_task()]
        if asyncio.current_task() is self._driver.callback:
            # The host is disconnecting from inside its callback, which must run to its end.
            self._driver.callback = None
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
        """Wait until the host's task, and any rotation within it, has ended."""
        while not self.turn.over and (self.turn.busy or self.turn.held or self.turn.clearing or self.turn.answered):
            await asyncio.sleep(POLL_SECONDS)

    async def before_prompt(self) -> bool:
        """Wait until a prompt may be sent, and return False if the host interrupted the wait for an Opus slot.

        A prompt in the middle of a rotation would make its handoff stale, so it waits for the rotation first.
        """
        worker_deadline = time.monotonic() + _WORKER_SECONDS
        is_callback = asyncio.current_task() is self._driver.callback
        while not self.turn.over and not is_callback and self._is_rotating(worker_deadline):
            await asyncio.sleep(POLL_SECONDS)
        if not self.turn.busy:
            self._totals.begin_task()
        was_busy = self.turn.busy
        self.turn.busy = True
        interrupts = self._interrupts
        admitted = False
        try:
            await self._models.admit(lambda: self._interrupts != interrupts)
            admitted = self._interrupts == interrupts
        finally:
            self.turn.busy = was_busy or admitted
        if not admitted and not was_busy:
            self.turn.end_task(_empty_result(self._agent.session), ABORTED)
        return admitted

    def _is_rotating(self, worker_deadline: float) -> bool:
        """Say whether a rotation is under way. One that is only requested counts until `worker_deadline`."""
        if self.turn.held or self.turn.ours or self.turn.clearing:
            return True
        rotation = self.turn.rotation()
        if not rotation or not rotation.active or rotation.stage is Stage.REVIEW or time.time() > rotation.deadline:
            return False
        if rotation.stage is Stage.REQUESTED:
            return not self.turn.busy and not rotation.obstacle and time.monotonic() < worker_deadline
        return True

    def interrupt(self) -> bool:
        """Take the host's interrupt, and say whether to pass it on to Claude Code. A /clear must be left to finish."""
        self._interrupts += 1
        if not self.turn.clearing and (self.turn.held or self.turn.writing):
            self.turn.call_off("its host interrupted it")
        if self.turn.held:
            self.turn.end_task(self.turn.held, ABORTED)
        return not self.turn.clearing

    # The hooks' side

    def review(self, payload: Json, reply: Json) -> Json:
        """Follow the turn through a hook of the main thread, and return the hook's reply or an order to halt."""
        event = payload["hook_event_name"]
        rotation = self.turn.rotation()
        stage = rotation.stage if rotation else None
        was_writing = self.turn.writing
        self.turn.writing = stage is Stage.ASKED or (was_writing and stage in HAS_HANDOFF)
        if event == "UserPromptSubmit":
            self.turn.busy = True
        elif event == "Stop" and stage in HAS_HANDOFF:
            return _HALT  # A Stop hook of the host's, or `output_format`, would keep the old conversation going.
        elif event == "PostToolBatch" and self.turn.ours and not self.turn.writing:
            return _HALT  # No work may go on where the host cannot see it.
        elif event == "PostToolBatch" and not was_writing:
            self._totals.count_tool_round()
            if limit := self._totals.limit_reached():
                self._limit = limit
                self.turn.call_off("its host's limit was reached")
                return _HALT
        return reply

    # The stream's side

    async def _read(self) -> None:
        """Take every message from the SDK's client until its stream ends."""
        # The SDK ends a response and the stream in the same way, so two empty responses in a row mean the stream's end.
        empty_responses = 0
        try:
            while empty_responses < 2:
                empty_responses += 1
                async for message in self._client.receive_response():
                    empty_responses = 0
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
        elif isinstance(message, SystemMessage) and message.subtype == "init":
            with self._agent.failing_open("pacing"):
                self._plan.take_start(message.data)
        elif isinstance(message, AssistantMessage):
            with self._agent.failing_open("totals"):
                self._totals.count_call(message)
        if not self._is_private(message):
            self.turn.outbox.put_nowait(message)

    def _is_private(self, message: Message) -> bool:
        """Say whether a message belongs to the rotation, and so must be kept from the host."""
        if getattr(message, "parent_tool_use_id", None) or isinstance(message, RateLimitEvent):
            return False
        if self.turn.ours or self.turn.clearing:
            return not (isinstance(message, SystemMessage) and message.subtype.startswith("task_"))
        if isinstance(message, AssistantMessage):
            uses_tool = any(isinstance(block, ToolUseBlock) for block in message.content)
            return self.turn.writing and not message.error and not uses_tool
        return self.turn.writing and isinstance(message, StreamEvent)

    def _end_turn(self, result: ResultMessage) -> None:
        """Pass a result on to the host, unless the turn was the rotation's or the host's task is going to resume."""
        self._totals.take(result)
        rotation = self.turn.rotation()
        was_ours = self.turn.ours
        is_unprompted = result.origin is not None and result.origin["kind"] != "human"
        if was_ours and is_unprompted:
            return  # A background task's turn got in before ours.
        self.turn.ours = False
        self.turn.busy = False
        self.turn.writing = False
        if rotation and rotation.stage is Stage.ASKED:
            # No Stop hook ran, so an API error, an interrupt or a limit ended the turn.
            self.turn.call_off("the agent stopped without writing a handoff")
        elif rotation and rotation.resumes and not was_ours and not self._limit and _will_resume(rotation, result):
            self.turn.held = result
            return
        if was_ours:
            return
        if result.is_error:
            with self._agent.failing_open("pacing"):
                if stop := self._plan.stop_to_resume():
                    self.turn.held = result
                    self.turn.limit_stop = stop
                    return
        self.turn.held = None
        self.turn.answered = True
        self.turn.outbox.put_nowait(replace(self._totals.report(result), **self._limit))
        self._limit = {}


def _empty_result(session: str) -> ResultMessage:
    """Return a result for a task that was interrupted before its prompt was sent."""
    return ResultMessage(subtype="", duration_ms=0, duration_api_ms=0, is_error=True, num_turns=0, session_id=session)


def _will_resume(rotation: Rotation, result: ResultMessage) -> bool:
    if rotation.stage is Stage.REQUESTED:
        return not result.is_error
    return rotation.stage in HAS_HANDOFF or (rotation.owes_nudge and not result.is_error)
