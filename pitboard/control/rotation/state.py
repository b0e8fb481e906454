"""A rotation's stage, and all that goes with it."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.providers.live import Typed


class Stage(StrEnum):
    REQUESTED = "requested"  # waiting for a safe point
    ASKED = "asked"  # the agent is writing the handoff
    WRITTEN = "written"  # it has yet to be completed and saved
    REVIEW = "review"  # on disk, waiting for the user's approval
    READY = "ready"  # on disk, waiting for the history to be replaced
    CLEARING = "clearing"  # that has begun
    DONE = "done"
    UNDELIVERED = "undelivered"  # cleared, but the hook that injects did not finish
    ENDED = "ended"  # called off; the old conversation is intact


class Method(StrEnum):
    IN_PLACE = "in_place"
    NEW_SESSION = "new_session"


class Obstacle(StrEnum):
    """What makes a moment unsafe for long. The values complete "waiting for"."""

    ANSWER = "your answer to the agent's question"
    DIALOG = "you to answer the dialog"
    SUBAGENTS = "background subagents to finish"
    BACKGROUND_CHECK = "a background test or build to finish"
    LIMIT = "the plan to reset: clearing now would stop the agent from going on by itself then"


HAS_HANDOFF = (Stage.WRITTEN, Stage.REVIEW, Stage.READY, Stage.CLEARING)
_STEPS = {Stage.REQUESTED: 1, Stage.ASKED: 2, Stage.WRITTEN: 2, Stage.REVIEW: 3, Stage.READY: 3, Stage.CLEARING: 4}


class Rotation(NamedTuple):
    session: str
    pid: int
    cause: str  # key, task_end, cold_return, or the name of the budget that ran out
    deadline: float
    method: Method = Method.NEW_SESSION
    extracted: bool = False
    may_wake_cold: bool = False  # the user chose the agent's handoff knowing what it costs
    goal: str = ""
    review: bool = False
    calls: int = 0  # since the last rotation, when this one was requested
    stage: Stage = Stage.REQUESTED
    waiting_for: str = "a safe point"  # once ended, the reason
    obstacle: Obstacle | None = None
    changed_at: float = 0
    resumes: bool = False  # the agent was stopped mid-task
    waking: bool = False
    wakes: int = 0
    asks: int = 0
    refusals: int = 0
    written: str = ""
    written_at: float = 0
    reply: str | None = None
    handoff: str = ""  # its path
    typed: Typed = Typed.NOTHING
    new_session: str = ""
    owes_nudge: bool = False  # the agent has yet to be told to carry on
    owes_withdrawal: bool = False  # its conversation holds a request for a handoff that it must not act on
    owes_handoff: bool = False  # the fresh session has yet to run the hook that takes it
    offers_extracted: bool = False
    redelivered: bool = False
    revivals: int = 0
    worker_started_at: float = 0
    heard: bool = False  # by the plugin
    history: int = 0  # the plugin's name for the conversation that the handoff describes
    may_retry: bool = False  # it ended, and the user has since turned automatic rotation on

    @property
    def active(self) -> bool:
        return self.stage in _STEPS

    @property
    def is_too_late_to_end(self) -> bool:
        """Enter has been pressed, or the plugin has its order. Only the outcome can end it now."""
        return self.typed is Typed.ENTER or (self.method is Method.IN_PLACE and self.stage is Stage.CLEARING)

    @property
    def keeps_agent_waiting(self) -> bool:
        """Before its next call, where it was in the middle of a task."""
        return self.method is Method.IN_PLACE and self.active and self.stage is not Stage.REQUESTED

    def predates(self, conversation_began: float | None) -> bool:
        """Return whether it concerned an earlier conversation than the one whose first call came then."""
        return conversation_began is None or conversation_began > self.changed_at

    def without_text(self) -> "Rotation":
        """Return it without the words of the conversation and of the user, which it needs only while under way."""
        return self._replace(written="", reply=None, goal="")

    def moved(self, stage: Stage, now: float, waiting_for: str = "") -> "Rotation":
        return self._replace(stage=stage, changed_at=now).waiting(waiting_for)

    def waiting(self, what: str) -> "Rotation":
        return self._replace(waiting_for=str(what), obstacle=what if isinstance(what, Obstacle) else None)

    def ended(self, reason: str, now: float, offer_extracted: bool = False, nudge: bool = True) -> "Rotation":
        """An agent that we stopped mid-task does not stay stopped, unless `nudge` says that it needs no waking."""
        was_told = self.method is Method.NEW_SESSION  # a fork leaves the agent as it was
        owed = self._replace(owes_nudge=was_told and nudge and self.resumes, owes_withdrawal=was_told and self.asks > 0)
        return owed._replace(offers_extracted=offer_extracted).moved(Stage.ENDED, now, reason)

    def abandoned(self, reason: str, now: float, nudge: bool = False) -> "Rotation":
        """Ended, saying where its handoff is kept."""
        return self.ended(reason + (f" (its handoff is in {self.handoff})" if self.handoff else ""), now, nudge=nudge)

    def as_of(self, now: float) -> "Rotation":
        """A request past its deadline has already ended."""
        if self.active and now > self.deadline and not self.is_too_late_to_end:
            return self.ended(f"the request expired waiting for {self.waiting_for}", now)
        return self

    @property
    def words(self) -> str:
        if self.stage is Stage.ENDED:
            return f"not rotated: {self.waiting_for}. The old conversation is intact"
        if self.stage is Stage.UNDELIVERED:
            return f"cleared, but the handoff did not arrive; the next prompt brings it, or see {self.handoff}"
        if self.stage is Stage.DONE:
            return "rotated"
        return f"rotating {_STEPS[self.stage]}/4: waiting for {self.waiting_for}"
