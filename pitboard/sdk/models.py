"""Which model a bounded client's agent runs on: the route after a rotation, and the Opus cap before each task."""

import asyncio
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import psutil
from claude_agent_sdk import ClaudeSDKClient

from pitboard.control.guards import opus_cap, work_kinds
from pitboard.control.guards.opus_cap import Slot, SlotState
from pitboard.parsers.base import Json, mapping, string
from pitboard.sdk.hosted import HostedAgent

# Set for whatever a client's own tools and hooks run. An agent started there must not wait for its parent's slot.
has_parent: ContextVar[bool] = ContextVar("has_parent", default=False)
_POLL_SECONDS = 0.2


class Models:
    def __init__(self, agent: HostedAgent, client: ClaudeSDKClient) -> None:
        self._agent, self._client = agent, client
        options, variable = client.options, agent.environment.get
        self._named_model = bool(options.model or "model" in options.extra_args or variable("ANTHROPIC_MODEL"))
        self._named_effort = bool(
            options.effort or "effort" in options.extra_args or variable("CLAUDE_CODE_EFFORT_LEVEL")
        )
        self._displaced = ""  # the model that the cap took away
        self._slot: Slot | None = None

    async def _control(self, **request: object) -> Json:
        """For requests that the Python SDK has no method for."""
        connection: Any = self._client._query
        return mapping(await connection._send_control_request(request))

    async def _current(self) -> str:
        return string(mapping((await self._control(subtype="get_settings")).get("applied")).get("model"))

    async def choose(self, model: str | None) -> None:
        """The host's own choice."""
        await self._client.set_model(model)
        self._named_model, self._displaced = model is not None, ""

    async def route(self, handoff: str) -> None:
        """In a fresh conversation, which has no cache to lose. Nothing is saved to the user's settings."""
        routing = self._agent.config.guards.routing
        if not routing.enabled or self._named_model:
            return
        with self._agent.failing_open("routing"):
            if not (route := work_kinds.for_handoff(routing, handoff)):
                return
            choice = route.choice
            if choice.model and not work_kinds.is_a(choice.model, self._displaced or await self._current()):
                await self._client.set_model(choice.model)
                self._displaced = ""
            effort = "" if self._named_effort else choice.effort
            if effort:
                await self._control(subtype="apply_flag_settings", settings={"effortLevel": effort})
            if words := choice._replace(effort=effort).words:
                self._agent.say(f"routed to {words} for {route.work}")

    async def admit(self, is_interrupted: Callable[[], bool]) -> None:
        """Returns once the agent may work, or the host has interrupted the wait."""
        agent = self._agent
        if not agent.config.guards.opus.cap:
            return
        with agent.failing_open("Opus cap"):
            model = self._displaced or await self._current()
            if not work_kinds.is_a("opus", model):
                self.release()
            elif self._slot and self._slot.state == SlotState.WORKING:
                return
            elif await self._get_slot(model, is_interrupted):
                if self._displaced:
                    await self._client.set_model(model)
                    self._displaced = ""
                    agent.say("back on Opus: a place came free")
            elif is_interrupted():
                self.release()
            elif not self._displaced:
                await self._client.set_model(opus_cap.FALLBACK)
                self._displaced = model
                agent.say(f"moved to Sonnet: the Opus cap of {agent.config.guards.opus.cap} was reached")

    async def _get_slot(self, model: str, is_interrupted: Callable[[], bool]) -> bool:
        agent, opus = self._agent, self._agent.config.guards.opus
        slot = Slot(
            agent.pid,
            agent.root,
            opus_cap.workspace_of(agent.cwd),
            SlotState.WAITING,
            time.time(),
            model,
            hosted=True,
        )
        patience = opus.wait_minutes * 60 if opus.over == "wait" and not has_parent.get() else 0
        try:
            while await asyncio.shield(trying := asyncio.ensure_future(asyncio.to_thread(self._try, slot, patience))):
                if is_interrupted():
                    break
                await asyncio.sleep(_POLL_SECONDS)
        except BaseException:
            await asyncio.wait([trying])  # or it could take a slot after we had given it up
            self.release()
            raise
        return self._slot is not None and self._slot.state == SlotState.WORKING

    def _try(self, slot: Slot, patience: float) -> bool:
        """Whether to go on waiting."""
        with opus_cap.deciding(self._agent.home, slot.workspace) as census:
            if census.has_room(self._agent.config.guards.opus.cap, slot):
                state = SlotState.WORKING
            else:
                above = {process.pid for process in psutil.Process().parents()}
                has_ancestor = any(holder.pid in above for holder in census.working)
                state = (
                    SlotState.WAITING if time.time() - slot.since < patience and not has_ancestor else SlotState.RESTING
                )
            if self._slot != (slot := slot._replace(state=state)):
                opus_cap.save(self._agent.home, slot)
                self._slot = slot
        return state == SlotState.WAITING

    def release(self) -> None:
        if self._slot:
            with self._agent.failing_open("Opus cap"):
                opus_cap.give_up(self._agent.home, self._agent.pid)
            self._slot = None
