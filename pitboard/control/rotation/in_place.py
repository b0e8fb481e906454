"""How a rotation in place moves on: as the plugin asks, and as the worker observes it. Pure.

A busy agent waits before its next call until the handoff is ready, and only then is its turn ended. So whatever goes
wrong until then, it simply goes on.
"""

from typing import NamedTuple

from pitboard.control.bridge_protocol import Do, Fork, Order, Recent, Request, RequestKind
from pitboard.control.rotation import common, safety, wording
from pitboard.control.rotation.common import CLEARING_SECONDS, SILENCE_SECONDS, Doing, Observation
from pitboard.control.rotation.state import HAS_HANDOFF, Method, Obstacle, Rotation, Stage
from pitboard.support import own_command, text

_SOON, _LATER = Order(Do.WAIT, seconds=0.1), Order(Do.WAIT, seconds=0.5)
_NOTHING_TO_FORK, _ABORTED = "nothing-to-fork", "aborted"
_STOPPED_BY_USER = "nobody has sent input since"
_AWAITS_PROMPT_SECONDS = 7 * 86_400
_RACE_SECONDS = 1  # a request may have been on its way when the fork was ordered
_LONGEST_RECENT = 24_000  # characters


class Decision(NamedTuple):
    rotation: Rotation
    order: Order = Order()


def on_request(rotation: Rotation, request: Request, now: float) -> Decision:
    if not rotation.active:
        return Decision(rotation)
    rotation = rotation._replace(heard=True)
    if rotation.undo:
        return _on_request_to_undo(rotation, request, now)
    if rotation.stage is Stage.CLEARING and request.replaced == rotation.revision:
        return Decision(common.done(rotation, rotation.session, now))
    if request.kind is RequestKind.REPLACED:
        return Decision(_refused(rotation, request.refusal, now) if rotation.stage is Stage.CLEARING else rotation)
    if request.fork and rotation.stage is Stage.ASKED:
        rotation, order = _after_fork(rotation, request.fork, request.recent, now)
        if order.do is Do.FORK or not rotation.active:
            return Decision(rotation, order)
    if request.replacing or (request.kind is RequestKind.IDLE and request.running):
        return Decision(rotation)
    if rotation.stage is Stage.REQUESTED:
        return _at_safe_point(rotation, request, now)
    if rotation.stage in HAS_HANDOFF and rotation.revision != request.revision:
        return Decision(common.gone_stale(rotation, now))
    return _until_ready(rotation, request, now)


def _on_request_to_undo(rotation: Rotation, request: Request, now: float) -> Decision:
    if request.kind is RequestKind.REPLACED and rotation.stage is Stage.CLEARING:
        if request.refusal:
            return Decision(rotation.ended(text.one_line(request.refusal, 300).rstrip("."), now))
        return Decision(common.done(rotation, rotation.new_session, now))
    is_busy = request.kind is RequestKind.IDLE and (request.running or request.submitting)
    if request.replacing or is_busy or request.kind in (RequestKind.REPLACED, RequestKind.PROMPT):
        return Decision(rotation)
    has_new_prompt = request.call and (request.call.prompted or request.call.begins_turn)
    if rotation.stage is not Stage.REQUESTED:
        if has_new_prompt or rotation.revision != request.revision:
            return Decision(rotation.ended("the conversation went on", now))
        return _until_ready(rotation, request, now)
    if request.dialog:
        return Decision(rotation.waiting(Obstacle.DIALOG))
    if has_new_prompt:
        return Decision(rotation.waiting("the agent to respond to its newest prompt"))
    rotation = rotation._replace(revision=request.revision, written_at=now)
    return Decision(rotation.moved(Stage.WRITTEN, now, "the old conversation to be copied"), _SOON)


def on_observation(rotation: Rotation, seen: Observation) -> Rotation:
    """End it if the plugin has failed. The typed method takes over only a rotation that has not begun."""
    waited = min(seen.seconds, seen.now - rotation.changed_at) if seen.doing is Doing.IDLE else 0
    is_deaf = not rotation.heard and waited > SILENCE_SECONDS
    is_stuck = rotation.stage is Stage.CLEARING and waited > CLEARING_SECONDS
    if seen.plugin_alive and not is_deaf and not is_stuck:
        return rotation
    if rotation.stage is Stage.REQUESTED and seen.process.interactive and not rotation.undo:
        return rotation._replace(method=Method.NEW_SESSION).moved(Stage.REQUESTED, seen.now, "a safe point")
    if rotation.stage is Stage.CLEARING:  # The plugin had its order, and needs no bridge to carry that out.
        if seen.compacted_at >= rotation.written_at and not rotation.undo:
            return common.done(rotation, rotation.session, seen.now)
        if seen.now - rotation.changed_at <= CLEARING_SECONDS:
            return rotation
    return rotation.abandoned("its plugin stopped answering", seen.now)


def _refused(rotation: Rotation, refusal: str, now: float) -> Rotation:
    if _STOPPED_BY_USER in refusal:
        waiting = rotation._replace(awaits_prompt=True, resumes=False, deadline=now + _AWAITS_PROMPT_SECONDS)
        return waiting.moved(Stage.READY, now, "your next prompt, which will go to the fresh history")
    cause = f": {text.one_line(refusal, 300).rstrip('.')}" if refusal else ""
    return rotation.abandoned(f"the history was not replaced{cause}", now)


