"""Pitboard's hooks, run inside the host beside the host's own."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookCallback, HookMatcher

from pitboard.control.hooks import HookHandler
from pitboard.ledger.intake import ingest
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.ledger.logs.sources import Source
from pitboard.ledger.tail import LONGEST_TAIL
from pitboard.parsers.base import Json, mapping, objects, string
from pitboard.parsers.claude.formats import TRANSCRIPT
from pitboard.providers.claude.hooks import ClaudeHooks
from pitboard.providers.claude.settings import EVENTS, HOLDING_EVENTS, OUTPUT_EVENTS
from pitboard.providers.hooks import HOLDING_TIMEOUT, AgentProcess, HookKind
from pitboard.sdk.hosted import HostedAgent, wait_while_held

# A subagent is held after its tool, because there it can wait for as long as it takes.
_HOLDING = (*HOLDING_EVENTS, *OUTPUT_EVENTS)
_REWRITES = {"PreToolUse": "updatedInput", "PostToolUse": "updatedToolOutput"}  # the field that a hook may rewrite
_REWRITES_REMEMBERED = 200
_INGEST_BYTES = LONGEST_TAIL / 8  # how much a transcript grows between two ingests


class HostHooks:
    """Answers Claude Code's hooks for one client. `review` has the last word on each answer of the main thread."""

    def __init__(self, agent: HostedAgent, options: ClaudeAgentOptions, review: Callable[[Json, Json], Json]) -> None:
        self._agent = agent
        self._options = options
        self._review = review
        self._rewritten_by_host: deque[tuple[str | None, str]] = deque(maxlen=_REWRITES_REMEMBERED)
        self._ingested_transcript = ""
        self._ingested_size = 0
        self._ingesting: asyncio.Future[None] | None = None

    def all_hooks(self) -> dict[Any, list[HookMatcher]]:
        """Return Pitboard's hooks and the host's own, for the `hooks` option."""
        hooks: dict[Any, list[HookMatcher]] = {}
        events = EVENTS | dict.fromkeys(OUTPUT_EVENTS, "")
        for event, matcher in events.items():
            timeout = HOLDING_TIMEOUT if event in _HOLDING else None
            hooks[event] = [HookMatcher(matcher or None, [self._answer], timeout)]
        for event, groups in (self._options.hooks or {}).items():
            for group in groups:
                if field := _REWRITES.get(event):
                    group = replace(group, hooks=[self._noting_rewrites(hook, field) for hook in group.hooks])
                hooks.setdefault(event, []).append(group)
        return hooks

    def _noting_rewrites(self, hook: HookCallback, field: str) -> HookCallback:
        """Wrap a hook of the host's, to note each tool call that it rewrites.

        Of two rewrites, Claude Code takes the one that comes last. The host's must win even if it comes first.
        """

        async def wrapped(payload: Any, tool_call: str | None, context: Any) -> Any:
            reply = await hook(payload, tool_call, context)
            if field in mapping(mapping(reply).get("hookSpecificOutput")):
                self._rewritten_by_host.append((tool_call, field))
            return reply

        return wrapped

    async def _answer(self, payload: Any, tool_call: str | None, _: Any) -> Any:
        agent = self._agent
        reply: Json = {}
        with agent.failing_open("hook"):
            hooks = ClaudeHooks(self._defined_agents())
            event = hooks.event(payload, {**agent.environment, "CLAUDE_PID": str(agent.pid)}, hosted=True)
            if not event:
                return reply
            if not _delivers_output(payload):
                await wait_while_held(agent, hooks, event)
                handler = HookHandler(agent.home, hooks, agent.config)
                reply = hooks.answer(event, await asyncio.to_thread(handler.respond, event))
            field = _REWRITES.get(payload["hook_event_name"], "")
            if (tool_call, field) in self._rewritten_by_host:
                mapping(reply.get("hookSpecificOutput")).pop(field, None)
            if not event.in_subagent:
                agent.session = event.process.session
                reply = self._review(payload, reply)
                if event.kind is HookKind.AFTER_TOOLS:
                    self._ingest_if_behind(event.process)
        return reply

    def _defined_agents(self) -> dict[str, tuple[str, str]]:
        """Return the model and the effort of each agent that the options define."""
        agents = self._options.agents or {}
        return {name: (string(agent.model), str(agent.effort or "")) for name, agent in agents.items()}

    def _ingest_if_behind(self, process: AgentProcess) -> None:
        """Read the transcript into the ledger in the background, if it has grown enough.

        Budgets are blind once the ledger is far behind, and `pitboard ingest` may not know this config folder.
        """
        if self._ingesting and not self._ingesting.done():
            return
        size = os.path.getsize(process.transcript) if os.path.exists(process.transcript) else 0
        ingested = self._ingested_size if self._ingested_transcript == process.transcript else 0
        if size - ingested > _INGEST_BYTES:
            self._ingested_transcript = process.transcript
            self._ingested_size = size
            self._ingesting = asyncio.ensure_future(asyncio.to_thread(self._ingest, process))

    def _ingest(self, process: AgentProcess) -> None:
        with self._agent.failing_open("ingest"), closing(open_ledger(self._agent.home.ledger)) as ledger:
            ingest.run(ledger, ingest.sweep(ledger, [Source(process.transcript, process.root, TRANSCRIPT.name)]))


def _delivers_output(payload: Json) -> bool:
    """Say whether the tools include the answer in an `output_format`, which comes as a tool call and ends the task."""
    return any(call.get("tool_name") == "StructuredOutput" for call in objects(payload.get("tool_calls")))
