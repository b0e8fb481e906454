"""What the user can ask of a rotation. Each request only records itself; hooks and the worker do the rest."""

import time

from pitboard.board.model import AgentView
from pitboard.control.rotation import state
from pitboard.control.rotation.state import READY, REVIEW, Rotation
from pitboard.handoff import store
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_LONGEST_GOAL = 4000


def rotate(home: Home, config: Config, agent: AgentView, extracted: bool, goal: str = "", review: bool = False) -> None:
    if agent.cannot_rotate or not agent.process:
        raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
    if len(goal) > _LONGEST_GOAL:
        raise PitboardError(f"The goal has {len(goal):,} characters. Shorten it to {_LONGEST_GOAL:,}.")
    deadline = time.time() + config.rotation.expire_minutes * 60
    rotation = Rotation(agent.id, agent.process.pid, "key", deadline, agent.title, extracted, goal=goal, review=review)
    rotation.calls, rotation.may_wake_cold = agent.usage.calls, bool(agent.prefers_extracted) and not extracted
    if not state.begin(home, rotation):
        raise PitboardError(f"{agent.name} is already rotating.")


def cancel(home: Home, session: str) -> None:
    with state.changing(home, session) as rotation:
        if not rotation or not rotation.active:
            raise PitboardError("That session has no rotation under way.")
        rotation.end("you cancelled it")


def approve(home: Home, session: str, edited: str | None = None) -> None:
    """Let a reviewed handoff go ahead. Edits are saved even if it is too late for that."""
    if edited is not None and (under_review := state.load(home, session)) and under_review.handoff:
        store.overwrite(under_review.handoff, edited)
    with state.changing(home, session) as rotation:
        if rotation and rotation.stage == REVIEW:
            rotation.move(READY, "the agent to go idle")
            return
    raise PitboardError("No handoff of that session waits for review" + (f": {rotation.words}." if rotation else "."))
