"""A rotation's stage, and all that goes with it."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.providers.live import Typed
from pitboard.providers.plugin import KeptHistory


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
# Each stage that is under way, with the number out of four that the pane shows for it.
_PROGRESS = {Stage.REQUESTED: 1, Stage.ASKED: 2, Stage.WRITTEN: 2, Stage.REVIEW: 3, Stage.READY: 3, Stage.CLEARING: 4}

# Where each stage can lead. Any stage can also be entered again, and can lead to ENDED.
TRANSITIONS: dict[Method, dict[Stage, tuple[Stage, ...]]] = {
    Method.IN_PLACE: {
        Stage.REQUESTED: (Stage.ASKED, Stage.WRITTEN),  # An extracted handoff needs no asking.
        Stage.ASKED: (Stage.WRITTEN,),
        Stage.WRITTEN: (Stage.REVIEW, Stage.READY),
        Stage.REVIEW: (Stage.READY,),
        Stage.READY: (Stage.CLEARING,),
        Stage.CLEARING: (Stage.DONE, Stage.READY),  # After Esc it waits for the next prompt.
    },
    Method.NEW_SESSION: {
        Stage.REQUESTED: (Stage.ASKED, Stage.WRITTEN),
        Stage.ASKED: (Stage.WRITTEN, Stage.REQUESTED),  # The user spoke first, or background work began.
        Stage.WRITTEN: (Stage.REVIEW, Stage.READY),
        Stage.REVIEW: (Stage.READY, Stage.DONE),  # The user may type the clear at any time.
        Stage.READY: (Stage.CLEARING, Stage.DONE),
        Stage.CLEARING: (Stage.DONE, Stage.UNDELIVERED),
        Stage.UNDELIVERED: (Stage.DONE,),
        Stage.ENDED: (Stage.DONE,),  # A clear that we typed gets its handoff, whatever ended the rotation.
    },
}


class Undo(NamedTuple):
    """The rotation that is to be taken back."""

    at: float
    handoff: str
    transcript: str  # that holds the old conversation
    was_in_place: bool
    later_transcripts: tuple[str, ...]  # that hold the work since


class Rotation(NamedTuple):
    # What was asked for.
    session: str
    pid: int
    cause: str  # key, task_end, cold_return, pacing, undo, or the name of the budget that ran out
    deadline: float
    method: Method = Method.NEW_SESSION
    extracted: bool = False
    may_wake_cold: bool = False  # the user chose the agent's handoff knowing what it costs
    goal: str = ""
    review: bool = False
    calls: int = 0  # since the last rotation, when this one was requested
    undo: Undo | None = None  # It then goes through the stages in place, with a copy of the old log for its handoff.

    # How far it has come, by either method.
    stage: Stage = Stage.REQUESTED
    waiting_for: str = "a safe point"  # once ended, the reason
    obstacle: Obstacle | None = None
    changed_at: float = 0
    resumes: bool = False  # the agent was stopped mid-task
    asks: int = 0  # how often the agent was asked for its handoff
    written: str = ""  # the parts that the agent has written so far
    written_at: float = 0
    reply: str | None = None  # the agent's last answer to the user
    handoff: str = ""  # its path
    new_session: str = ""
    offers_extracted: bool = False
    may_retry: bool = False  # it ended, and the user has since turned automatic rotation on
    revivals: int = 0  # how many workers were started for it
    worker_started_at: float = 0

    # Only in place.
    heard: bool = False  # by the plugin
    revision: int = 0  # the plugin's number for the state of the conversation that the handoff describes
    last_message: str = ""  # the id of the conversation's last message at that revision
    kept: KeptHistory | None = None  # the dialogue for the fresh history
    awaits_prompt: bool = False  # The user stopped the agent, and its tool lets nothing run until they send something.

    # Only in a new session.
    waking: bool = False
    wakes: int = 0
    refusals: int = 0  # of tools that the agent called while it should have been writing
    typed: Typed = Typed.NOTHING
    owes_nudge: bool = False  # the agent has yet to be told to carry on
    owes_withdrawal: bool = False  # its conversation holds a request for a handoff that it must not act on
    owes_handoff: bool = False  # the fresh session has yet to run the hook that takes it
    redelivered: bool = False

    @property
    def active(self) -> bool:
        return self.stage in _PROGRESS

    @property
    def is_too_late_to_end(self) -> bool:
        """Return whether Enter has been pressed or the plugin has its order, so that only the outcome can end it."""
        return self.typed is Typed.ENTER or (self.method is Method.IN_PLACE and self.stage is Stage.CLEARING)

    @property
    def keeps_agent_waiting(self) -> bool:
        """Return whether an agent in the middle of a task waits for it before its next call."""
        return self.method is Method.IN_PLACE and self.active and self.stage is not Stage.REQUESTED

    def predates(self, conversation_began: float | None) -> bool:
        """Return whether it concerned an earlier conversation than the one whose first call came then."""
        return conversation_began is None or conversation_began > self.changed_at

    def without_text(self) -> "Rotation":
        """Return it without the words of the conversation and of the user, which it needs only while under way."""
        return self._replace(written="", reply=None, goal="", kept=None)

    def moved(self, stage: Stage, now: float, waiting_for: str = "") -> "Rotation":
        """Return it at another stage. Every change of stage comes through here, and must be in TRANSITIONS."""
        if stage not in (self.stage, Stage.ENDED, *TRANSITIONS[self.method].get(self.stage, ())):
            raise ValueError(f"A rotation ({self.method}) cannot go from {self.stage} to {stage}.")
        return self._replace(stage=stage, changed_at=now).waiting(waiting_for)

    def waiting(self, what: str) -> "Rotation":
        obstacle = what if isinstance(what, Obstacle) else None
        return self._replace(waiting_for=str(what), obstacle=obstacle)

    def ended(self, reason: str, now: float, offer_extracted: bool = False, nudge: bool = True) -> "Rotation":
        """Return it called off. An agent that it stopped mid-task is owed a nudge, unless `nudge` says otherwise."""
        was_told = self.method is Method.NEW_SESSION  # A fork leaves the agent as it was.
        owed = self._replace(
            owes_nudge=was_told and nudge and self.resumes,
            owes_withdrawal=was_told and self.asks > 0,
            offers_extracted=offer_extracted,
        )
        return owed.moved(Stage.ENDED, now, reason)

    def abandoned(self, reason: str, now: float, nudge: bool = False) -> "Rotation":
        """Return it called off, with a reason that says where its handoff is kept."""
        if self.handoff:
            reason += f" (its handoff is in {self.handoff})"
        return self.ended(reason, now, nudge=nudge)

    def as_of(self, now: float) -> "Rotation":
        """Return it as it stands at that time. A request past its deadline has already ended."""
        if self.active and now > self.deadline and not self.is_too_late_to_end:
            return self.ended(f"the request expired waiting for {self.waiting_for}", now)
        return self

    @property
    def words(self) -> str:
        if self.undo:
            return self._words_for_undo()
        if self.stage is Stage.ENDED:
            return f"not rotated: {self.waiting_for}. The old conversation is intact"
        if self.stage is Stage.UNDELIVERED:
            return f"cleared, but the handoff did not arrive; the next prompt brings it, or see {self.handoff}"
        if self.stage is Stage.DONE:
            return "rotated"
        return f"rotating {_PROGRESS[self.stage]}/4: waiting for {self.waiting_for}"

    def _words_for_undo(self) -> str:
        if self.stage is Stage.ENDED:
            return f"not undone: {self.waiting_for}. The conversation is as it was"
        return "undone" if self.stage is Stage.DONE else f"undoing: waiting for {self.waiting_for}"
