"""What the board says of rotating an agent: what is under way, what is possible, and what stands in the way."""

from pitboard.board.model import ENDED, IDLE, AgentView, Limit
from pitboard.board.moving import destinations, spent_plans
from pitboard.control import processes
from pitboard.control.rotation import automatic, safety
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.text import count, one_line
from pitboard.usage.budgets import why_too_soon
from pitboard.usage.plan import PlanMeter

_OUTCOME_SECONDS = 600  # how long a pane says why a rotation did not happen


def with_rotation(
    workspace: Workspace,
    view: AgentView,
    row: SessionRow,
    here: RunningSession | None,
    rotations: dict[str, Rotation],
    meters: list[PlanMeter],
    limits: tuple[Limit, ...],
    is_set_up: bool,
    now: float,
) -> AgentView:
    """Return the view with its rotation, its process and its choices for a handoff filled in."""
    home, config = workspace.home, workspace.config
    attempt = _latest_attempt(row.id, here, rotations)
    is_old_news = attempt and not attempt.active and _is_old_news(attempt, view, now)
    rotation = None if is_old_news else attempt
    process = _process_of(home, row.id, here)
    chosen = processes.choices(home, row.id)
    view = view._replace(
        rotation=rotation,
        process=process,
        rotation_method=method_for(home, config.rotation.method, process) if process else None,
        automatic=PROVIDERS[row.provider].can(Ability.ROTATE) and chosen.rotates_by_itself(config),
    )
    no_plan_left = spent_plans(meters, limits)
    is_spent = (view.provider, view.account) in no_plan_left or any(limit.concerns(view) for limit in limits)
    view = view._replace(
        cannot_rotate=_why_it_cannot_rotate(workspace, view, row.root, here, is_set_up),
        can_move_to=destinations(view, no_plan_left) if is_spent and view.state is not ENDED else (),
        prefers_extracted=_why_extracted(view, is_spent, now),
    )
    is_due = view.automatic and view.budget_status.spent and view.state is not ENDED
    if not is_due or (rotation and rotation.stage is not Stage.ENDED):
        return view
    why = "it is held" if chosen.held_at else _why_not_rotating(home, config, view, attempt)
    return view._replace(automatic_waits=f"not rotating by itself: {why.rstrip('.')}")


def _latest_attempt(session: str, here: RunningSession | None, rotations: dict[str, Rotation]) -> Rotation | None:
    """Return the session's own rotation, or else one in the same process whose handoff never reached it."""
    if session in rotations:
        return rotations[session]
    for rotation in rotations.values():
        if here and rotation.pid == here.process.pid and rotation.stage is Stage.UNDELIVERED:
            return rotation
    return None


def _process_of(home: Home, session: str, here: RunningSession | None) -> AgentProcess | None:
    if not here or here.process.is_remote:
        return None
    process = processes.find(home, here.process.pid, session)
    return process if process and process.session == session else None


def _rotates_without_a_terminal(view: AgentView) -> bool:
    is_in_place = view.rotation_method is not None and view.rotation_method.method is Method.IN_PLACE
    return is_in_place or bool(view.process and view.process.hosted)


def _why_it_cannot_rotate(
    workspace: Workspace, view: AgentView, root: str, here: RunningSession | None, is_set_up: bool
) -> str:
    """Return the first obstacle to a live rotation, with its cure, or "" if there is none."""
    provider, process, way = PROVIDERS[view.provider], view.process, view.rotation_method
    if workspace.detached:
        return "it was read with --from."
    if view.state is ENDED:
        return "it has ended."
    if not provider.can(Ability.ROTATE):
        return f"Pitboard has no hooks for live rotation in {provider.label}."
    if here and here.process.is_remote:
        return "it runs on another machine."
    if not process and not is_set_up:
        variable = "" if root in provider.homes() else f"{provider.home_variable}={one_line(root)} "
        return f"Pitboard's hooks are not installed. Run `{variable}pitboard setup`."
    if not here and not provider.registry_folder:
        return f"{provider.label} has run no hook for it. Send it a prompt, or see `pitboard doctor`."
    if not here:
        return f"{provider.label} does not list it as running."
    if not view.usage.last_call_at:
        return "it has made no call yet."
    if not process or not way:
        return "it began before set-up. Send it one prompt, or restart it with `claude --continue`."
    if way.why_off:
        return f"{way.why}. {way.why_off}"
    if not process.interactive and not _rotates_without_a_terminal(view):
        return f"it is headless, and {way.why}. Use pitboard.sdk's bounded client."
    return ""


def _why_extracted(view: AgentView, is_spent: bool, now: float) -> str:
    """Return why an extracted handoff is the default for this agent, or "" if it is not."""
    if is_spent:
        return "the plan is spent"
    if view.is_idle_and_cold(now):
        return "its cache is cold, so waking it would rewrite the whole context"
    if view.rotation and view.rotation.offers_extracted:
        return "the agent did not write one"
    if view.process and view.state is IDLE and not view.process.wakeable and not _rotates_without_a_terminal(view):
        return "it began before set-up, so it cannot be woken"
    return ""


def _is_old_news(rotation: Rotation, view: AgentView, now: float) -> bool:
    """Return whether the pane should stop telling how this rotation ended."""
    is_outdated = rotation.stage is Stage.ENDED and (rotation.may_retry or rotation.predates(view.usage.first_call_at))
    return rotation.stage is Stage.DONE or is_outdated or now - rotation.changed_at > _OUTCOME_SECONDS


def _why_not_rotating(home: Home, config: Config, view: AgentView, attempt: Rotation | None) -> str:
    """Return what keeps an agent with a spent budget from being rotated. The hooks decide by the same functions."""
    process, way = view.process, view.rotation_method
    if view.cannot_rotate or not process or not way:
        return view.cannot_rotate
    if calls := automatic.calls_after_undo(home, view.id, view.usage, config):
        return f"you undid its rotation; it tries again in {count(calls, 'call')}, or press h"
    if why := why_too_soon(view.usage, view.budget_status):
        return why
    if attempt and (calls := automatic.calls_before_retry(attempt, view.usage, config)):
        return f"{attempt.waiting_for}; it tries again in {count(calls, 'call')}, or press h"
    if why := automatic.why_not_stopped(process, way, task_ended=view.state is IDLE):
        return why
    if view.attention and view.attention.reason.is_dialog:
        return "it waits for your answer"
    if way.method is Method.NEW_SESSION:
        beside = process.background._replace(subagents=bool(view.subagents))
        if obstacle := safety.background(beside):
            return f"it waits for {obstacle}"
        if beside.commands and PROVIDERS[view.provider].live.clear_ends_background:
            return "the clear would end a command that runs in the background; press h"
    return "it does so at its next step" + (", or press h" if view.state is IDLE else "")