def _at_safe_point(rotation: Rotation, request: Request, now: float) -> Decision:
    if request.dialog and request.kind is not RequestKind.PROMPT:  # our own question may not yet be seen to have closed
        return Decision(rotation.waiting(Obstacle.DIALOG))
    if request.running and not request.call:
        # A turn began while a prompt waited for its question. The handoff would lack the reply that is on its way.
        return Decision(rotation)
    if request.call and (request.call.prompted or request.call.begins_turn):
        # The user's words come first, and a fork would not have them.
        return Decision(rotation.waiting("the agent to respond to its newest prompt"))
    if not (recent := request.recent):
        return Decision(rotation, Order(Do.READ))
    last = recent.messages[-1] if recent.messages else None
    reply = last.text if last and last.from_agent and not last.tools and not request.call else ""
    if request.kind is RequestKind.IDLE and safety.question(reply):
        return Decision(rotation.waiting(Obstacle.ANSWER))
    if not last:
        return Decision(rotation.ended("the conversation is empty", now))
    rotation = rotation._replace(
        resumes=bool(request.call), revision=request.revision, last_message=recent.last_message, written=""
    )
    if rotation.extracted or not (recent.warm or rotation.may_wake_cold or request.call):
        return Decision(common.extracting(rotation, None, now), _SOON)
    asked = rotation._replace(asks=1).moved(Stage.ASKED, now, "the agent to write the handoff")
    return Decision(asked, Order(Do.FORK, _fork_prompt(rotation, recent)))


def _fork_prompt(rotation: Rotation, recent: Recent | None) -> str:
    return wording.ask(rotation.goal) + wording.newest(_unknown_to_fork(recent) if recent else "")


def _unknown_to_fork(recent: Recent) -> str:
    """Return what a fork lacks: the answer to the last request, or all of a turn that was cut short."""
    messages = recent.messages
    if not recent.cut_short:
        end = max((n + 1 for n, message in enumerate(messages) if message.from_agent), default=0)
        start = max((n + 1 for n, message in enumerate(messages[:end]) if not message.from_agent), default=0)
        messages = messages[start:]
    lines = []
    for message in messages:
        speaker = "You" if message.from_agent else "User"
        if message.text:
            lines.append(f"{speaker}: {message.text}")
        lines += [f"You called {tool}" for tool in message.tools]
    return "\n\n".join(lines)[-_LONGEST_RECENT:]


def _after_fork(rotation: Rotation, fork: Fork, recent: Recent | None, now: float) -> Decision:
    if fork.failure == _NOTHING_TO_FORK:  # it was resumed, and has made no call since
        return Decision(common.extracting(rotation, None, now))
    if fork.failure == _ABORTED:
        return Decision(rotation.ended("you interrupted the agent", now))
    if fork.failure and fork.failure != "empty-reply":
        reason = f"the agent could not write a handoff ({text.one_line(fork.failure, 80).replace('_', ' ')})"
        return Decision(rotation.ended(reason, now, offer_extracted=True))
    rotation, missing = common.with_draft(rotation, fork.text, now)
    if rotation.stage is Stage.ASKED:  # a second fork knows nothing of the first
        return Decision(rotation, Order(Do.FORK, f"{_fork_prompt(rotation, recent)}\n\n{wording.ask_again(missing)}"))
    return Decision(rotation)


def _until_ready(rotation: Rotation, request: Request, now: float) -> Decision:
    is_idle = request.kind is RequestKind.IDLE
    if rotation.stage is Stage.ASKED and not request.forking and (is_idle or now - rotation.changed_at > _RACE_SECONDS):
        return Decision(rotation.ended("you interrupted the agent", now))
    if rotation.stage is Stage.REVIEW and request.call and request.call.begins_turn:
        return Decision(common.gone_stale(rotation, now))  # the user has chosen to go on talking
    if rotation.stage in (Stage.ASKED, Stage.WRITTEN, Stage.REVIEW):
        if is_idle:
            return Decision(rotation)  # Its bridge is called when there is news.
        return Decision(rotation, _SOON if rotation.stage is Stage.WRITTEN else _LATER)
    if request.kind is RequestKind.PROMPT:
        return Decision(rotation)  # It enters, and its first call finds the handoff ready.
    if rotation.awaits_prompt and is_idle:
        return Decision(rotation)
    if request.dialog:
        return Decision(rotation.waiting(Obstacle.DIALOG), Order() if is_idle else _LATER)
    clearing = rotation._replace(awaits_prompt=False).moved(Stage.CLEARING, now, "the history to be replaced")
    return Decision(clearing, Order(Do.REPLACE, revision=rotation.revision))


def status(rotation: Rotation) -> str:
    """Return the line for the agent's own screen while it is under way."""
    if rotation.stage is Stage.REVIEW:
        return (
            f"{rotation.words}. To go on: {own_command.line('handoff', text.short_id(rotation.session), '--approve')}"
        )
    return rotation.words if rotation.active else ""


def notice(rotation: Rotation) -> str:
    """Return the line for the agent's own screen once it is over."""
    if rotation.stage is Stage.DONE and rotation.undo:
        return ""  # The plugin has said so in the restored session.
    if rotation.stage is Stage.DONE:
        undo = own_command.line("handoff", text.short_id(rotation.session), "--undo")
        return f"Rotated ({text.cause(rotation.cause)}). `{undo}` takes that back. Handoff: {rotation.handoff}"
    return f"{rotation.words[:1].upper()}{rotation.words[1:]}."
