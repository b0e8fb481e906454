"""What an agent wants of the user: by its own word where there is one, and else by a guess from its log."""

from pitboard.alerts.attention import Attention, AttentionRecord
from pitboard.parsers.events import Activity, TimelineKind
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import RunningSession, RunState

SILENT_SECONDS = 600  # without a registry: no longer "working"
GONE_SECONDS = 3600  # without a registry: ended


def attention_of(
    record: AttentionRecord,
    here: RunningSession | None,
    last_at: float,
    activity: str | None,
    ending: TimelineKind | None,
    tool: str = "",
) -> Attention | None:
    """Of a live agent, unless the user has seen it. `ending` is what its log has after its last call."""
    wants = record.still_wants(here, last_at)
    asks = activity == Activity.ASKING
    if here and here.state is RunState.WAITING and not (wants and wants.reason.is_dialog):
        if asks:
            wants = Attention(Reason.QUESTION, here.updated or last_at, from_registry=True)
        elif here.wants_permission:
            wants = Attention(Reason.PERMISSION, here.updated or last_at, tool and f"allow {tool}?", from_registry=True)
    elif not wants and not (here and here.state is RunState.WORKING):
        if asks and not record.provider:
            wants = Attention(Reason.QUESTION, last_at, is_guess=True)
        elif ending is TimelineKind.LIMIT and last_at > record.prompted_at:
            wants = Attention(Reason.LIMIT, last_at, is_guess=True)
        elif activity == Activity.FAILED:
            wants = Attention(Reason.ERROR, last_at, is_guess=True)
        elif activity == Activity.IDLE and not ending and not record.provider:
            wants = Attention(Reason.FINISHED, last_at, is_guess=True)
    return wants if wants and wants.since > record.seen_at else None
