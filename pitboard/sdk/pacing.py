"""Pacing for a hosted agent: its hooks wait here, without taking up one of the host's threads."""

import asyncio
import time

from claude_agent_sdk import RateLimitEvent

from pitboard.control.pacing import accounts, limits, steps
from pitboard.control.pacing.gate import POLL_SECONDS, Gate
from pitboard.control.pacing.queue import LimitStop
from pitboard.ledger import spool
from pitboard.parsers.claude.stream import plan_readings
from pitboard.providers.hooks import AgentProcess, HookEvent, Hooks
from pitboard.providers.registry import DEFAULT
from pitboard.sdk.hosted import HostedAgent


async def wait(agent: HostedAgent, hooks: Hooks, event: HookEvent) -> None:
    """An interrupt cancels it."""
    if point := await asyncio.to_thread(steps.point_to_hold, agent.home, hooks, event):
        with Gate(agent.home, event.process, point, agent.config) as gate:
            while await asyncio.to_thread(gate.check):
                await asyncio.sleep(POLL_SECONDS)


class PlanReports:
    def __init__(self, agent: HostedAgent) -> None:
        self._agent = agent
        self._refused_until = 0.0

    def take(self, event: RateLimitEvent) -> None:
        agent, info = self._agent, event.rate_limit_info
        is_refused = info.status == "rejected" and not info.raw.get("isUsingOverage")
        self._refused_until = (info.resets_at or 0) if is_refused else 0
        if readings := list(plan_readings({"rate_limit_info": info.raw}, now := time.time())):
            spool.leave(agent.home, agent.root, DEFAULT.name, readings=[r._replace(confirmed_at=now) for r in readings])
            if steps.is_on(agent.home):
                accounts.note_report(agent.home, DEFAULT.name, agent.root, event.session_id, readings, call=str(now))

    def stop_to_resume(self) -> LimitStop | None:
        """For a turn that ended in an error: a record of it, if the limit caused it and the user wants it resumed."""
        agent, now, (resets_at, self._refused_until) = self._agent, time.time(), (self._refused_until, 0)
        if resets_at <= now or not steps.is_on(agent.home):
            return None
        process = AgentProcess(DEFAULT.name, agent.pid, agent.session, "", agent.root, agent.cwd)
        return limits.note_stop(agent.home, process, now, resets_at)
