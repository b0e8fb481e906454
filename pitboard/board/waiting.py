"""What an agent wants of the user: by its own word where there is one, and else by a guess from its log."""

from pitboard.alerts.attention import Attention, AttentionRecord
from pitboard.ledger.queries import SessionRow
from pitboard.parsers.events import Activity, TimelineKind
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import RunningSession, RunState


def attention_of(
    record: AttentionRecord,
    here: RunningSession | None,
    row: SessionRow,
    tool: str = "",
    ending: TimelineKind | None = None,
) -> Attention | None:
    """Of a live agent, unless the user has seen it. `ending` is what its log has after its last call."""
    last_at = row.last_at or 0
    wants = record.still_wants(here, last_at)
    asks = row.activity == Activity.ASKING
    if here and here.state is RunState.WAITING and not (wants and wants.reason.is_dialog):
        if asks:
            wants = Attention(Reason.QUESTION, here.updated or last_at)
        elif here.wants_permission:
            wants = Attention(Reason.PERMISSION, here.updated or last_at, tool and f"allow {tool}?")
    elif not record.provider and not (here and here.state is RunState.WORKING):
        if asks:
            wants = Attention(Reason.QUESTION, last_at, is_guess=True)
        elif ending is TimelineKind.LIMIT:
            wants = Attention(Reason.LIMIT, last_at, is_guess=True)
        elif row.activity == Activity.IDLE and not ending:
            wants = Attention(Reason.FINISHED, last_at, is_guess=True)
    return wants if wants and wants.since > record.seen_at else None
