"""Which model a bounded client's agent runs on: the route after a rotation, and the Opus cap before each task."""

import asyncio
import time
from contextvars import ContextVar
from typing import Any

import psutil
from claude_agent_sdk import ClaudeSDKClient

from pitboard.control.guards import places, work_kinds
from pitboard.control.guards.places import RESTING, WAITING, WORKING, Place
from pitboard.parsers.base import Json, mapping, string
from pitboard.sdk.hosted import Hosted

# Set for whatever a client's own tools and hooks run. An agent started there must not wait for its parent's place.
has_parent: ContextVar[bool] = ContextVar("has_parent", default=False)
_POLL_SECONDS = 0.2


class Models:
    def __init__(self, agent: Hosted, client: ClaudeSDKClient) -> None:
        self._agent, self._client = agent, client
        options, variable = client.options, agent.environment.get
        self._named_model = bool(options.model or "model" in options.extra_args or variable("ANTHROPIC_MODEL"))
        self._named_effort = bool(
            options.effort or "effort" in options.extra_args or variable("CLAUDE_CODE_EFFORT_LEVEL")
        )
        self._displaced = ""  # the model that the cap took away
        self._place: Place | None = None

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
            if not (choice := work_kinds.for_handoff(routing, handoff)):
                return
            if choice.model and not work_kinds.is_a(choice.model, self._displaced or await self._current()):
                await self._client.set_model(choice.model)
                self._displaced = ""
            effort = "" if self._named_effort else choice.effort
            if effort:
                await self._control(subtype="apply_flag_settings", settings={"effortLevel": effort})
            if words := work_kinds.model_words(choice.model, effort):
                self._agent.say(f"routed to {words} for {choice.work}")

    async def admit(self) -> None:
        """Returns once the agent may work."""
        agent = self._agent
        if not agent.config.guards.opus.cap:
            return
        with agent.failing_open("Opus cap"):
            model = self._displaced or await self._current()
            if not work_kinds.is_a("opus", model):
                self.release()
            elif self._place and self._place.state == WORKING:
                return
            elif await self._get_place(model):
                if self._displaced:
                    await self._client.set_model(model)
                    self._displaced = ""
                    agent.say("back on Opus: a place came free")
            elif not self._displaced:
                await self._client.set_model("sonnet")
                self._displaced = model
                agent.say(f"moved to Sonnet: the Opus cap of {agent.config.guards.opus.cap} was reached")

    async def _get_place(self, model: str) -> bool:
        agent, opus = self._agent, self._agent.config.guards.opus
        place = Place(agent.pid, agent.root, places.workspace_of(agent.cwd), WAITING, time.time(), model, hosted=True)
        patience = opus.wait_minutes * 60 if opus.over == "wait" and not has_parent.get() else 0
        try:
            while await asyncio.shield(trying := asyncio.ensure_future(asyncio.to_thread(self._try, place, patience))):
                await asyncio.sleep(_POLL_SECONDS)
        except BaseException:
            await asyncio.wait([trying])  # or it could take a place after we had given it up
            self.release()
            raise
        return self._place is not None and self._place.state == WORKING

    def _try(self, place: Place, patience: float) -> bool:
        """Whether to go on waiting."""
        with places.deciding(self._agent.home, place.workspace) as census:
            if census.has_room(self._agent.config.guards.opus.cap, place):
                state = WORKING
            else:
                above = {process.pid for process in psutil.Process().parents()}
                has_ancestor = any(holder.pid in above for holder in census.working)
                state = WAITING if time.time() - place.since < patience and not has_ancestor else RESTING
            if self._place != (place := place._replace(state=state)):
                places.save(self._agent.home, place)
                self._place = place
        return state == WAITING

    def release(self) -> None:
        if self._place:
            with self._agent.failing_open("Opus cap"):
                places.vacate(self._agent.home, self._agent.pid)
            self._place = None
