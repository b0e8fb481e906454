"""What the user can ask of a rotation. Each request only records itself; hooks and the worker do the rest."""

import time

from pitboard.board.model import AgentView
from pitboard.control.rotation import records, steps
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.handoff import store
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_LONGEST_GOAL = 4000
_NONE = "That session has no rotation under way."


def rotate(home: Home, config: Config, agent: AgentView, extracted: bool, goal: str = "", review: bool = False) -> None:
    if agent.cannot_rotate or not agent.process:
        raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
    if len(goal) > _LONGEST_GOAL:
        raise PitboardError(f"The goal has {len(goal):,} characters. Shorten it to {_LONGEST_GOAL:,}.")
    rotation = Rotation(
        session=agent.id,
        pid=agent.process.pid,
        cause="key",
        deadline=time.time() + config.rotation.expire_minutes * 60,
        extracted=extracted,
        may_wake_cold=bool(agent.prefers_extracted) and not extracted,
        goal=goal,
        review=review,
        calls=agent.usage.calls,
        method=method_for(home, config.rotation.method, agent.process).method,
    )
    if not records.begin(home, rotation):
        raise PitboardError(f"{agent.name} is already rotating.")


def cancel(home: Home, session: str) -> None:
    def cancelled(rotation: Rotation, now: float) -> Rotation:
        if not rotation.active:
            raise PitboardError(_NONE)
        if rotation.is_too_late_to_end:
            raise PitboardError("It is too late to cancel: the history is being replaced by the handoff.")
        return rotation.ended("you cancelled it", now)

    if not records.update(home, session, cancelled):
        raise PitboardError(_NONE)


def approve(home: Home, session: str, edited: str | None = None) -> None:
    """Let a reviewed handoff go ahead. Edits are saved even if it is too late for that."""
    if edited is not None and (under_review := records.load(home, session)) and under_review.handoff:
        store.overwrite(under_review.handoff, edited)

    def approved(rotation: Rotation, now: float) -> Rotation:
        if rotation.stage is not Stage.REVIEW:
            raise PitboardError(f"No handoff of that session waits for review: {rotation.words}.")
        return steps.ready(rotation, now)

    if not records.update(home, session, approved):
        raise PitboardError("No handoff of that session waits for review.")
