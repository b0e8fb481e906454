"""Takes the turns of a hosted agent's rotation.

The hooks and the worker advance a rotation as they do in a terminal. This does what a keyboard would do there.
"""

import asyncio
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from claude_agent_sdk import ClaudeSDKClient

from pitboard.control import processes
from pitboard.control.pacing import limits
from pitboard.control.pacing.wording import RESUME
from pitboard.control.rotation import new_session, records, wording
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.handoff import store
from pitboard.ledger import tail
from pitboard.providers.registry import DEFAULT
from pitboard.sdk.hosted import HostedAgent
from pitboard.sdk.models import Models
from pitboard.sdk.totals import Totals
from pitboard.sdk.turn_state import ABORTED, POLL_SECONDS, TurnState
from pitboard.support.errors import PitboardError

_IDLE_POLL_SECONDS = 0.25


class Rotated(NamedTuple):
    name: str
    cause: str  # key, task_end, or the name of the budget that ran out
    old_session: str
    new_session: str
    handoff: str  # the file's path
    mid_task: bool


@dataclass
class RotationDriver:
    turn: TurnState
    agent: HostedAgent
    client: ClaudeSDKClient
    models: Models
    totals: Totals
    on_rotation: Callable[[Rotated], object] | None
    callback: asyncio.Task[None] | None = None

    async def run(self) -> None:
        while not self.turn.over:
            rotation = self.turn.rotation()
            with self.agent.failing_open("rotation"):
                if rotation and rotation.active:
                    rotation = records.ensure_worker(self.agent.home, rotation)
            with self.agent.failing_open("rotation"):
                if not self.turn.busy:
                    await self._act(rotation)
            await asyncio.sleep(POLL_SECONDS if rotation and rotation.active else _IDLE_POLL_SECONDS)

    async def _act(self, rotation: Rotation | None) -> None:
        if self.turn.clearing:
            await self._arrive(rotation)
        elif self.turn.limit_stop and self.turn.held:
            if not limits.awaits_resume(self.agent.home, self.turn.limit_stop):
                self.turn.end_task(self.turn.held, {})
            elif limits.is_due(self.turn.limit_stop, time.time()):
                self.turn.limit_stop = None
                await self._resume(RESUME)
        elif not rotation or not rotation.active or time.time() > rotation.deadline:
            await self._resume(wording.CARRY_ON)
        elif self._is_our_move(rotation) and (prompt := self._advance(rotation)):
            self.turn.clearing = rotation.session if rotation.stage is Stage.READY else ""
            self.turn.busy = self.turn.ours = True
            await self.client.query(prompt)

    @staticmethod
    def _is_our_move(rotation: Rotation) -> bool:
        return rotation.stage is Stage.READY or (rotation.stage is Stage.REQUESTED and rotation.waking)

    def _advance(self, rotation: Rotation) -> str:
        """Return the prompt that takes the rotation's next turn, or ""."""
        if rotation.stage is Stage.REQUESTED:
            after, reply = new_session.ask(rotation, time.time())
            return reply.context if records.replace(self.agent.home, rotation, after) else ""
        try:
            store.read(rotation.handoff)
            if not (process := processes.load(self.agent.home, self.agent.pid)):
                raise PitboardError("the agent exited")
            end = tail.log_end(DEFAULT.log, DEFAULT.live.transcript(process, process.session))
            after = new_session.clearing(rotation, end.last_turn_at, time.time())
        except PitboardError as error:
            after = rotation.ended(str(error).rstrip("."), time.time())
        return DEFAULT.live.clear_command if records.replace(self.agent.home, rotation, after) and after.active else ""

    async def _report(self, rotated: Rotated) -> None:
        """Call the host's callback in a task of its own, so that its CancelledError does not cancel the driver."""

        async def call() -> None:
            with self.agent.failing_open("on_rotation"):
                if self.on_rotation and inspect.isawaitable(outcome := self.on_rotation(rotated)):
                    await outcome

        self.callback = asyncio.create_task(call())
        try:
            await asyncio.wait([self.callback])
        finally:
            if self.callback:
                self.callback.cancel()

    async def _arrive(self, rotation: Rotation | None) -> None:
        try:
            if rotation and rotation.stage is Stage.DONE:
                await self.models.route(rotation.handoff)
                await self._report(
                    Rotated(
                        name=self.agent.name,
                        cause=rotation.cause,
                        old_session=rotation.session,
                        new_session=rotation.new_session,
                        handoff=rotation.handoff,
                        mid_task=rotation.resumes,
                    )
                )
                await self._resume(wording.resume(rotation.handoff))
            elif self.agent.session == self.turn.clearing:
                self.turn.call_off("Claude Code did not act on /clear")
                await self._resume(wording.CARRY_ON)
            elif self.turn.held:  # a fresh conversation that lacks its handoff must not pretend to carry on
                error = f"Pitboard could not deliver the handoff. Resume session {self.turn.clearing} to go on."
                self.turn.end_task(self.turn.held, ABORTED | {"errors": [error]})
        finally:
            self.turn.clearing = ""

    async def _resume(self, words: str) -> None:
        if self.turn.held and (limit := self.totals.limit_reached()):
            self.turn.end_task(self.turn.held, limit)
        if self.turn.held:
            await self.models.admit(lambda: self.turn.held is None)
            if self.turn.held:  # unless the host interrupted meanwhile
                self.turn.held, self.turn.busy = None, True
                await self.client.query(words)
            else:
                self.models.release()
