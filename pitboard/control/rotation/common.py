"""What both methods of rotating share: the worker's view of an agent, and the transitions around the handoff. Pure."""

from enum import Enum, auto
from typing import NamedTuple

from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.handoff import note
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.plugin import KeptHistory

SETTLE_SECONDS = 0.5  # Once an agent has been idle this long, its log has caught up and no queued prompt will run.
SILENCE_SECONDS = 8  # An idle agent that has not answered for this long is not going to.
CLEARING_SECONDS = 20  # A clear or a replacement that has not shown by then did not happen.
_EXIT_SECONDS = 2  # A registry file is briefly unreadable while it is rewritten.
_MOST_ASKS = 2


class Doing(Enum):
    WORKING = auto()
    WAITING = auto()  # in a dialog
    IDLE = auto()
    GONE = auto()
    REPLACED = auto()  # its process has another session


class IdleFacts(NamedTuple):
    """What the transcript says of an agent that has settled."""

    reply: str = ""  # with which its last turn ended
    last_turn_at: float = 0
    is_cold: bool = False
    continues_at: float | None = None  # a limit stopped it, and it will go on by itself then unless it is cleared


class Observation(NamedTuple):
    """What the worker sees of an agent at one moment."""

    now: float
    process: AgentProcess
    doing: Doing
    seconds: float  # for which it has been doing that

    # Only in place.
    plugin_alive: bool = False
    compacted_at: float = 0

    # Only in a new session.
    idle: IdleFacts | None = None  # once it has been idle for SETTLE_SECONDS
    background_runs: bool = False  # the commands in `process.background` have not all ended
    typing_obstacle: str = ""  # what keeps us from typing a clear
    command_shows: bool = False  # our command is still in its prompt box
    successor: str = ""  # a session that has taken its place, and will run no hook before its first turn


class Action(Enum):
    WAKE = auto()
    SAVE = auto()
    CLEAR = auto()
    TAKE_BACK = auto()


class Move(NamedTuple):
    """A rotation's next state, and what the worker must then do."""

    rotation: Rotation
    action: Action | None = None


def extracting(rotation: Rotation, reply: str | None, now: float) -> Rotation:
    """Go on with a handoff that is built from the transcript alone."""
    extracted = rotation._replace(extracted=True, written="", reply=reply, written_at=now)
    return extracted.moved(Stage.WRITTEN, now, "the handoff to be saved")


def with_draft(rotation: Rotation, text: str, now: float) -> tuple[Rotation, list[str]]:
    """Add what the agent wrote, and also return the parts that are still missing. They are asked for once more."""
    draft = note.Note(note.parse(rotation.written).parts | note.parse(text).parts)
    missing = draft.missing
    rotation = rotation._replace(written=draft.render())
    if missing and rotation.asks < _MOST_ASKS:
        return rotation._replace(asks=_MOST_ASKS).moved(Stage.ASKED, now, "the missing parts of the handoff"), missing
    if note.OBJECTIVE in missing or note.NEXT in missing:
        return rotation.ended("the agent did not write a usable handoff", now, offer_extracted=True), missing
    # The transcript can stand in for any other part.
    return rotation._replace(written_at=now).moved(Stage.WRITTEN, now, "the handoff to be saved"), missing


def saved(rotation: Rotation, path: str, now: float, kept: KeptHistory | None = None) -> Rotation:
    """Record that the handoff is on disk."""
    if rotation.stage is not Stage.WRITTEN:
        return rotation
    rotation = rotation._replace(handoff=path, written="", reply=None, kept=kept)
    if rotation.review:
        return rotation.moved(Stage.REVIEW, now, "your review")
    return ready(rotation, now)


def ready(rotation: Rotation, now: float) -> Rotation:
    if rotation.method is Method.IN_PLACE:
        return rotation.moved(Stage.READY, now, "the history to be replaced")
    return rotation.moved(Stage.READY, now, "the agent to go idle")


def done(rotation: Rotation, new_session: str, now: float, nudge: bool = False) -> Rotation:
    """Record that the fresh conversation has begun. With `nudge`, an agent stopped mid-task has yet to be started."""
    arrived = rotation._replace(
        new_session=new_session, owes_nudge=rotation.resumes and nudge, owes_withdrawal=False, owes_handoff=False
    )
    return arrived.moved(Stage.DONE, now)


def gone_stale(rotation: Rotation, now: float, nudge: bool = False) -> Rotation:
    return rotation.abandoned("the conversation went on after the handoff was written", now, nudge)


def without_session(rotation: Rotation, seen: Observation) -> Rotation:
    """Decide for an agent whose process has gone, or has another session."""
    if seen.doing is Doing.GONE and seen.seconds > _EXIT_SECONDS:
        return rotation.abandoned("the agent exited", seen.now)
    if seen.seconds <= CLEARING_SECONDS:
        return rotation
    if rotation.stage is Stage.CLEARING and rotation.method is Method.NEW_SESSION:
        return rotation.moved(Stage.UNDELIVERED, seen.now)
    return rotation.abandoned("the agent moved to another session", seen.now)
