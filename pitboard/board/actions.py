"""What a key or a command does to an agent. None of it answers the agent, and each gives what to tell the user."""

import time

from pitboard.alerts import attention
from pitboard.board.model import ENDED, AgentView
from pitboard.control import processes
from pitboard.control.pacing import commands, presence, wording
from pitboard.control.processes import OwnTaskBudget
from pitboard.control.rotation import common, records
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.handoff import store
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.priority import Priority

_LONGEST_GOAL = 4000
_NO_ROTATION = "That session has no rotation under way."
_PRIORITY_EFFECTS = {
    Priority.HIGH: "no rule holds it",
    Priority.NORMAL: "it shares what is left",
    Priority.LOW: "it waits first",
}


def rotate(home: Home, config: Config, agent: AgentView, extracted: bool, goal: str = "", review: bool = False) -> None:
    if agent.cannot_rotate or not agent.process:
        raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
    if len(goal) > _LONGEST_GOAL:
        raise PitboardError(f"The goal has {len(goal):,} characters.", f"Shorten it to {_LONGEST_GOAL:,}.")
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
            raise PitboardError(_NO_ROTATION)
        if rotation.is_too_late_to_end:
            raise PitboardError("It is too late to cancel: the history is being replaced by the handoff.")
        return rotation.ended("you cancelled it", now)

    if not records.update(home, session, cancelled):
        raise PitboardError(_NO_ROTATION)


def approve(home: Home, session: str, edited: str | None = None) -> None:
    """Let a reviewed handoff go ahead. Edits are saved even if it is too late for that."""
    if edited is not None:
        under_review = records.load(home, session)
        if under_review and under_review.handoff:
            store.overwrite(under_review.handoff, edited)

    def approved(rotation: Rotation, now: float) -> Rotation:
        if rotation.stage is not Stage.REVIEW:
            raise PitboardError(f"No handoff of that session waits for review: {rotation.words}.")
        return common.ready(rotation, now)

    if not records.update(home, session, approved):
        raise PitboardError("No handoff of that session waits for review.")


def mark_seen(home: Home, agent: AgentView) -> str:
    """Clear the mark that the user saw, if a look is all that it asks for. One that has come since is still news."""
    if not agent.attention:
        return ""
    attention.mark_seen(home, agent.id, agent.attention.since)
    if agent.attention.reason is Reason.TASK_BUDGET and not agent.held:
        return f"{agent.name} keeps its mark while this task goes on. p holds it, and B changes its budget."
    if agent.attention.reason in (Reason.FINISHED, Reason.DIED):
        return ""
    return f"{agent.name} keeps its mark until it goes on."


def snooze(home: Home, agent: AgentView, until: float) -> None:
    attention.snooze(home, agent.id, until)


def cancel_rotation(home: Home, agent: AgentView) -> None:
    cancel(home, agent.id)


def set_automatic(home: Home, agent: AgentView, automatic: bool) -> str:
    if automatic and agent.cannot_rotate and not agent.process:
        raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
    processes.set_automatic(home, agent.id, automatic)
    if automatic:
        records.allow_retry(home, agent.id)
        return f"{agent.name} rotates by itself, when that pays."
    return f"{agent.name} only warns."


def go_to(home: Home, agent: AgentView) -> None:
    """Bring the agent's terminal to the front, which counts as a look at it."""
    from pitboard.terminals import focus  # It loads psutil, which the monitor's first frame does without.

    if agent.state is ENDED:
        raise PitboardError("It has ended, so there is no pane to go to.")
    if agent.host:
        raise PitboardError(f"It runs on {agent.host}, in {agent.cwd}.")
    if process := agent.process:
        focus.go_to(process.terminal_pid or process.pid, process.terminal, agent.cwd)
    else:
        focus.go_to(agent.pid, agent.terminal, agent.cwd)
    mark_seen(home, agent)


def why_not_holdable(agent: AgentView) -> str:
    """Return why nothing can hold the agent, or "" if something can."""
    provider, process = PROVIDERS[agent.provider], agent.process
    if agent.state is ENDED:
        return "it has ended"
    if not provider.can(Ability.HOLD):
        return f"{provider.label} gives no way to make an agent wait"
    has_plugin = agent.rotation_method and agent.rotation_method.audience
    if has_plugin or (process and process.hosted):
        return ""
    roots = [process.root] if process else provider.homes()
    if any(provider.setup.can_hold(root) for root in roots):
        return ""
    return "the hooks that hold are not installed. Run `pitboard setup`, or see `pitboard doctor`"


def hold(home: Home, agent: AgentView) -> str:
    if why := why_not_holdable(agent):
        raise PitboardError(f"{agent.name} cannot be held: {why}.")
    commands.hold(home, agent.id, agent.process.pid if agent.process else agent.pid, agent.names)
    return f"{agent.name} is held before its next model call."


def release(home: Home, agent: AgentView) -> str:
    return wording.released(agent.name, commands.release(home, agent.id))


def set_task_budget(home: Home, agent: AgentView, budget: OwnTaskBudget) -> str:
    if why := why_not_holdable(agent):
        raise PitboardError(f"{agent.name} cannot be given a budget: {why}.")
    commands.set_task_budget(home, agent.id, budget)
    if not budget.chosen:
        return f"{agent.name} has the config's budget for each task."
    return f"{agent.name} has a budget of its own for each task, this one included."


def note_presence(home: Home) -> None:
    presence.note_key(home)


def set_priority(home: Home, agent: AgentView, priority: Priority) -> str:
    commands.set_priority(home, agent.id, priority)
    return f"{agent.name} has {priority} priority: when the plan is short, {_PRIORITY_EFFECTS[priority]}."
