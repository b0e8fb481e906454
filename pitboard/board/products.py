"""What each finished agent produced. Its logs are read once, and only as far back as its task."""

from collections.abc import Iterable, Iterator
from itertools import chain

from pitboard.board.model import IDLE, AgentView
from pitboard.board.sessions import SessionFacts
from pitboard.conversation.reader import StepReader
from pitboard.handoff.product import Product, product_of
from pitboard.ledger.database import Ledger
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.read.task_logs import LogPart, logs_since
from pitboard.parsers.base import MALFORMED
from pitboard.parsers.events import Activity
from pitboard.parsers.steps import Step, StepKind
from pitboard.providers.registry import formats


def has_finished(agent: AgentView, row: SessionRow, facts: SessionFacts) -> bool:
    """Tell whether the agent and its subagents have come to the end of a task, and were not stopped short of it."""
    # The log of an agent that was rotated at rest ends with the handoff, which reads as an unanswered prompt.
    was_rotated_in_place = bool(facts.links) and facts.links[-1].old == row.id
    was_just_rotated = was_rotated_in_place and row.activity == Activity.WORKING and not facts.usage.calls
    has_replied = was_just_rotated or row.activity in (Activity.IDLE, Activity.ASKED_IN_REPLY)
    return agent.state is IDLE and has_replied and not facts.ending and not agent.subagents


class KnownProducts:
    """Each finished agent's product, kept until its session writes again."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, Product | None]] = {}

    def keep_only(self, sessions: Iterable[str]) -> None:
        self._known = {session: self._known[session] for session in sessions if session in self._known}

    def of(self, ledger: Ledger, row: SessionRow, facts: SessionFacts) -> Product | None:
        basis = row.last_at, facts.task_began_at, facts.sessions
        if row.id not in self._known or self._known[row.id][0] != basis:
            self._known[row.id] = basis, _read(ledger, row, facts)
        return self._known[row.id][1]


def _read(ledger: Ledger, row: SessionRow, facts: SessionFacts) -> Product | None:
    """Return the last task's product, or None if it has none. A part that cannot be read leaves it all unknown."""
    since = facts.task_began_at
    try:
        logs = [_steps(part, since) for part in logs_since(ledger, facts.sessions, since)]
        return product_of(logs, since, row.cwd or "")
    except (OSError, *MALFORMED):
        return None


def _steps(part: LogPart, since: float) -> Iterator[Step]:
    """Yield a log's steps, from some point before the task."""
    log = formats()[part.format]
    steps = iter(StepReader(log, [(part.path, None)], start=0 if log.mutable else part.start))
    first = next(steps, None)
    if part.start and not log.mutable and not (first and 0 < first.at < since):
        # The position is that of another file, as when a session's log has been copied or written anew.
        steps, first = iter(StepReader(log, [(part.path, None)])), None
    for step in chain([first] if first else [], steps):
        if not (part.is_subagent and step.kind is StepKind.UNDO):
            yield step
