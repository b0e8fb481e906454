"""Where something is in a session's view, as the task, subagents and step that lead to it."""

from collections.abc import Iterator, Sequence

from pitboard.board.session_view import SessionView
from pitboard.board.tasks import LaunchedSubagent, SessionTask
from pitboard.handoff.entries import Entry
from pitboard.handoff.search import Match
from pitboard.parsers.steps import StepKind

Node = SessionTask | LaunchedSubagent | Entry


def _every_entry(view: SessionView) -> Iterator[tuple[list[Node], Entry]]:
    def below(
        holders: list[Node], entries: Sequence[Entry], runs: Sequence[LaunchedSubagent]
    ) -> Iterator[tuple[list[Node], Entry]]:
        yield from ((holders, entry) for entry in entries)
        for run in runs:
            yield from below([*holders, run], view.subagent_entries.get(run.child.id, ()), run.below)

    for task in view.tasks:
        yield from below([task], task.entries, task.subagents)


def largest_result(view: SessionView) -> list[Node]:
    sized = ((entry.result.size, holders, entry) for holders, entry in _every_entry(view) if entry.result)
    found = max(sized, key=lambda each: each[0], default=None)
    return [*found[1], found[2]] if found else []


def path_to(view: SessionView, match: Match) -> list[Node]:
    """A record that the view leaves out, such as a prompt as it waited, leads to the next of its kind."""
    found: list[Node] = []
    for holders, entry in _every_entry(view):
        for part in filter(None, (entry, entry.result)):
            if part.place == match.place and part.kind is match.kind:
                return [*holders, entry]
            is_alike = part.is_prompt if match.kind is StepKind.QUEUED_PROMPT else part.kind is match.kind
            is_later = part.place.path == match.place.path and part.place.position > match.place.position
            if not found and (part.place == match.place or (is_alike and is_later)):
                found = [*holders, entry]
    return found
