"""What Pitboard is doing to an agent, and what it could do."""

from pitboard.board.model import ENDED, IDLE, AgentView, Limit
from pitboard.board.moving import destinations, spent_plans
from pitboard.control import processes
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import PROVIDERS
from pitboard.support.text import one_line
from pitboard.usage.plan import PlanMeter

_OUTCOME_SECONDS = 600  # how long a pane says why a rotation did not happen


def with_control(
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
    home, provider = workspace.home, PROVIDERS[row.provider]
    rotation = rotations.get(row.id)
    if not rotation and here:
        rotation = next(
            (r for r in rotations.values() if r.pid == here.process.pid and r.stage is Stage.UNDELIVERED), None
        )
    if (
        rotation
        and not rotation.active
        and (rotation.stage is Stage.DONE or now - rotation.changed_at > _OUTCOME_SECONDS)
    ):
        rotation = None
    process = processes.find(home, here.process.pid, row.id) if here and not here.process.is_remote else None
    process = process if process and process.session == row.id else None
    way = method_for(home, workspace.config.rotation.method, process) if process else None
    in_place = way is not None and way.method is Method.IN_PLACE
    elsewhere = provider.can(Ability.ROTATE) and not process and row.root not in provider.homes()
    setup = f"{provider.home_variable}={one_line(row.root)} pitboard setup" if elsewhere else "pitboard setup"
    obstacles = (
        (workspace.detached, "it was read with --from."),
        (view.state == ENDED, "it has ended."),
        (not provider.can(Ability.ROTATE), f"Pitboard has no hooks for live rotation in {provider.label}."),
        (here and here.process.is_remote, "it runs on another machine."),
        (not process and not is_set_up, f"Pitboard's hooks are not installed. Run `{setup}`."),
        (
            not here and not provider.registry_folder,
            f"{provider.label} has run no hook for it. Send it a prompt, or see `pitboard doctor`.",
        ),
        (not here, f"{provider.label} does not list it as running."),
        (not view.usage.last_call_at, "it has made no call yet."),
        (not process, "it began before set-up. Send it one prompt, or restart it with `claude --continue`."),
        (
            process and not process.interactive and not process.hosted and not in_place,
            f"it is headless, and {way and way.why}. Use pitboard.sdk's bounded client.",
        ),
    )
    no_plan_left = spent_plans(meters, limits)
    spent = (view.provider, view.account) in no_plan_left
    cold = view.state == IDLE and (view.usage.cold_at or now) < now
    reasons = (
        (spent, "the plan is spent"),
        (cold, "its cache is cold, so waking it would rewrite the whole context"),
        (rotation and rotation.offers_extracted, "the agent did not write one"),
        (
            process and view.state == IDLE and not process.wakeable and not process.hosted and not in_place,
            "it began before set-up, so it cannot be woken",
        ),
    )
    toggle = processes.choices(home, row.id).automatic if provider.can(Ability.ROTATE) else False
    return view._replace(
        rotation=rotation,
        process=process,
        rotation_method=way,
        automatic=workspace.config.budget.action == "rotate" if toggle is None else toggle,
        cannot_rotate=next((why for applies, why in obstacles if applies), ""),
        can_move_to=destinations(view, no_plan_left) if spent and view.state != ENDED else (),
        prefers_extracted=next((why for applies, why in reasons if applies), ""),
    )
