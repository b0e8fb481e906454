"""Whether a hook's event needs pacing at all. Every hook asks, so this imports nothing more while pacing is off."""

import os

from pitboard.control import processes
from pitboard.parsers.titles import RESUME_WORDS
from pitboard.providers.hooks import NOTICE_FOLDER, HoldPoint, HookEvent, HookKind, Hooks, StatusReport
from pitboard.support.config_shortcut import Feature, config_for
from pitboard.support.errors import PitboardError
from pitboard.support.files import remove, safe_name
from pitboard.support.home import Home

_TAG_WITHIN = 300  # characters from a prompt's start


def is_on(home: Home) -> bool:
    """Return whether the config asks for pacing. Every rule is off while the file cannot be read."""
    try:
        config = config_for(home, Feature.PACING)
    except PitboardError:
        return False
    return config is not None and config.plan.is_active


def take_status(home: Home, provider: str, report: StatusReport) -> None:
    """Pass on the meters that a status line has reported, if pacing is on."""
    if is_on(home):
        from pitboard.control.pacing.accounts import note_report

        note_report(home, provider, report.root, report.session.id, report.readings, call=str(report.context or ""))


def point_to_hold(home: Home, hooks: Hooks, event: HookEvent) -> HoldPoint | None:
    """Return the event's hold point, or None if nothing could hold it or the provider's plugin sees to that.

    It also records a prompt for the rules, and turns the session's notices on or off.
    """
    point = hooks.hold_point(event)
    process = event.process
    if not point and event.kind not in (HookKind.SESSION_START, HookKind.PROMPT, HookKind.SESSION_END):
        return None
    has_pacing = is_on(home)
    may_wait = has_pacing or processes.choices(home, process.session).held_at
    applies = bool(may_wait) and event.kind is not HookKind.SESSION_END and not _has_plugin(home, process.pid)
    if applies and has_pacing and event.kind is HookKind.PROMPT:
        from pitboard.control.pacing.accounts import note_prompt

        ours = is_ours(event.prompt)
        note_prompt(home, process.session, is_typed=event.is_typed and not ours, is_same_task=event.is_notice or ours)
    set_notices(home, process.session, turn_on=applies and not process.hosted)
    return point if applies else None


def _has_plugin(home: Home, pid: int) -> bool:
    from pitboard.control import bridge_presence

    return bool(bridge_presence.alive(home, pid))


def is_ours(prompt: str) -> bool:
    """Return whether Pitboard itself sent the prompt."""
    from pitboard.control.rotation.wording import TAG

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
