"""Whose turn it is in a hosted conversation, the host's or a rotation's, and what the host is still owed."""

import asyncio
from dataclasses import replace
from enum import Enum

from claude_agent_sdk import Message, ResultMessage

from pitboard.control.pacing.decision import LimitStop
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Rotation
from pitboard.parsers.base import Json
from pitboard.sdk.hosted import HostedAgent
from pitboard.sdk.models import Models
from pitboard.sdk.totals import Totals

POLL_SECONDS = 0.05
ABORTED: Json = {"subtype": "error_during_execution", "is_error": True, "result": None}


class End(Enum):
    """Marks the end of one response, or of all messages, in the host's queue."""

    RESPONSE = "response"
    STREAM = "stream"


class TurnState:
    def __init__(self, agent: HostedAgent, models: Models, totals: Totals) -> None:
        self._agent = agent
        self._models = models
        self._totals = totals
        self.outbox: asyncio.Queue[Message | End | Exception] = asyncio.Queue()
        self.busy = False  # The agent has a turn.
        self.ours = False  # That turn is the rotation's, not the host's.
        self.writing = False  # The agent has been asked for its handoff.
        self.clearing = ""  # the old session, until the fresh one is ready
        self.held: ResultMessage | None = None  # a result that ended a turn, but not the host's task
        self.limit_stop: LimitStop | None = None  # if the plan's limit ended that turn
        self.answered = False  # The host has had a result since its last response ended.
        self.over = False  # The stream has ended.

    def rotation(self) -> Rotation | None:
        """Return the record of this process's rotation, if it has one."""
        session = self.clearing or self._agent.session
        if not session:
            return None
        rotation = records.load(self._agent.home, session)
        return rotation if rotation and rotation.pid == self._agent.pid else None

    def call_off(self, reason: str) -> None:
        with self._agent.failing_open("rotation"):
            rotation = self.rotation()
            if rotation and rotation.active:
                records.call_off(self._agent.home, rotation.session, reason, nudge=False)
        self.writing = False

    def end_response(self) -> None:
        """End the host's `receive_response` if it has had its result, and give up the Opus slot of an idle agent."""
        if self.answered and not self.held:
            self.answered = False
            self.outbox.put_nowait(End.RESPONSE)
            if not self.busy:
                self._models.release()

    def end_task(self, result: ResultMessage, fields: Json) -> None:
        """Give the host a result with these fields changed, and end its response."""
        self.held = None
        self.limit_stop = None
        self.answered = True
        self.outbox.put_nowait(replace(self._totals.report(result), **fields))
        self.end_response()
