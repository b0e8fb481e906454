"""What the parts of one bounded client know in common."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

from claude_agent_sdk import RateLimitEvent

from pitboard.control.pacing import accounts, fast_path, limits
from pitboard.control.pacing.decision import LimitStop
from pitboard.control.pacing.gate import POLL_SECONDS, Gate
from pitboard.ledger import spool
from pitboard.parsers.claude.stream import plan_readings
from pitboard.providers.hooks import AgentProcess, HookEvent, Hooks
from pitboard.providers.registry import DEFAULT
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.files import real_path
from pitboard.support.home import Home


@dataclass
class HostedAgent:
    home: Home
    config: Config
    environment: Mapping[str, str]  # the CLI's
    cwd: str
    name: str
    pid: int = 0
    session: str = ""  # as of the last hook

    @property
    def root(self) -> str:
        usual = os.path.join(self.environment.get("HOME", "~"), ".claude")
        return real_path(self.environment.get(DEFAULT.home_variable) or usual)

    def failing_open(self, what: str) -> AbstractContextManager[None]:
        return background.logging_faults(self.home, f"bounded client, {what}")

    def say(self, words: str) -> None:
        """On the board. Before the first hook, only the registry knows the session."""
        entry = None if self.session else DEFAULT.running_as(self.root, self.pid)
        if session := entry.session if entry else self.session:
            spool.leave_guard_event(
                self.home, AgentProcess(DEFAULT.name, self.pid, session, "", self.root, self.cwd), words
            )


async def wait(agent: HostedAgent, hooks: Hooks, event: HookEvent) -> None:
    """An interrupt cancels it."""
    if point := await asyncio.to_thread(fast_path.point_to_hold, agent.home, hooks, event):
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
            if fast_path.is_on(agent.home):
                accounts.note_report(agent.home, DEFAULT.name, agent.root, event.session_id, readings, call=str(now))

    def stop_to_resume(self) -> LimitStop | None:
        """For a turn that ended in an error: a record of it, if the limit caused it and the user wants it resumed."""
        agent, now, (resets_at, self._refused_until) = self._agent, time.time(), (self._refused_until, 0)
        if resets_at <= now or not fast_path.is_on(agent.home):
            return None
        process = AgentProcess(DEFAULT.name, agent.pid, agent.session, "", agent.root, agent.cwd)
        return limits.note_stop(agent.home, process, now, resets_at)
