"""A bounded client's agent as the rest of Pitboard sees it: its process, its holds and its plan readings."""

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
    """What the parts of one bounded client know in common."""

    home: Home
    config: Config
    environment: Mapping[str, str]  # the CLI's
    cwd: str
    name: str
    pid: int = 0
    session: str = ""  # as of the last hook

    @property
    def root(self) -> str:
        """Return the config folder of the CLI that the client runs."""
        usual = os.path.join(self.environment.get("HOME", "~"), ".claude")
        return real_path(self.environment.get(DEFAULT.home_variable) or usual)

    def failing_open(self, what: str) -> AbstractContextManager[None]:
        """Return a context that logs a fault instead of raising it, so that the agent goes on."""
        return background.logging_faults(self.home, f"bounded client, {what}")

    def say(self, words: str) -> None:
        """Show a note on the agent's pane."""
        session = self.session
        if not session:
            # Before the first hook, only the registry knows the session.
            entry = DEFAULT.running_as(self.root, self.pid)
            session = entry.session if entry else ""
        if session:
            spool.leave_guard_event(self.home, self.as_process(session), words)

    def as_process(self, session: str) -> AgentProcess:
        return AgentProcess(DEFAULT.name, self.pid, session, transcript="", root=self.root, cwd=self.cwd)


async def wait_while_held(agent: HostedAgent, hooks: Hooks, event: HookEvent) -> None:
    """Wait for as long as pacing holds the agent at this hook. An interrupt cancels the wait."""
    if point := await asyncio.to_thread(fast_path.point_to_hold, agent.home, hooks, event, agent.config):
        with Gate(agent.home, event.process, point, agent.config) as gate:
            while await asyncio.to_thread(gate.check):
                await asyncio.sleep(POLL_SECONDS)


class PlanReports:
    """Passes on what the stream says of the plan, and remembers whether its limit has refused the agent."""

    def __init__(self, agent: HostedAgent) -> None:
        self._agent = agent
        self._refused_until = 0.0

    def take(self, event: RateLimitEvent) -> None:
        agent = self._agent
        info = event.rate_limit_info
        self._refused_until = 0
        if info.status == "rejected" and not info.raw.get("isUsingOverage"):
            self._refused_until = info.resets_at or 0
        now = time.time()
        readings = list(plan_readings({"rate_limit_info": info.raw}, now))
        if not readings:
            return
        confirmed = [reading._replace(confirmed_at=now) for reading in readings]
        spool.leave(agent.home, agent.root, DEFAULT.name, readings=confirmed)
        if fast_path.is_on(agent.home):
            accounts.note_report(agent.home, DEFAULT.name, agent.root, event.session_id, readings, call=str(now))

    def take_start(self, start: Mapping[str, object]) -> None:
        """Note whether an API key pays for the session, from the message that begins a turn."""
        by_key = start.get("apiKeySource", "none") != "none"
        fast_path.take_payer(self._agent.home, str(start.get("session_id")), by_key)

    def stop_to_resume(self) -> LimitStop | None:
        """Record and return the stop of a turn that failed, if the limit caused it and the user wants it resumed."""
        agent = self._agent
        now = time.time()
        resets_at = self._refused_until
        self._refused_until = 0
        if resets_at <= now or not fast_path.is_on(agent.home):
            return None
        return limits.note_stop(agent.home, agent.as_process(agent.session), now, resets_at)
