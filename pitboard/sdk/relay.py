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

from pitboard.control.rotation import safety
from pitboard.control.rotation.state import ASKED, HAS_HANDOFF, REQUESTED, REVIEW, Rotation
from pitboard.parsers.base import Json
from pitboard.sdk.conductor import Conductor, Rotated
from pitboard.sdk.floor import ABORTED, POLL_SECONDS, End, Floor
from pitboard.sdk.hosted import Hosted
from pitboard.sdk.models import Models
from pitboard.sdk.totals import Totals

_WORKER_SECONDS = 10  # how long a prompt waits for the worker to find the agent idle
_HELD_UP_BY = (safety.ANSWER, safety.SUBAGENTS, safety.BACKGROUND_CHECK)
_HALT = {"continue": False}


class Relay:
    def __init__(
        self,
        agent: Hosted,
        client: ClaudeSDKClient,
        models: Models,
        totals: Totals,
        on_rotation: Callable[[Rotated], object] | None,
    ) -> None:
        self._agent, self._client, self._models, self._totals = agent, client, models, totals
        self.floor = Floor(agent, models, totals)
        self._conductor = Conductor(self.floor, agent, client, models, totals, on_rotation)
        self._tasks: list[asyncio.Task[None]] = []
        self._limit: Json = {}

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._conductor.run())]

    async def stop(self) -> None:
        others = [task for task in self._tasks if task is not asyncio.current_task()]
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        self._finish()

    def _finish(self) -> None:
        if not self.floor.over:
            self.floor.over = True
            self.floor.call_off("its host disconnected")
            self._models.release()
            self.floor.outbox.put_nowait(End.STREAM)

    # The host's side

    async def until_at_rest(self) -> None:
        while not self.floor.over and (
            self.floor.busy or self.floor.held or self.floor.clearing or self.floor.answered
        ):
            await asyncio.sleep(POLL_SECONDS)

    async def before_prompt(self) -> None:
        """A prompt in the middle of a rotation would make its handoff stale."""
        patience = time.monotonic() + _WORKER_SECONDS
        while not self.floor.over and asyncio.current_task() not in self._tasks and self._rotating(patience):
            await asyncio.sleep(POLL_SECONDS)
        if not self.floor.busy:
            self._totals.begin_task()
        was_busy, self.floor.busy = self.floor.busy, True
        try:
            await self._models.admit()
        except BaseException:
            self.floor.busy = was_busy
            raise

    def _rotating(self, patience: float) -> bool:
        if self.floor.held or self.floor.ours or self.floor.clearing:
            return True
        rotation = self.floor.rotation()
        if not rotation or not rotation.active or rotation.stage == REVIEW or time.time() > rotation.deadline:
            return False
        if rotation.stage == REQUESTED:
            return not self.floor.busy and rotation.waiting_for not in _HELD_UP_BY and time.monotonic() < patience
        return True

    def interrupt(self) -> bool:
        """Whether Claude Code has to be told: /clear must be left to finish."""
        if not self.floor.clearing and (self.floor.held or self.floor.writing):
            self.floor.call_off("its host interrupted it")
        if self.floor.held:
            self.floor.end_task(self.floor.held, ABORTED)
        return not self.floor.clearing

    # The hooks' side

    def review(self, payload: Json, reply: Json) -> Json:
        event, rotation = payload["hook_event_name"], self.floor.rotation()
        stage = rotation.stage if rotation else ""
        was_writing, self.floor.writing = (
            self.floor.writing,
            stage == ASKED or (self.floor.writing and stage in HAS_HANDOFF),
        )
        if event == "UserPromptSubmit":
            self.floor.busy = True
        elif event == "Stop" and stage in HAS_HANDOFF:
            return _HALT  # a Stop hook of the host's, or `output_format`, would keep the old conversation going
        elif event == "PostToolBatch" and self.floor.ours and not self.floor.writing:
            return _HALT  # no work may go on where the host cannot see it
        elif event == "PostToolBatch" and not was_writing:
            self._totals.step()
            if limit := self._totals.limit_reached():
                self._limit = limit
                self.floor.call_off("its host's limit was reached")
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
                self.floor.end_response()
        except Exception as error:
            self.floor.outbox.put_nowait(error)
        self._finish()

    def _receive(self, message: Message) -> None:
        if isinstance(message, ResultMessage):
            self._end_turn(message)
            return
        if isinstance(message, ConversationResetMessage):
            self._totals.cleared(by_rotation=bool(self.floor.clearing))
        elif isinstance(message, AssistantMessage):
            with self._agent.failing_open("totals"):
                self._totals.call(message)
        if not self._is_private(message):
            self.floor.outbox.put_nowait(message)

    def _is_private(self, message: Message) -> bool:
        if getattr(message, "parent_tool_use_id", None) or isinstance(message, RateLimitEvent):
            return False
        if self.floor.ours or self.floor.clearing:
            return not (isinstance(message, SystemMessage) and message.subtype.startswith("task_"))
        if isinstance(message, AssistantMessage):
            return (
                self.floor.writing
                and not message.error
                and not any(isinstance(b, ToolUseBlock) for b in message.content)
            )
        return self.floor.writing and isinstance(message, StreamEvent)

    def _end_turn(self, result: ResultMessage) -> None:
        self._totals.take(result)
        rotation = self.floor.rotation()
        unprompted = result.origin is not None and result.origin["kind"] != "human"
        if self.floor.ours and unprompted:  # a background task's turn got in before ours
            return
        ours, self.floor.ours, self.floor.busy, self.floor.writing = self.floor.ours, False, False, False
        if rotation and rotation.stage == ASKED:  # an API error, an interrupt or a limit: no Stop hook ran
            self.floor.call_off("the agent stopped without writing a handoff")
        elif rotation and rotation.resumes and not ours and not self._limit and _will_resume(rotation, result):
            self.floor.held = result
            return
        if not ours:
            self.floor.held, self.floor.answered = None, True
            self.floor.outbox.put_nowait(replace(self._totals.report(result), **self._limit))
            self._limit = {}


def _will_resume(rotation: Rotation, result: ResultMessage) -> bool:
    if rotation.stage == REQUESTED:
        return not result.is_error
    return rotation.stage in HAS_HANDOFF or (rotation.owes_nudge and not result.is_error)
