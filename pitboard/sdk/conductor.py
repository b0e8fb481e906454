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

from pitboard.control.rotation import safety, seats, state, turns, wording
from pitboard.control.rotation.state import CLEARING, DONE, READY, REQUESTED, Rotation
from pitboard.handoff import store
from pitboard.sdk.floor import ABORTED, POLL_SECONDS, Floor
from pitboard.sdk.hosted import Hosted
from pitboard.sdk.models import Models
from pitboard.sdk.totals import Totals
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
class Conductor:
    floor: Floor
    agent: Hosted
    client: ClaudeSDKClient
    models: Models
    totals: Totals
    on_rotation: Callable[[Rotated], object] | None

    async def run(self) -> None:
        while not self.floor.over:
            rotation = self.floor.rotation()
            with self.agent.failing_open("rotation"):
                if rotation and rotation.active:
                    rotation = state.tend(self.agent.home, rotation)
            with self.agent.failing_open("rotation"):
                if not self.floor.busy:
                    await self._step(rotation)
            await asyncio.sleep(POLL_SECONDS if rotation and rotation.active else _IDLE_POLL_SECONDS)

    async def _step(self, rotation: Rotation | None) -> None:
        if self.floor.clearing:
            await self._arrive(rotation)
        elif not rotation or not rotation.active or time.time() > rotation.deadline:
            await self._resume(wording.CARRY_ON)
        elif rotation.stage == READY or (rotation.stage == REQUESTED and rotation.waking):
            prompt = ""
            with state.changing(self.agent.home, rotation.session) as current:
                if current and current.stage == rotation.stage:
                    prompt = _begin_clear(current, self.agent) if current.stage == READY else turns.ask(current)
            if prompt:
                self.floor.clearing = rotation.session if rotation.stage == READY else ""
                self.floor.busy = self.floor.ours = True
                await self.client.query(prompt)

    async def _arrive(self, rotation: Rotation | None) -> None:
        try:
            if rotation and rotation.stage == DONE:
                await self.models.route(rotation.handoff)
                facts = rotation.cause, rotation.session, rotation.new_session, rotation.handoff, rotation.resumes
                with self.agent.failing_open("on_rotation"):
                    outcome = self.on_rotation and self.on_rotation(Rotated(self.agent.name, *facts))
                    if inspect.isawaitable(outcome):
                        await outcome
                await self._resume(wording.resume(rotation.handoff))
            elif self.agent.session == self.floor.clearing:
                self.floor.call_off("Claude Code did not act on /clear")
                await self._resume(wording.CARRY_ON)
            elif self.floor.held:  # a fresh conversation that lacks its handoff must not pretend to carry on
                error = f"Pitboard could not deliver the handoff. Resume session {self.floor.clearing} to go on."
                self.floor.end_task(self.floor.held, ABORTED | {"errors": [error]})
        finally:
            self.floor.clearing = ""

    async def _resume(self, words: str) -> None:
        if self.floor.held and (limit := self.totals.limit_reached()):
            self.floor.end_task(self.floor.held, limit)
        if self.floor.held:
            await self.models.admit()
            if self.floor.held:  # unless the host interrupted meanwhile
                self.floor.held, self.floor.busy = None, True
                await self.client.query(words)
            else:
                self.models.release()


def _begin_clear(rotation: Rotation, agent: Hosted) -> str:
    seat = seats.load(agent.home, agent.pid)
    try:
        store.read(rotation.handoff)
    except PitboardError as error:
        rotation.end(str(error).rstrip("."))
        return ""
    if not seat or safety.moved_on(seat.transcript, rotation.written_at):
        turns.go_stale(rotation)
        return ""
    rotation.move(CLEARING, "the fresh session")
    return "/clear"
