"""How a rotation moves on between hooks. Pure: given what the agent is doing, the new state and what to do next."""

from enum import Enum, auto
from typing import NamedTuple

from pitboard.control.rotation import safety, stages
from pitboard.control.rotation.state import Method, Obstacle, Rotation, Stage
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.live import Typed

SETTLE_SECONDS = 0.5  # idle for this long: the transcript has caught up, and no queued prompt is about to run
_LOG_LAG_SECONDS = 0.3
_EXIT_SECONDS = 2  # not at once: a registry file is briefly unreadable while it is rewritten
_SILENCE_SECONDS = 8
_WAKE_SECONDS = 6
_MOST_WAKES = 3
_ARRIVAL_SECONDS = 20
_CONTINUATION_SECONDS = 300  # after a reset, by which an agent that goes on by itself has done so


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
    now: float
    process: AgentProcess
    doing: Doing
    seconds: float  # for which it has been doing that
    idle: IdleFacts | None = None  # once it has been idle for SETTLE_SECONDS
    background_runs: bool = False  # the commands in `process.background` have not all ended
    typing_obstacle: str = ""  # what keeps us from typing a clear
    command_shows: bool = False  # our command is still in its prompt box
    successor: str = ""  # a session that has taken its place, and will run no hook before its first turn
    plugin_alive: bool = False
    compacted_at: float = 0


class Action(Enum):
    WAKE = auto()
    SAVE = auto()
    CLEAR = auto()
    TAKE_BACK = auto()


class NextStep(NamedTuple):
    rotation: Rotation
    action: Action | None = None


def next_step(rotation: Rotation, seen: Observation) -> NextStep:
    rotation = rotation.as_of(seen.now)
    if rotation.stage is Stage.WRITTEN:
        return NextStep(rotation, Action.SAVE if seen.now - rotation.written_at >= _LOG_LAG_SECONDS else None)
    if not rotation.active:
        return NextStep(rotation)
    if seen.successor:
        return NextStep(stages.done(rotation, seen.successor, seen.now, nudge=False)._replace(owes_handoff=True))
    if seen.doing in (Doing.GONE, Doing.REPLACED):
        return NextStep(_without_session(rotation, seen))
    if rotation.method is Method.IN_PLACE:
        return NextStep(_unless_plugin_failed(rotation, seen))
    if rotation.stage is Stage.REQUESTED:
        return _at_safe_point(rotation, seen)
    if rotation.stage is Stage.ASKED:
        return NextStep(_unless_silent(rotation, seen))
    return NextStep(rotation) if rotation.stage is Stage.REVIEW else _when_clearable(rotation, seen)


def saved(rotation: Rotation, path: str, now: float) -> Rotation:
    if rotation.stage is not Stage.WRITTEN:
        return rotation
    rotation = rotation._replace(handoff=path, written="", reply=None)
    if rotation.review:
        return rotation.moved(Stage.REVIEW, now, "your review")
    return ready(rotation, now)


def ready(rotation: Rotation, now: float) -> Rotation:
    is_in_place = rotation.method is Method.IN_PLACE
    return rotation.moved(Stage.READY, now, "the history to be replaced" if is_in_place else "the agent to go idle")


def clearing(rotation: Rotation, last_turn_at: float, now: float) -> Rotation:
    if last_turn_at > rotation.written_at:
        return stages.gone_stale(rotation, now, nudge=False)
    return rotation.moved(Stage.CLEARING, now, "the fresh session")


def idle_obstacle(seen: Observation) -> Obstacle | None:
    """What keeps an agent that is not working from being rotated."""
    if seen.doing is Doing.WAITING:
        return Obstacle.DIALOG
    running = seen.process.background._replace(subagents=False)  # while one works, the agent is not idle
    if seen.doing is Doing.IDLE and seen.background_runs and (obstacle := safety.background(running)):
        return obstacle
    if seen.idle and seen.idle.continues_at is not None and seen.now < seen.idle.continues_at + _CONTINUATION_SECONDS:
        return Obstacle.LIMIT
    return safety.question(seen.idle.reply) if seen.idle else None


def _without_session(rotation: Rotation, seen: Observation) -> Rotation:
    if seen.doing is Doing.GONE and seen.seconds > _EXIT_SECONDS:
        return rotation.abandoned("the agent exited", seen.now)
    if seen.seconds <= _ARRIVAL_SECONDS:
        return rotation
    if rotation.stage is Stage.CLEARING:
        return rotation.moved(Stage.UNDELIVERED, seen.now)
    return rotation.abandoned("the agent moved to another session", seen.now)


