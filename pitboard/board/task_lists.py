"""Each agent's own list of tasks, read from the few lines of its log that change it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from pitboard.board.model import TaskList
from pitboard.ledger import activity
from pitboard.ledger.activity import ToolRow
from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import SessionRow
from pitboard.parsers.base import MALFORMED, Json, load
from pitboard.parsers.in_place import in_place
from pitboard.parsers.steps import DONE, IN_PROGRESS, StepKind
from pitboard.parsers.tools import TASK_LIST_TOOLS
from pitboard.providers.registry import formats
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_MOST_CHANGES = 300
_LINES_TO_RESULT = 60
_LONGEST_LINE = 1 << 20


def changes(ledger: Ledger, row: SessionRow) -> tuple[ToolRow, ...]:
    """The tool calls that made the list."""
    return activity.calls_of_tools(ledger, row.id, TASK_LIST_TOOLS, _MOST_CHANGES)


def task_list(row: SessionRow, tools: tuple[ToolRow, ...]) -> TaskList | None:
    if not tools or not row.path or not (log := formats().get(row.format or "")):
        return None
    latest = ""
    with suppress(OSError, *MALFORMED):
        reader = in_place(log, row.path)
        for step in log.steps([reader.tool_record(row.path, tools[-1].id)] if reader else _records(row.path, tools)):
            latest = step.text if step.kind is StepKind.TASK_LIST else latest
    tasks = [(line[: len(DONE)], line[len(DONE) :]) for line in latest.splitlines()]
    to_do = sorted((task for task in tasks if task[0] != DONE), key=lambda task: task[0] != IN_PROGRESS)
    return TaskList(len(tasks) - len(to_do), tuple(one_line(mask(words), 120) for _, words in to_do)) if tasks else None


def _records(path: str, tools: Iterable[ToolRow]) -> Iterator[Json]:
    """Each call's line, and its result's."""
    with open(path, "rb") as file:
        for tool in (tool for tool in tools if tool.position >= 0):
            file.seek(tool.position)
            nearby = islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _LINES_TO_RESULT)
            for line in (*islice(nearby, 1), *islice((line for line in nearby if tool.id.encode() in line), 1)):
                with suppress(*MALFORMED):
                    yield load(line)
