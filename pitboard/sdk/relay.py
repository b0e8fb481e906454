"""Passes an agent's messages to its host, and takes the turns of a rotation in between, out of the host's sight.

The hooks and the worker advance a rotation as they do in a terminal. This does what a keyboard would do there.
"""

import asyncio
import inspect
import time
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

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

from pitboard.errors import PitboardError
from pitboard.handoff import shelf
from pitboard.parsers.base import Json
from pitboard.rotation import safety, seats, state, turns, wording
from pitboard.rotation.state import ASKED, CLEARING, DONE, HAS_HANDOFF, READY, REQUESTED, REVIEW, Rotation
from pitboard.sdk.hosted import Hosted
from pitboard.sdk.models import Models
from pitboard.sdk.totals import Totals

_IDLE_POLL_SECONDS = 0.25
_POLL_SECONDS = 0.05
_WORKER_SECONDS = 10  # how long a prompt waits for the worker to find the agent idle
_HELD_UP_BY = (safety.ANSWER, safety.SUBAGENTS, safety.BACKGROUND_CHECK)
_HALT = {"continue": False}
_ABORTED: Json = {"subtype": "error_during_execution", "is_error": True, "result": None}


class Rotated(NamedTuple):
    name: str
    cause: str  # key, task_end, or the name of the budget that ran out
    old_session: str
    new_session: str
    handoff: str  # the file's path
    mid_task: bool