def _unless_plugin_failed(rotation: Rotation, seen: Observation) -> Rotation:
    """The plugin alone moves a rotation in place. The typed method takes over only one that it has not begun."""
    waited = min(seen.seconds, seen.now - rotation.changed_at)
    is_deaf = not rotation.heard and seen.doing is Doing.IDLE and waited > _SILENCE_SECONDS
    is_stuck = rotation.stage is Stage.CLEARING and seen.doing is Doing.IDLE and waited > _ARRIVAL_SECONDS
    if seen.plugin_alive and not is_deaf and not is_stuck:
        return rotation
    if rotation.stage is Stage.REQUESTED and seen.process.interactive:
        return rotation._replace(method=Method.NEW_SESSION).moved(Stage.REQUESTED, seen.now, "a safe point")
    if rotation.stage is Stage.CLEARING:  # it had its order, and needs no bridge to carry that out
        if seen.compacted_at >= rotation.written_at:
            return stages.done(rotation, rotation.session, seen.now, nudge=False)
        if seen.now - rotation.changed_at <= _ARRIVAL_SECONDS:
            return rotation
    return rotation.abandoned("its plugin stopped answering", seen.now)


def _at_safe_point(rotation: Rotation, seen: Observation) -> NextStep:
    if obstacle := idle_obstacle(seen):
        return NextStep(rotation.waiting(obstacle))
    if seen.doing is Doing.WORKING and seen.process.background.subagents:
        return NextStep(rotation.waiting(Obstacle.SUBAGENTS))
    if seen.doing is Doing.WORKING and rotation.obstacle not in (Obstacle.SUBAGENTS, Obstacle.BACKGROUND_CHECK):
        return NextStep(rotation.waiting("the turn to end" if rotation.extracted else "the current step to finish"))
    if not seen.idle:
        return NextStep(rotation)
    if rotation.extracted or (seen.idle.is_cold and not rotation.may_wake_cold):
        return NextStep(stages.extracting(rotation, seen.idle.reply, seen.now))
    if not seen.process.wakeable and not seen.process.hosted:
        return NextStep(rotation.waiting("your next prompt: it began before set-up, so it cannot be woken"))
    if rotation.waking and seen.now - rotation.changed_at <= _WAKE_SECONDS:
        return NextStep(rotation)
    if rotation.wakes >= _MOST_WAKES:
        return NextStep(rotation.ended("the agent did not wake", seen.now, offer_extracted=True))
    waking = rotation._replace(waking=True, wakes=rotation.wakes + 1, reply=seen.idle.reply)
    return NextStep(waking.moved(Stage.REQUESTED, seen.now, "the agent to wake"), Action.WAKE)


def _unless_silent(rotation: Rotation, seen: Observation) -> Rotation:
    """An interrupt, an API error and a spent plan all end the turn without a hook."""
    if seen.doing is Doing.IDLE and min(seen.seconds, seen.now - rotation.changed_at) > _SILENCE_SECONDS:
        reason = "the agent stopped without writing a handoff"
        return rotation.ended(reason, seen.now, offer_extracted=True, nudge=False)
    return rotation


def _when_clearable(rotation: Rotation, seen: Observation) -> NextStep:
    if seen.process.hosted:
        return NextStep(rotation)  # its host clears it
    if rotation.typed is Typed.ENTER and not seen.command_shows:
        # The clear is under way, however long the user's own hooks take over it.
        is_stale = seen.idle is not None and seen.idle.last_turn_at > rotation.written_at
        return NextStep(stages.gone_stale(rotation, seen.now) if is_stale else rotation)
    if rotation.typed is Typed.ENTER and seen.now - rotation.changed_at > _ARRIVAL_SECONDS:
        return NextStep(rotation.ended("the agent did not act on the clear", seen.now), Action.TAKE_BACK)
    if not seen.idle:
        return NextStep(rotation)
    if idle_obstacle(seen) is Obstacle.LIMIT:
        return NextStep(rotation.waiting(Obstacle.LIMIT))
    if seen.typing_obstacle:
        return NextStep(rotation.waiting(seen.typing_obstacle))
    if rotation.stage is not Stage.CLEARING:
        rotation = clearing(rotation, seen.idle.last_turn_at, seen.now)
    return NextStep(rotation, Action.CLEAR if rotation.active else None)
