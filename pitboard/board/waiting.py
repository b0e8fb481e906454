"""What an agent wants of the user: by its own word where there is one, and else by a guess from its log."""

from enum import StrEnum

from pitboard.alerts.attention import Attention, AttentionRecord
from pitboard.control.tasks import Task
from pitboard.parsers.events import Activity, TimelineKind
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import RunningSession, RunState
from pitboard.support.processes import pid_exists

SILENT_SECONDS = 600  # without a registry: no longer "working"
GONE_SECONDS = 3600  # without a registry: ended
DEATH_SECONDS = 3 * 86_400  # for which a death stays on the board, so that it outlasts a weekend


class Standing(StrEnum):
    """How an agent counts in a summary, in the order in which they are shown. The values are their symbols."""

    BLOCKED = "◆"
    DONE = "✓"
    WORKING = "●"
    HELD = "‖"


def standing_of(wants: Attention | None, is_held: bool, is_working: bool) -> Standing | None:
    """Return how an agent counts in the header, in `status --line` and for another host. An idle one does not."""
    if wants:
        return Standing.BLOCKED if wants.blocks else Standing.DONE
    if is_held:
        return Standing.HELD
    return Standing.WORKING if is_working else None


def activity_with_subagents(activity: str | None, subagent_at: float, now: float) -> str | None:
    """Return what a session does. `subagent_at` is when an unfinished subagent of its last wrote."""
    if activity == Activity.IDLE and now - subagent_at < SILENT_SECONDS:
        return Activity.WORKING
    return activity


def attention_of(
    record: AttentionRecord,
    here: RunningSession | None,
    last_at: float,
    activity: str | None,
    ending: TimelineKind | None,
    tool: str = "",
) -> Attention | None:
    """Return what a live agent wants. `ending` is what its log has after its last call.

    A blocked agent wants it until it is unblocked. A finished one wants nothing once the user has seen it.
    """
    wants = record.still_wants(here, last_at)
    if wants and wants.reason is Reason.DIED:
        wants = None
    if here and here.state is RunState.WAITING and not (wants and wants.is_dialog):
        wants = _dialog_in_registry(here, last_at, activity, tool) or wants
    elif not wants and not (here and here.state is RunState.WORKING):
        wants = _guessed_from_log(record, last_at, activity, ending)
    if record.review_since and not (wants and wants.is_dialog):
        return Attention(Reason.REVIEW, record.review_since)
    return wants if wants and (wants.blocks or wants.since > record.seen_at) else None


def with_task_budget(wants: Attention | None, task: Task, is_under_way: bool) -> Attention | None:
    """Return what an agent wants, given that a task which goes on or is held beyond its budget needs the user too."""
    if not task.spent_at or not is_under_way or (wants and wants.blocks):
        return wants
    return Attention(Reason.TASK_BUDGET, task.spent_at, task.report)


def _dialog_in_registry(here: RunningSession, last_at: float, activity: str | None, tool: str) -> Attention | None:
    since = here.updated or last_at
    if activity == Activity.ASKING:
        return Attention(Reason.QUESTION, since, from_registry=True)
    if here.wants_permission:
        return Attention(Reason.PERMISSION, since, tool and f"allow {tool}?", from_registry=True)
    return None


def _guessed_from_log(
    record: AttentionRecord, last_at: float, activity: str | None, ending: TimelineKind | None
) -> Attention | None:
    has_hooks = bool(record.provider)
    if activity == Activity.ASKING and not has_hooks:
        return Attention(Reason.QUESTION, last_at, is_guess=True)
    if ending is TimelineKind.LIMIT and last_at > record.prompted_at:
        return Attention(Reason.LIMIT, last_at, is_guess=True)
    if activity == Activity.FAILED:
        return Attention(Reason.ERROR, last_at, is_guess=True)
    if activity == Activity.ASKED_IN_REPLY and not has_hooks:
        return Attention(Reason.QUESTION, last_at, is_guess=True, in_reply=True)
    if activity == Activity.IDLE and not ending and not has_hooks:
        return Attention(Reason.FINISHED, last_at, is_guess=True)
    return None


def may_have_died(record: AttentionRecord) -> bool:
    """Return whether its hooks or its plugin leave that open. `death_of` decides."""
    if record.wants and record.wants.reason is Reason.DIED:
        return record.wants.since > record.seen_at
    return record.is_open and bool(record.pid) and not pid_exists(record.pid)


def death_of(
    record: AttentionRecord, left_behind: RunningSession | None, last_at: float, activity: str | None, now: float
) -> Attention | None:
    """Return the mark of a session that no longer runs, if it died mid-task and the user has yet to clear that.

    `left_behind` is its entry in the provider's registry, which only a clean exit removes.
    """
    is_mid_task = activity in (Activity.WORKING, Activity.ASKING)
    death = None
    if record.wants and record.wants.reason is Reason.DIED:
        death = record.still_wants(None, last_at)
    elif left_behind and left_behind.state:
        # A later run may have carried the session on, and left this entry where it was.
        is_latest = record.closed_at <= left_behind.updated and (is_mid_task or last_at <= left_behind.updated)
        was_blocked = left_behind.state is RunState.WAITING and (left_behind.wants_permission or is_mid_task)
        if is_latest and (left_behind.state is RunState.WORKING or was_blocked):
            death = Attention(Reason.DIED, max(last_at, left_behind.updated), from_registry=True)
    elif is_mid_task and may_have_died(record):
        death = Attention(Reason.DIED, last_at, from_registry=True)
    return death if death and death.since > max(record.seen_at, now - DEATH_SECONDS) else None
