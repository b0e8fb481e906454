"""An agent's conversation as a tree: tasks, their steps and subagents, and each step's text."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from pitboard.conversation.outline import Entry, whole_text
from pitboard.parsers.steps import StepKind
from pitboard.session.tasks import LaunchedSubagent, SessionTask
from pitboard.session.view import Node, SessionView
from pitboard.tui.drawing import conversation
from pitboard.tui.drawing.lines import Line, span
from pitboard.tui.widgets.rows_view import RowsView

_MOST_SHOWN = 60_000  # characters of one text
_MOST_COPIED = 1_000_000
_INDENT = 2
_FEW = 3

_Texts = dict[tuple[Entry, Entry | None, int], list[Line]]  # by a step, its result and the width


class RowRole(Enum):
    HEAD = auto()
    FIGURES = auto()  # a task's second line
    CAUSES = auto()
    TEXT = auto()


class TreeRow(NamedTuple):
    node: Node
    depth: int
    role: RowRole = RowRole.HEAD
    line: Line | None = None
    number: int = 0  # of the line in its text


def key_of(node: Node) -> Hashable:
    """Return what stays the same from one view to the next."""
    if isinstance(node, SessionTask):
        return node.number
    return node.child.id if isinstance(node, LaunchedSubagent) else node


class ConversationView(RowsView):
    def __init__(self, wants_subagents: Callable[[], object]) -> None:
        super().__init__("conversation")
        self.view: SessionView | None = None
        self.follows = False  # the cursor stays at the end
        self.sought = ""
        self._wants_subagents = wants_subagents
        self._opened: set[Hashable] = set()
        self._rows: list[TreeRow] = []
        self._texts: _Texts = {}
        self._read = lru_cache(maxsize=32)(whole_text)  # or each change of width would read the log again
        self._dearest = 0.0

    @property
    def opened_subagents(self) -> list[str]:
        return [key for key in self._opened if isinstance(key, str)]

    def show_view(self, view: SessionView) -> None:
        had, self.view = len(self.view.tasks) if self.view and self.view.has_text else 0, view
        self._dearest = max((task.spend.cost.total for task in view.tasks), default=0)
        if view.has_text and self.follows and len(view.tasks) > had:
            self._opened.add(view.tasks[-1].number)
        elif view.has_text and not had and view.costliest and len(view.tasks) <= _FEW:
            self._opened.add(view.costliest.number)  # rather than leave the screen empty
        self.redraw()

    def redraw(self) -> None:
        at = self._rows[self.cursor] if self.cursor < len(self._rows) else None
        super().redraw()
        if self.follows:
            self.move_to(len(self._rows))
        elif at and (row := self._row_of(at)) != self.cursor:  # what is being read stays where it is
            self.scroll_relative(y=row - self.cursor, animate=False, immediate=True)
            self.cursor = row
            self.refresh()

    def _row_of(self, wanted: TreeRow) -> int:
        key = key_of(wanted.node)
        if self.cursor < len(self._rows) and key_of(self._rows[self.cursor].node) == key:
            return self.owner(self.cursor)
        rows = [n for n, row in enumerate(self._rows) if key_of(row.node) == key]
        same = (n for n in rows if (self._rows[n].role, self._rows[n].number) == (wanted.role, wanted.number))
        return next(same, rows[0] if rows else max(0, min(self.cursor, len(self._rows) - 1)))

    def count_rows(self, width: int) -> int:
        texts, self._texts = self._texts, {}
        self._rows = [
            row for task in (self.view.tasks if self.view else ()) for row in self._task_rows(task, width, texts)
        ]
        return len(self._rows)

    def _task_rows(self, task: SessionTask, width: int, texts: _Texts) -> Iterator[TreeRow]:
        yield TreeRow(task, 0)
        if width < conversation.ROOMY:
            yield TreeRow(task, 0, RowRole.FIGURES)
        if task.number in self._opened:
            if task.spend.cost.total:
                yield TreeRow(task, 1, RowRole.CAUSES)
            yield from self._steps(task.entries, task.subagents, 1, width, texts)

    def _steps(
        self, entries: Sequence[Entry], runs: Sequence[LaunchedSubagent], depth: int, width: int, texts: _Texts
    ) -> Iterator[TreeRow]:
        for node in _in_order(entries, runs):
            yield TreeRow(node, depth)
            if key_of(node) not in self._opened:
                continue
            if isinstance(node, LaunchedSubagent):
                yield from self._steps(self._entries_of(node), node.below, depth + 1, width, texts)
            else:
                key = node, node.result, max(10, width - _INDENT * depth)
                lines = self._texts[key] = texts.get(key) or self._text(node, key[2])
                yield from (TreeRow(node, depth, RowRole.TEXT, line, n) for n, line in enumerate(lines))

    def _entries_of(self, run: LaunchedSubagent) -> Sequence[Entry]:
        return self.view.subagent_entries.get(run.child.id, ()) if self.view else ()

    def _text(self, entry: Entry, width: int) -> list[Line]:
        is_prose = entry.kind is not StepKind.TOOL_CALL
        lines = conversation.text_lines(self._read(entry, _MOST_SHOWN, self.sought), width, is_prose=is_prose)
        if entry.result:
            lines.append(conversation.result_heading(entry))
            lines += conversation.text_lines(self._read(entry.result, _MOST_SHOWN, self.sought), width, "dim")
        return lines

    def owner(self, row: int) -> int:
        return row - (self._rows[row].role is RowRole.FIGURES)

    def draw_row(self, row: int, width: int) -> Line:
        assert self.view
        node, depth, role, line, _ = self._rows[row]
        lead, width = span(" " * _INDENT * depth), width - _INDENT * depth
        if line is not None:
            return [lead, *line]
        if isinstance(node, LaunchedSubagent):
            return [lead, *conversation.subagent_line(node, width)]
        if isinstance(node, Entry):
            return [lead, *conversation.entry_line(node, self.view, width)]
        if role is RowRole.CAUSES:
            return [lead, *conversation.causes_line(node, width)]
        draw = conversation.task_figures if role is RowRole.FIGURES else conversation.task_line
        return draw(node, self.view, self._dearest, width, "▾ " if node.number in self._opened else "▸ ")

    def action_move(self, rows: int) -> None:
        super().action_move(rows)
        self.follows = rows > 0 and self.cursor == self.owner(len(self._rows) - 1) if self._rows else True

    def on_mouse_scroll_up(self) -> None:
        self.follows = False

    def choose(self) -> None:
        if self._rows:
            node = self._rows[self.cursor].node
            self.set_open(node, key_of(node) not in self._opened)

    def set_open(self, node: Node, is_open: bool) -> None:
        self.follows = False
        (self._opened.add if is_open else self._opened.discard)(key_of(node))
        self.redraw()
        head = self._head_of(node)
        self.move_to(head)
        if is_open and head - self.scroll_offset.y > self.size.height // 2:  # so that what opened can be seen
            self.move_to(head, context=self.size.height // 4)
        if is_open and isinstance(node, LaunchedSubagent):
            self._wants_subagents()

    def _head_of(self, node: Node) -> int:
        key = key_of(node)
        return next((n for n, row in enumerate(self._rows) if key_of(row.node) == key), self.cursor)

    def open_here(self) -> None:
        if self._rows:
            self.set_open(self._rows[self.cursor].node, True)

    def close_here(self) -> None:
        """Close what is at the cursor, or else what holds it."""
        if not self._rows:
            return
        here = self._rows[self.cursor]
        above = (row for row in reversed(self._rows[: self.cursor]) if row.depth < here.depth)
        self.set_open(here.node if key_of(here.node) in self._opened else next(above, here).node, False)

    def reveal(self, path: Sequence[Node]) -> None:
        """Open each node, and put the cursor on the last, or on the line of its text that holds what is sought."""
        self.follows, self._texts = False, {}
        self._opened.update(map(key_of, path))
        self.redraw()
        row = head = self._head_of(path[-1])
        if self.highlight:
            lines = ((n, each.line) for n, each in enumerate(self._rows) if each.node is path[-1] and each.line)
            row = next((n for n, line in lines if self.highlight.search("".join(part.text for part in line))), head)
        self.move_to(row, context=min(row - head + 2, self.size.height // 2))
        if any(isinstance(node, LaunchedSubagent) for node in path):
            self._wants_subagents()

    def text_here(self) -> str:
        """Return the text to copy: a tool call with its result, or a task's prompt."""
        node = self._rows[self.cursor].node if self._rows else None
        if isinstance(node, LaunchedSubagent):
            return node.child.description
        entry = node.prompt if isinstance(node, SessionTask) else node
        parts = (entry, entry.result) if entry else ()
        return "\n\n".join(whole_text(part, _MOST_COPIED).text for part in parts if part)


def _in_order(entries: Sequence[Entry], runs: Sequence[LaunchedSubagent]) -> list[Entry | LaunchedSubagent]:
    """Put entries and subagents in order.

    A subagent follows the call that launched it. Thinking that the log leaves empty is left out.
    """
    shown = [entry for entry in entries if entry.opening or entry.kind is not StepKind.THINKING]
    if not runs:
        return list(shown)
    places = {entry.id: (entry.at, n) for n, entry in enumerate(shown) if entry.kind is StepKind.TOOL_CALL}
    placed: list[tuple[tuple[float, int], Entry | LaunchedSubagent]] = [((e.at, n), e) for n, e in enumerate(shown)]
    placed += [(places.get(run.launched_by, (run.at, len(shown))), run) for run in runs]
    return [node for _, node in sorted(placed, key=lambda pair: pair[0])]
