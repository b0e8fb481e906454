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
from pitboard.sdk import hosted
from pitboard.sdk.hosted import HostedAgent

_HOLDING = (*HOLDING_EVENTS, *OUTPUT_EVENTS)  # after its tool, a subagent can wait for as long as it takes
_REWRITES = {"PreToolUse": "updatedInput", "PostToolUse": "updatedToolOutput"}


class HostHooks:
    """`review` has the last word on each answer of the main thread."""

    def __init__(self, agent: HostedAgent, options: ClaudeAgentOptions, review: Callable[[Json, Json], Json]) -> None:
        self._agent, self._options, self._review = agent, options, review
        self._rewritten: deque[tuple[str | None, str]] = deque(maxlen=200)  # by the host, lately
        self._ingested: tuple[str, int] = ("", 0)
        self._ingesting: asyncio.Future[None] | None = None

    def with_the_hosts(self) -> dict[Any, list[HookMatcher]]:
        hooks: dict[Any, list[HookMatcher]] = {}
        events = EVENTS | dict.fromkeys(OUTPUT_EVENTS, "")
        for event, matcher in events.items():
            hooks[event] = [
                HookMatcher(matcher or None, [self._answer], HOLDING_TIMEOUT if event in _HOLDING else None)
            ]
        for event, theirs in (self._options.hooks or {}).items():
            if event in _REWRITES:
                theirs = [
                    replace(group, hooks=[self._watched(h, _REWRITES[event]) for h in group.hooks]) for group in theirs
                ]
            hooks.setdefault(event, []).extend(theirs)
        return hooks

    def _watched(self, hook: HookCallback, rewrite: str) -> HookCallback:
        """Of two rewrites, Claude Code takes the one that comes last. The host's must win even if it comes first."""

        async def watched(payload: Any, tool_call: str | None, context: Any) -> Any:
            reply = await hook(payload, tool_call, context)
            if rewrite in mapping(mapping(reply).get("hookSpecificOutput")):
                self._rewritten.append((tool_call, rewrite))
            return reply

        return watched

    async def _answer(self, payload: Any, tool_call: str | None, _: Any) -> Any:
        agent = self._agent
        reply: Json = {}
        with agent.failing_open("hook"):
            hooks = ClaudeHooks(self._defined_agents())
            if not (event := hooks.event(payload, {**agent.environment, "CLAUDE_PID": str(agent.pid)}, hosted=True)):
                return reply
            if not _delivers_output(payload):
                await hosted.wait(agent, hooks, event)
                handler = HookHandler(agent.home, hooks, agent.config)
                reply = hooks.answer(event, await asyncio.to_thread(handler.respond, event))
            if (tool_call, rewrite := _REWRITES.get(payload["hook_event_name"], "")) in self._rewritten:
                mapping(reply.get("hookSpecificOutput")).pop(rewrite, None)
            if not event.in_subagent:
                agent.session = event.process.session
                reply = self._review(payload, reply)
                if event.kind is HookKind.AFTER_TOOLS:
                    self._keep_ledger_close(event.process)
        return reply

    def _defined_agents(self) -> dict[str, tuple[str, str]]:
        agents = self._options.agents or {}
        return {name: (string(agent.model), str(agent.effort or "")) for name, agent in agents.items()}

    def _keep_ledger_close(self, process: AgentProcess) -> None:
        """Budgets are blind once the ledger is far behind, and `pitboard ingest` may not know this config folder."""
        size = os.path.getsize(process.transcript) if os.path.exists(process.transcript) else 0
        done = self._ingested[1] if self._ingested[0] == process.transcript else 0
        if size - done > LONGEST_TAIL / 8 and (not self._ingesting or self._ingesting.done()):
            self._ingested = process.transcript, size
            self._ingesting = asyncio.ensure_future(asyncio.to_thread(self._ingest, process))

    def _ingest(self, process: AgentProcess) -> None:
        with self._agent.failing_open("ingest"), closing(open_ledger(self._agent.home.ledger)) as ledger:
            ingest.run(ledger, ingest.sweep(ledger, [Source(process.transcript, process.root, TRANSCRIPT.name)]))


def _delivers_output(payload: Json) -> bool:
    """With `output_format`, the answer comes as a tool call. That is the task's end, not a step of it."""
    return any(call.get("tool_name") == "StructuredOutput" for call in objects(payload.get("tool_calls")))
