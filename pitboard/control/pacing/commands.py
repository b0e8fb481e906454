"""What the user can ask of pacing. A request is only recorded, and the agent reads it at its next hold point.

Listing and ending holds needs no config, no ledger and no room on the disk.
"""

import time
from contextlib import suppress
from typing import NamedTuple

from pitboard.control import processes, tasks
from pitboard.control.pacing import fast_path, records, wording
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.processes import OwnTaskBudget
from pitboard.support.checkouts import checkout_of, project_name
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.support.processes import pid_exists


class HeldAgent(NamedTuple):
    session: str
    names: tuple[str, ...]  # the one to show first
    reason: HoldReason
    since: float
    words: str  # that follow "held"
    is_running: bool


def hold(home: Home, session: str, pid: int = 0, names: tuple[str, ...] = ()) -> None:
    chosen = processes.choices(home, session)
    fast_path.set_notices(home, session, turn_on=True)
    held = chosen._replace(held_at=chosen.held_at or time.time(), held_pid=pid, held_names=names)
    processes.choose(home, session, held)


def held_agents(home: Home) -> list[HeldAgent]:
    """Return every agent that is held, the longest first."""
    found = {}
    now = time.time()
    waiting = [hold for hold, is_alive in records.holds(home) if is_alive]
    for hold in waiting:
        if hold.reason is not HoldReason.HAND:
            project = project_name(hold.folder)
            branch = checkout_of(hold.folder).branch
            names = (f"{project} · {branch}", project, branch) if branch else (project,)
            words = wording.why_and_until(hold, now)
            found[hold.session] = HeldAgent(hold.session, names, hold.reason, hold.since, words, is_running=True)
    for session, chosen in processes.held_by_hand(home).items():
        runs = any(hold.session == session for hold in waiting) or (chosen.held_pid > 0 and pid_exists(chosen.held_pid))
        found[session] = HeldAgent(session, chosen.held_names, HoldReason.HAND, chosen.held_at, wording.BY_HAND, runs)
    return sorted(found.values(), key=lambda agent: agent.since)


def release(home: Home, session: str) -> HoldReason | None:
    """End the agent's hold, and return what held it.

    One that a rule held is free of the rules for its task. A task that has reached its budget gets one more.
    """
    waiting = [hold for hold, is_alive in records.holds(home) if is_alive and hold.session == session]
    task_owner = next((hold.task_owner for hold in waiting if hold.task_owner), session)
    had_spent = False
    with suppress(OSError):  # On a full disk nothing can record a hold either.
        had_spent = tasks.allow_more(home, task_owner)
    if processes.choices(home, session).held_at:
        processes.end_hold(home, session)
        return HoldReason.HAND
    # A rule may hold a task that is also over a budget which only alerts.
    for hold in waiting:
        if hold.reason not in (HoldReason.HAND, HoldReason.TASK):
            with suppress(OSError):
                records.note_release(home, session)
            records.end_holds(home, session)
            return hold.reason
    if had_spent:
        return HoldReason.TASK
    if any(hold.reason is HoldReason.TASK for hold in waiting):
        records.end_holds(home, session)
        return HoldReason.TASK
    return None


def release_all(home: Home) -> None:
    for agent in held_agents(home):
        release(home, agent.session)


def set_priority(home: Home, session: str, priority: Priority) -> None:
    processes.choose(home, session, processes.choices(home, session)._replace(priority=priority))


def set_task_budget(home: Home, session: str, budget: OwnTaskBudget) -> None:
    processes.choose(home, session, processes.choices(home, session)._replace(task_budget=budget))
    fast_path.set_notices(home, session, turn_on=True)
    tasks.wake(home, session)
