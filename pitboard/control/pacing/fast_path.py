"""Whether a hook's event needs pacing at all. Every hook asks, so this imports nothing more until it does."""

import os
import time
from enum import IntEnum
from typing import TYPE_CHECKING

from pitboard.control import processes, tasks
from pitboard.control.pacing import presence
from pitboard.parsers.titles import RESUME_WORDS, TAG
from pitboard.providers.hooks import (
    NOTICE_FOLDER,
    AgentProcess,
    Author,
    HoldPoint,
    HookEvent,
    HookKind,
    Hooks,
    Pending,
    StatusReport,
)
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config_shortcut import Feature, config_for
from pitboard.support.errors import PitboardError
from pitboard.support.files import remove, safe_name
from pitboard.support.home import PLAN_WEIGHTS_FOLDER, Home

if TYPE_CHECKING:
    from pitboard.support.config import Config

_TAG_WITHIN = 300  # characters from a prompt's start


class Watch(IntEnum):
    """How closely a session must be watched."""

    NOT = 0
    COUNT = 1  # Its task has a budget that only alerts.
    HOLD = 2  # Something may make it wait.


def is_on(home: Home) -> bool:
    """Return whether the config asks for pacing. Every rule is off while the file cannot be read."""
    config = _config_for(home, Feature.PACING)
    return config is not None and config.plan.is_active


def knows_a_plan(home: Home) -> bool:
    """Return whether some account is known to have a plan."""
    return os.path.isdir(home.path(PLAN_WEIGHTS_FOLDER))


def _config_for(home: Home, feature: Feature) -> "Config | None":
    try:
        return config_for(home, feature)
    except PitboardError:
        return None


def watch_of(home: Home, process: AgentProcess, host_config: "Config | None" = None) -> Watch:
    if is_on(home) or processes.choices(home, process.session).held_at:
        return Watch.HOLD
    own = processes.choices(home, process.task_owner).task_budget
    config = host_config or _config_for(home, Feature.TASK_BUDGET)
    if not config and not own.chosen:
        # The default budget is a part of a plan, so it needs no watching until some account is known to have one.
        return Watch.COUNT if knows_a_plan(home) else Watch.NOT
    from pitboard.support.config import Budget

    budget = own.over(config.budget if config else Budget())
    if not (budget.task_percent or budget.task_usd):
        return Watch.COUNT if tasks.load(home, process.task_owner).spent_at else Watch.NOT
    return Watch.HOLD if budget.task_action == "hold" else Watch.COUNT


def needs_gate(home: Home, watch: Watch, process: AgentProcess, pending: Pending) -> bool:
    if watch is Watch.COUNT:
        return pending is Pending.CALL and not tasks.is_resting(home, process.task_owner)
    return watch is Watch.HOLD


def take_status(home: Home, provider: str, report: StatusReport) -> None:
    """Pass on the meters that a status line has reported, if pacing is on."""
    if is_on(home):
        from pitboard.control.pacing.accounts import note_report

        note_report(home, provider, report.root, report.session.id, report.readings, call=str(report.context or ""))


def take_payer(home: Home, session: str, by_key: bool) -> None:
    """Record whether an API key pays for a session, which matters only where some account has a plan."""
    if knows_a_plan(home):
        from pitboard.ledger import plan_weights

        plan_weights.note_payer(home, session, by_key)


def point_to_hold(home: Home, hooks: Hooks, event: HookEvent, host_config: "Config | None" = None) -> HoldPoint | None:
    """Return the event's hold point, or None if nothing could hold it or the provider's plugin sees to that.

    It also records a prompt, and turns the session's notices on or off.
    """
    point = hooks.hold_point(event)
    process = event.process
    if not point and event.kind not in (HookKind.SESSION_START, HookKind.PROMPT, HookKind.SESSION_END):
        return None
    watch = Watch.NOT if event.kind is HookKind.SESSION_END else watch_of(home, process, host_config)
    if (watch or event.kind is HookKind.PROMPT) and _has_plugin(home, event):
        watch = Watch.NOT
    elif event.kind is HookKind.PROMPT:
        take_prompt(home, process, event.author, event.prompt)
    set_notices(home, process.session, turn_on=watch is Watch.HOLD and not process.hosted)
    return point if point and needs_gate(home, watch, process, point.pending) else None


def take_prompt(home: Home, process: AgentProcess, author: Author, prompt: str) -> None:
    """Record a prompt, for the task's budget and for the rules."""
    now = time.time()
    if is_ours(prompt):
        author = Author.BACKGROUND
    elif author is Author.PERSON and _is_schedule_over_budget(home, process, now):
        author = Author.OTHER
    if author in (Author.PERSON, Author.HOST):
        tasks.begin(home, process.task_owner, now)
    if author is Author.PERSON:
        presence.note_typed(home, process, now)
    if is_on(home):
        from pitboard.control.pacing.accounts import note_prompt

        note_prompt(home, process.session, author, now)


def _is_schedule_over_budget(home: Home, process: AgentProcess, now: float) -> bool:
    """Return whether a schedule sent the prompt, to a task that is over its budget. Finding out takes half a second."""
    is_spent = bool(tasks.load(home, process.task_owner).spent_at)
    return is_spent and PROVIDERS[process.provider].hooks.was_scheduled(process, now)


def _has_plugin(home: Home, event: HookEvent) -> bool:
    from pitboard.control import bridge_presence

    return not event.has_silent_plugin and bool(bridge_presence.alive(home, event.process.pid))


def is_ours(prompt: str) -> bool:
    """Return whether Pitboard itself sent the prompt."""
    return TAG in prompt[:_TAG_WITHIN] or prompt.startswith(RESUME_WORDS)


def notices_file(home: Home, session: str) -> str:
    """Return the file that the shell looks for before it starts the hook that announces a hold.

    This spares other sessions a process.
    """
    return home.path(NOTICE_FOLDER, safe_name(session))


def set_notices(home: Home, session: str, turn_on: bool) -> None:
    """Turn on or off the hook that announces this session's holds."""
    path = notices_file(home, session)
    if not turn_on:
        remove(path)
    elif not os.path.exists(path):
        home.make(NOTICE_FOLDER)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