class End(Enum):
    RESPONSE = "response"
    STREAM = "stream"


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
        self._on_rotation = on_rotation
        self.outbox: asyncio.Queue[Message | End | Exception] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._busy = False  # the agent has a turn
        self._ours = False  # and it is the rotation's, not the host's
        self._writing = False  # the agent has been asked for its handoff
        self._clearing = ""  # the old session, until the fresh one is ready
        self._held: ResultMessage | None = None  # ended a turn, but not the host's task
        self._answered = False  # the host has had a result since its last response ended
        self._limit: Json = {}
        self._over = False

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._conduct())]

    async def stop(self) -> None:
        others = [task for task in self._tasks if task is not asyncio.current_task()]
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        self._finish()

    def _finish(self) -> None:
        if not self._over:
            self._over = True
            self._call_off("its host disconnected")
            self._models.release()
            self.outbox.put_nowait(End.STREAM)

    def _rotation(self) -> Rotation | None:
        session = self._clearing or self._agent.session
        rotation = state.load(self._agent.home, session) if session else None
        return rotation if rotation and rotation.pid == self._agent.pid else None

    def _call_off(self, reason: str) -> None:
        with self._agent.failing_open("rotation"):
            if (found := self._rotation()) and found.active:
                with state.changing(self._agent.home, found.session) as rotation:
                    if rotation and rotation.active:
                        rotation.end(reason, nudge=False)
        self._writing = False

    # The host's side

    async def until_at_rest(self) -> None:
        while not self._over and (self._busy or self._held or self._clearing or self._answered):
            await asyncio.sleep(_POLL_SECONDS)

    async def before_prompt(self) -> None:
        """A prompt in the middle of a rotation would make its handoff stale."""
        patience = time.monotonic() + _WORKER_SECONDS
        while not self._over and asyncio.current_task() not in self._tasks and self._rotating(patience):
            await asyncio.sleep(_POLL_SECONDS)
        if not self._busy:
            self._totals.begin_task()
        was_busy, self._busy = self._busy, True
        try:
            await self._models.admit()
        except BaseException:
            self._busy = was_busy
            raise

    def _rotating(self, patience: float) -> bool:
        if self._held or self._ours or self._clearing:
            return True
        rotation = self._rotation()
        if not rotation or not rotation.active or rotation.stage == REVIEW or time.time() > rotation.deadline:
            return False
        if rotation.stage == REQUESTED:
            return not self._busy and rotation.waiting_for not in _HELD_UP_BY and time.monotonic() < patience
        return True

    def interrupt(self) -> bool:
        """Whether Claude Code has to be told: /clear must be left to finish."""
        if not self._clearing and (self._held or self._writing):
            self._call_off("its host interrupted it")
        if self._held:
            self._end_task(self._held, _ABORTED)
        return not self._clearing

    # The hooks' side

    def review(self, payload: Json, reply: Json) -> Json:
        event, rotation = payload["hook_event_name"], self._rotation()
        stage = rotation.stage if rotation else ""
        was_writing, self._writing = self._writing, stage == ASKED or (self._writing and stage in HAS_HANDOFF)
        if event == "UserPromptSubmit":
            self._busy = True
        elif event == "Stop" and stage in HAS_HANDOFF:
            return _HALT  # a Stop hook of the host's, or `output_format`, would keep the old conversation going
        elif event == "PostToolBatch" and self._ours and not self._writing:
            return _HALT  # no work may go on where the host cannot see it
        elif event == "PostToolBatch" and not was_writing:
            self._totals.step()
            if limit := self._totals.limit_reached():
                self._limit = limit
                self._call_off("its host's limit was reached")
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
                self._end_response()
        except Exception as error:
            self.outbox.put_nowait(error)
        self._finish()

    def _receive(self, message: Message) -> None:
        if isinstance(message, ResultMessage):
            self._end_turn(message)
            return
        if isinstance(message, ConversationResetMessage):
            self._totals.cleared(by_rotation=bool(self._clearing))
        elif isinstance(message, AssistantMessage):
            with self._agent.failing_open("totals"):
                self._totals.call(message)
        if not self._is_private(message):
            self.outbox.put_nowait(message)

    def _is_private(self, message: Message) -> bool:
        if getattr(message, "parent_tool_use_id", None) or isinstance(message, RateLimitEvent):
            return False
        if self._ours or self._clearing:
            return not (isinstance(message, SystemMessage) and message.subtype.startswith("task_"))
        if isinstance(message, AssistantMessage):
            return self._writing and not message.error and not any(isinstance(b, ToolUseBlock) for b in message.content)
        return self._writing and isinstance(message, StreamEvent)

    def _end_turn(self, result: ResultMessage) -> None:
        self._totals.take(result)
        rotation = self._rotation()
        unprompted = result.origin is not None and result.origin["kind"] != "human"
        if self._ours and unprompted:  # a background task's turn got in before ours
            return
        ours, self._ours, self._busy, self._writing = self._ours, False, False, False
        if rotation and rotation.stage == ASKED:  # an API error, an interrupt or a limit: no Stop hook ran
            self._call_off("the agent stopped without writing a handoff")
        elif rotation and rotation.resumes and not ours and not self._limit and _will_resume(rotation, result):
            self._held = result
            return
        if not ours:
            self._held, self._answered = None, True
            self.outbox.put_nowait(replace(self._totals.report(result), **self._limit))
            self._limit = {}

    def _end_response(self) -> None:
        if self._answered and not self._held:
            self._answered = False
            self.outbox.put_nowait(End.RESPONSE)
            if not self._busy:
                self._models.release()

    def _end_task(self, result: ResultMessage, fields: Json) -> None:
        self._held, self._answered = None, True
        self.outbox.put_nowait(replace(self._totals.report(result), **fields))
        self._end_response()

    # The rotation's side

    async def _conduct(self) -> None:
        while not self._over:
            rotation = self._rotation()
            with self._agent.failing_open("rotation"):
                if rotation and rotation.active:
                    rotation = state.tend(self._agent.home, rotation)
            with self._agent.failing_open("rotation"):
                if not self._busy:
                    await self._step(rotation)
            await asyncio.sleep(_POLL_SECONDS if rotation and rotation.active else _IDLE_POLL_SECONDS)

    async def _step(self, rotation: Rotation | None) -> None:
        if self._clearing:
            await self._arrive(rotation)
        elif not rotation or not rotation.active or time.time() > rotation.deadline:
            await self._resume(wording.CARRY_ON)
        elif rotation.stage == READY or (rotation.stage == REQUESTED and rotation.waking):
            prompt = ""
            with state.changing(self._agent.home, rotation.session) as current:
                if current and current.stage == rotation.stage:
                    prompt = _begin_clear(current, self._agent) if current.stage == READY else turns.ask(current)
            if prompt:
                self._clearing = rotation.session if rotation.stage == READY else ""
                self._busy = self._ours = True
                await self._client.query(prompt)

    async def _arrive(self, rotation: Rotation | None) -> None:
        try:
            if rotation and rotation.stage == DONE:
                await self._models.route(rotation.handoff)
                facts = rotation.cause, rotation.session, rotation.new_session, rotation.handoff, rotation.resumes
                with self._agent.failing_open("on_rotation"):
                    outcome = self._on_rotation and self._on_rotation(Rotated(self._agent.name, *facts))
                    if inspect.isawaitable(outcome):
                        await outcome
                await self._resume(wording.resume(rotation.handoff))
            elif self._agent.session == self._clearing:
                self._call_off("Claude Code did not act on /clear")
                await self._resume(wording.CARRY_ON)
            elif self._held:  # a fresh conversation that lacks its handoff must not pretend to carry on
                error = f"Pitboard could not deliver the handoff. Resume session {self._clearing} to go on."
                self._end_task(self._held, _ABORTED | {"errors": [error]})
        finally:
            self._clearing = ""

    async def _resume(self, words: str) -> None:
        if self._held and (limit := self._totals.limit_reached()):
            self._end_task(self._held, limit)
        if self._held:
            await self._models.admit()
            if self._held:  # unless the host interrupted meanwhile
                self._held, self._busy = None, True
                await self._client.query(words)
            else:
                self._models.release()


def _will_resume(rotation: Rotation, result: ResultMessage) -> bool:
    if rotation.stage == REQUESTED:
        return not result.is_error and rotation.waiting_for != safety.ANSWER
    return rotation.stage in HAS_HANDOFF or (rotation.owes_nudge and not result.is_error)


def _begin_clear(rotation: Rotation, agent: Hosted) -> str:
    seat = seats.load(agent.home, agent.pid)
    try:
        shelf.read(rotation.handoff)
    except PitboardError as error:
        rotation.end(str(error).rstrip("."))
        return ""
    if not seat or safety.moved_on(seat.transcript, rotation.written_at):
        turns.go_stale(rotation)
        return ""
    rotation.move(CLEARING, "the fresh session")
    return "/clear"
