"""What Pitboard is doing to an agent, and what it could do."""

from collections.abc import Iterable, Iterator

from pitboard.board.actions import why_not_holdable
from pitboard.board.model import ENDED, IDLE, WORKING, AgentView, Board, Held, Limit
from pitboard.board.moving import destinations, spent_plans
from pitboard.control import processes
from pitboard.control.pacing import accounts, records, wording
from pitboard.control.pacing.decision import HoldReason, priority_of
from pitboard.control.pacing.records import Hold
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.text import count, one_line
from pitboard.usage.budgets import why_too_soon
from pitboard.usage.plan import PlanAccount, PlanMeter, without_held

_OUTCOME_SECONDS = 600  # how long a pane says why a rotation did not happen
_CUT_SHORT_SECONDS = 600  # how long a pane says that a holder died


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
    attempt = rotation
    if rotation and not rotation.active and _is_old_news(rotation, view, now):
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
    spent = (view.provider, view.account) in no_plan_left or any(limit.concerns(view) for limit in limits)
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
    chosen = processes.choices(home, row.id)
    view = view._replace(
        rotation=rotation,
        process=process,
        rotation_method=way,
        automatic=provider.can(Ability.ROTATE) and chosen.rotates_by_itself(workspace.config),
        cannot_rotate=next((why for applies, why in obstacles if applies), ""),
        can_move_to=destinations(view, no_plan_left) if spent and view.state != ENDED else (),
        prefers_extracted=next((why for applies, why in reasons if applies), ""),
    )
    is_due = view.automatic and view.budget_status.spent and view.state is not ENDED
    if not is_due or (rotation and rotation.stage is not Stage.ENDED):
        return view
    why = "it is held" if chosen.held_at else _why_not_rotating(workspace.config, view, attempt)
    return view._replace(automatic_waits=f"not rotating by itself: {why.rstrip('.')}")


def _is_old_news(rotation: Rotation, view: AgentView, now: float) -> bool:
    """Return whether the pane should stop telling how this rotation ended."""
    is_outdated = rotation.stage is Stage.ENDED and (rotation.may_retry or rotation.predates(view.usage.first_call_at))
    return rotation.stage is Stage.DONE or is_outdated or now - rotation.changed_at > _OUTCOME_SECONDS


def _why_not_rotating(config: Config, view: AgentView, attempt: Rotation | None) -> str:
    """Return what keeps an agent with a spent budget from being rotated. The hooks decide by the same functions."""
    from pitboard.control.rotation import automatic, safety  # the monitor starts without the steps of a rotation

    process, way = view.process, view.rotation_method
    if view.cannot_rotate or not process or not way:
        return view.cannot_rotate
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


def with_pacing(workspace: Workspace, board: Board) -> Board:
    if workspace.detached:
        return board
    holds = sorted(records.holds(workspace.home), key=lambda each: each[0].since)
    agents = tuple(
        _of_agent(workspace.home, board, agent, [each for each in holds if each[0].session == agent.id])
        for agent in board.agents
    )
    notices = dict.fromkeys(_blind_spots(workspace.home, board, agents)) if board.config.plan.has_rules else ()
    return board._replace(agents=agents, notices=(*board.notices, *notices))


def _of_agent(home: Home, board: Board, agent: AgentView, holds: list[tuple[Hold, bool]]) -> AgentView:
    chosen, now, held, notes = processes.choices(home, agent.id), board.now, None, agent.notes
    if agent.state is ENDED:
        words = f"by hand: it has ended, and waits if you resume it; {wording.RELEASE_KEY}"
        return agent._replace(held=Held(chosen.held_at, words)) if chosen.held_at else agent
    if chosen.held_at:
        held = Held(chosen.held_at, f"{wording.BY_HAND}; {wording.RELEASE_KEY}")
    elif hold := next((each for each, alive in holds if alive and each.reason is not HoldReason.HAND), None):
        words = f"{wording.why_and_until(hold, now)}; {wording.RELEASE_KEY}"
        held = Held(hold.since, words, is_paced=hold.reason in (HoldReason.PACE, HoldReason.QUEUE))
    if holds and not holds[-1][1] and now - holds[-1][0].checked_at < _CUT_SHORT_SECONDS:
        notes = (*notes, "a hold was cut short: Esc was pressed, or its holder died and the agent went on")
    priority = priority_of(chosen.priority, board.config.plan, agent.cwd)
    return agent._replace(priority=priority, held=held, notes=notes)


def allowing_for_holds(board: Board) -> Board:
    """Take what held agents were spending out of the meters' rates and forecasts."""
    if not any(agent.held for agent in board.live):
        return board
    agents = tuple(agent._replace(plan_per_hour=None) if _is_stopped(agent) else agent for agent in board.agents)
    return board._replace(agents=agents, meters=tuple(_with_holds(meter, board) for meter in board.meters))


def _is_stopped(agent: AgentView) -> bool:
    return agent.state is not ENDED and agent.held is not None and not agent.held.is_paced


def _with_holds(meter: PlanMeter, board: Board) -> PlanMeter:
    own = [agent for agent in board.live if (agent.provider, agent.account) == (meter.provider, meter.account)]
    if stopped := list(filter(_is_stopped, own)):
        dollars = sum(agent.burn.dollars for agent in own)
        held_part = sum(agent.burn.dollars for agent in stopped) / dollars if dollars else 1
        meter = without_held(meter, held_part, board.now)
    is_paced = any(agent.held and agent.held.is_paced for agent in own)
    return meter._replace(full_at=None) if is_paced and board.config.plan.pace else meter


def _blind_spots(home: Home, board: Board, agents: Iterable[AgentView]) -> Iterator[str]:
    config, now = board.config, board.now
    for agent in agents:
        if agent.state is not WORKING or agent.held or not agent.usage.last_call_at:
            continue
        owner = PlanAccount(agent.provider, agent.account)
        if why := why_not_holdable(agent):
            yield f"no rule holds {owner.label}: {why}"
        elif (key := accounts.key_for(home, owner, records.session_use(home, agent.id), now)) == accounts.BUDGET:
            if not config.plan.usd_per_day:
                yield f"no rule holds {owner.label}: it has reported no plan meter, and usd_per_day is not set"
        elif config.plan.pace or config.plan.reserve:
            windows = accounts.load(home, key).windows
            if not any(window.is_current(now, now) for window in windows):
                read_at = max((window.read_at for window in windows), default=0)
                yield f"no rule holds {owner.label}: its meter is stale, last read at {text.clock(read_at, now)}"
