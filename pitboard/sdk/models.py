"""Which model a bounded client's agent runs on: the route after a rotation, and the Opus cap before each task."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from claude_agent_sdk import ClaudeSDKClient

from pitboard.control.guards import opus_cap, work_kinds
from pitboard.control.guards.opus_cap import Slot, SlotState
from pitboard.parsers.base import Json, mapping, string
from pitboard.sdk.hosted import HostedAgent
from pitboard.support.processes import ancestors

# This is set within a client's own tools and hooks. An agent started there must not wait for its parent's slot.
has_parent: ContextVar[bool] = ContextVar("has_parent", default=False)
_POLL_SECONDS = 0.2


class Models:
    def __init__(self, agent: HostedAgent, client: ClaudeSDKClient) -> None:
        self._agent = agent
        self._client = client
        options = client.options
        # Routing never overrides what the host has named itself.
        self._host_named_model = bool(
            options.model or "model" in options.extra_args or agent.environment.get("ANTHROPIC_MODEL")
        )
        self._host_named_effort = bool(
            options.effort or "effort" in options.extra_args or agent.environment.get("CLAUDE_CODE_EFFORT_LEVEL")
        )
        self._displaced = ""  # the model that the cap took away
        self._slot: Slot | None = None

    async def choose(self, model: str | None) -> None:
        """Set the model that the host itself has chosen."""
        await self._client.set_model(model)
        self._host_named_model = model is not None
        self._displaced = ""

    async def route(self, handoff: str) -> None:
        """Set the model and the effort that suit a handoff's next action. Nothing is saved to the user's settings.

        This is done only in a fresh conversation, which has no cache to lose.
        """
        routing = self._agent.config.guards.routing
        if not routing.enabled or self._host_named_model:
            return
        with self._agent.failing_open("routing"):
            route = work_kinds.for_handoff(routing, handoff)
            if not route:
                return
            choice = route.choice
            if self._host_named_effort:
                choice = choice._replace(effort="")
            if choice.model and not work_kinds.is_a(choice.model, await self._model_without_cap()):
                await self._client.set_model(choice.model)
                self._displaced = ""
            if choice.effort:
                await self._control(subtype="apply_flag_settings", settings={"effortLevel": choice.effort})
            if choice.words:
                self._agent.say(f"routed to {choice.words} for {route.work}")

    async def admit(self, is_interrupted: Callable[[], bool]) -> None:
        """Apply the Opus cap. Return once the agent may work, on Opus or Sonnet, or the host interrupts the wait."""
        agent = self._agent
        if not agent.config.guards.opus.cap:
            return
        with agent.failing_open("Opus cap"):
            model = await self._model_without_cap()
            if not work_kinds.is_a("opus", model):
                self.release()
                return
            if self._has_slot:
                return
            await self._wait_for_slot(model, is_interrupted)
            if self._has_slot:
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

    def release(self) -> None:
        """Give up the agent's slot under the Opus cap, or its place in the queue for one."""
        if self._slot:
            with self._agent.failing_open("Opus cap"):
                opus_cap.give_up(self._agent.home, self._agent.pid)
            self._slot = None

    @property
    def _has_slot(self) -> bool:
        return self._slot is not None and self._slot.state == SlotState.WORKING

    async def _model_without_cap(self) -> str:
        """Return the model that the agent would run on if the cap had not moved it."""
        if self._displaced:
            return self._displaced
        settings = await self._control(subtype="get_settings")
        return string(mapping(settings.get("applied")).get("model"))

    async def _control(self, **request: object) -> Json:
        """Send a control request that the Python SDK has no method for."""
        connection: Any = self._client._query
        return mapping(await connection._send_control_request(request))

    async def _wait_for_slot(self, model: str, is_interrupted: Callable[[], bool]) -> None:
        """Ask for a slot until one is given, the configured wait is over, or the host interrupts."""
        agent = self._agent
        opus = agent.config.guards.opus
        slot = Slot(
            pid=agent.pid,
            root=agent.root,
            workspace=opus_cap.workspace_of(agent.cwd),
            state=SlotState.WAITING,
            since=time.time(),
            model=model,
            hosted=True,
        )
        may_wait = opus.over == "wait" and not has_parent.get()
        patience = opus.wait_minutes * 60 if may_wait else 0
        try:
            while True:
                asking = asyncio.ensure_future(asyncio.to_thread(self._ask_for_slot, slot, patience))
                if await asyncio.shield(asking) != SlotState.WAITING or is_interrupted():
                    return
                await asyncio.sleep(_POLL_SECONDS)
        except BaseException:
            await asyncio.wait([asking])  # Otherwise its thread could take a slot after we had given it up.
            self.release()
            raise

    def _ask_for_slot(self, slot: Slot, patience: float) -> SlotState:
        """Take a slot if there is room, or else record that the agent waits or has given up. Return which it was."""
        with opus_cap.deciding(self._agent.home, slot.workspace) as census:
            if census.has_room(self._agent.config.guards.opus.cap, slot):
                state = SlotState.WORKING
            elif time.time() - slot.since < patience and not _is_held_by_ancestor(census.working):
                state = SlotState.WAITING
            else:
                state = SlotState.RESTING
            slot = slot._replace(state=state)
            if slot != self._slot:
                opus_cap.save(self._agent.home, slot)
                self._slot = slot
        return state


def _is_held_by_ancestor(slots: Iterable[Slot]) -> bool:
    """Say whether an agent that started this process has one of the slots. It waits for us, so we must not wait."""
    above = {process.pid for process in ancestors()}
    return any(slot.pid in above for slot in slots)
