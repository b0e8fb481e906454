"""The bounded client, which an Agent SDK host uses in place of `ClaudeSDKClient`."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping
from dataclasses import replace
from typing import Any, Self

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, CLIConnectionError, Message

from pitboard.control import processes
from pitboard.parsers.base import Json
from pitboard.providers.claude.hooks import HOSTED_VARIABLE
from pitboard.providers.claude.settings import output_environment
from pitboard.sdk.hooks import HostHooks
from pitboard.sdk.hosted import HostedAgent
from pitboard.sdk.message_filter import MessageFilter
from pitboard.sdk.models import Models, has_parent
from pitboard.sdk.rotation_driver import Rotated
from pitboard.sdk.totals import Totals
from pitboard.sdk.turn_state import End
from pitboard.support import config
from pitboard.support.errors import PitboardError
from pitboard.support.files import real_path
from pitboard.support.home import Home
from pitboard.usage.prices import Prices

Prompt = str | AsyncIterable[Json]


class BoundedClient:
    """A `ClaudeSDKClient` that moves to a fresh conversation whenever a budget is spent. It needs asyncio.

    `name` shows on the board. `budget` holds keys of config.toml's [budget], and overrides them. `on_rotation` is
    called, or awaited, with a `Rotated`. Any method that is not defined here is `ClaudeSDKClient`'s own.
    """

    def __init__(
        self,
        options: ClaudeAgentOptions | None = None,
        *,
        name: str = "",
        budget: Mapping[str, float | str] | None = None,
        on_rotation: Callable[[Rotated], object] | None = None,
    ) -> None:
        options = options or ClaudeAgentOptions()
        self.options = options
        if "no-session-persistence" in options.extra_args:
            raise PitboardError("Budgets are counted from the transcript.", "Remove no-session-persistence.")
        home = _home_of(options)
        settings = config.load(home.config_file)
        overrides = {"action": "rotate", **(budget or {})}
        settings = settings._replace(budget=config.budget_with(settings.budget, overrides))
        name = name or options.extra_args.get("name") or ""
        environment = {**output_environment(settings), **os.environ, **options.env}
        self._agent = HostedAgent(home, settings, environment, real_path(str(options.cwd or ".")), name)
        self._prices = Prices(settings.prices)
        self._on_rotation = on_rotation
        self._client = ClaudeSDKClient(options)
        self._models = Models(self._agent, self._client)
        self._filter: MessageFilter | None = None
        self._feeding: asyncio.Task[None] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._client, name)

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disconnect()

    async def connect(self, prompt: Prompt | None = None) -> None:
        agent = self._agent
        totals = Totals(self.options, self._prices)
        messages = MessageFilter(agent, self._client, self._models, totals, self._on_rotation)
        self._client.options = self._options_for_cli(messages)
        token = has_parent.set(True)  # The SDK's tasks begin here, and take this value with them.
        try:
            await self._client.connect()
        finally:
            has_parent.reset(token)
        server_info = await self._client.get_server_info() or {}
        agent.pid = server_info.get("pid", 0)
        agent.session = ""
        if not agent.pid:
            await self._client.disconnect()
            raise PitboardError("This Claude Code is too old to be rotated.", "Use the one that the SDK bundles.")
        with agent.failing_open("process"):
            processes.forget(agent.home, agent.pid)  # A dead process may have had the same pid.
        self._filter = messages
        messages.start()
        if isinstance(prompt, str):
            await self.query(prompt)
        elif prompt is not None:
            self._feeding = asyncio.create_task(self._feed(messages, prompt))

    def _options_for_cli(self, messages: MessageFilter) -> ClaudeAgentOptions:
        """Return the host's options, with Pitboard's hooks, its bounds on output and the agent's name added."""
        agent = self._agent
        options = self.options
        output_bounds = {key: agent.environment[key] for key in output_environment(agent.config)}
        extra_args = dict(options.extra_args)
        if agent.name:
            extra_args["name"] = agent.name
        return replace(
            options,
            hooks=HostHooks(agent, options, messages.review).all_hooks(),
            env=output_bounds | options.env | {HOSTED_VARIABLE: "1"},
            extra_args=extra_args,
            verbatim_prompts=False,  # It would turn /clear into text, so `query` flags the host's prompts instead.
        )

    async def _feed(self, messages: MessageFilter, prompts: AsyncIterable[Json]) -> None:
        """Send the prompts given to `connect`, and end the stream once they are answered, as the SDK's client does."""
        try:
            await self.query(prompts)
        except Exception as error:
            messages.turn.outbox.put_nowait(error)
        await messages.until_at_rest()
        await messages.stop()

    async def disconnect(self) -> None:
        messages = self._filter
        self._filter = None
        try:
            if self._feeding:
                self._feeding.cancel()
            if messages:
                await messages.stop()
        finally:
            await self._client.disconnect()
            with self._agent.failing_open("process"):
                processes.forget(self._agent.home, self._agent.pid)

    def _connected(self) -> MessageFilter:
        if not self._filter:
            raise CLIConnectionError("Not connected. Call connect() first.")
        return self._filter

    async def query(self, prompt: Prompt, session_id: str = "default") -> None:
        """Send a prompt, after waiting for a rotation that is under way and for a slot under the Opus cap."""
        messages = self._connected()
        stamp = {"client_composed": True} if self.options.verbatim_prompts else {}

        async def in_turn() -> AsyncIterator[Json]:
            async for message in _messages(prompt):
                if await messages.before_prompt():
                    yield message | stamp

        await self._client.query(in_turn(), session_id)

    async def interrupt(self) -> None:
        if self._connected().interrupt():
            await self._client.interrupt()

    async def set_model(self, model: str | None = None) -> None:
        await self._models.choose(model)

    def receive_response(self) -> AsyncIterator[Message]:
        """Yield one task's messages and its result, through any number of rotations."""
        return self._receive(until=End.RESPONSE)

    def receive_messages(self) -> AsyncIterator[Message]:
        return self._receive(until=End.STREAM)

    async def _receive(self, until: End) -> AsyncIterator[Message]:
        outbox = self._connected().turn.outbox
        has_begun = False
        while True:
            item = await outbox.get()
            if item is End.STREAM:
                outbox.put_nowait(End.STREAM)  # Later readers must see the end too.
                return
            if isinstance(item, Exception):
                raise item
            if not isinstance(item, End):
                has_begun = True
                yield item
            elif item is until and has_begun:
                # An end before any message is skipped: a reader that broke off at the last result left it there.
                return


def _home_of(options: ClaudeAgentOptions) -> Home:
    if chosen := options.env.get("PITBOARD_HOME"):
        return Home(os.path.abspath(os.path.expanduser(chosen)))
    return Home.find()


async def _messages(prompt: Prompt) -> AsyncIterator[Json]:
    if isinstance(prompt, str):
        yield {"type": "user", "message": {"role": "user", "content": prompt}, "parent_tool_use_id": None}
    else:
        async for message in prompt:
            yield message
