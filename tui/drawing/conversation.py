"""The lines of a conversation: a task, a step in it, a subagent, and a step's text."""

import re
import time
from math import ceil

from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from pitboard.conversation.outline import HANDOFF, Entry, WholeText
from pitboard.parsers.steps import StepKind
from pitboard.parsers.tools import plainly
from pitboard.session.tasks import LaunchedSubagent, SessionTask
from pitboard.session.view import SessionView
from pitboard.support import text
from pitboard.tui.drawing.lines import FAINT, Line, joined, length, shortened, span, spread, wrap

ROOMY = 72  # from this width a task takes one line, and below it two
_WIDE = 92
_TERSE = 30  # characters
_LARGE = 5000  # tokens
_QUICK_TO_WRAP = 10_000  # characters
_MARKS = {
    StepKind.PROMPT: ("❯ ", "yellow"),
    StepKind.MID_TURN_PROMPT: ("❯ ", "yellow"),
    StepKind.USER_COMMAND: ("! ", "yellow"),
    StepKind.REPLY: ("● ", ""),
    StepKind.THINKING: ("thinking ", "dim"),
    StepKind.INTERRUPT: ("interrupted by the user", "yellow"),
    StepKind.SUMMARY: ("▼ compacted ", "magenta"),
}
_DIFF = {"+": "green", "-": "red", "@": "dim"}


def prompt_words(task: SessionTask, view: SessionView) -> Line:
    if prompt := task.prompt:
        words = span(f"undone: {prompt.words()}", "dim") if prompt.undone else span(prompt.words())
        question = task.refers_to if prompt.size <= _TERSE else ""
        return [words, span(f" ← {question}", "dim")] if question else [words]
    if not task.number:
        return [span("before the first prompt" if len(view.tasks) > 1 else "with no prompt in the log", "dim italic")]
    return [span("its text has gone with the log" if view.has_text else "reading…", "dim italic")]


def outcome_words(task: SessionTask) -> str:
    """Return how its last reply begins, which says what a terse prompt led to."""
    reply = next((entry for entry in reversed(task.entries) if entry.kind is StepKind.REPLY), None)
    return _unmarked(reply.words()) if reply else ""


def _unmarked(words: str) -> str:
    """Return words without the Markdown that means nothing on one line."""
    return re.sub(r"(?<!\S)#{2,4} ", "", words.replace("** **", " · ").replace("**", ""))


def _share(task: SessionTask, dearest: float, width: int) -> Segment:
    full, half = divmod(ceil(2 * width * task.spend.cost.total / dearest) if dearest else 0, 2)
    return span(("━" * full + ("╸" if half else "")).ljust(width)[:width], "cyan")


def _time_taken(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else text.duration(seconds)


def _growth(task: SessionTask) -> str:
    return f"{'−' if task.main.growth < 0 else '+'}{text.tokens(abs(task.main.growth))}"


def _figures(calls: str = "", taken: str = "", growth: str = "") -> str:
    return f"{calls:>5} {taken:>7} {growth:>6}"


def task_titles(width: int) -> Line:
    titles = _figures("calls", "time", "growth") + "cost".rjust(8) + " " * (1 + _bar_width(width))
    return [span(titles, "dim")] if width >= ROOMY else []


def _bar_width(width: int) -> int:
    return 6 if width >= _WIDE else 3


def task_line(task: SessionTask, view: SessionView, dearest: float, width: int, mark: str = "") -> Line:
    number = span(f"{mark}{task.number or '':>{len(str(view.tasks[-1].number))}} ", "dim")
    left, spend = [number, *prompt_words(task, view)], task.spend
    cost = spend.cost_text if spend.tokens else "–"
    is_dearest = spend.cost.total == dearest > 0
    if width < ROOMY:
        return spread(left, [span(cost, "bold" if is_dearest else "")], width)
    if width >= _WIDE:
        left.insert(1, span(time.strftime("%H:%M ", time.localtime(task.at)), "dim"))
    figures = (
        _figures(f"{spend.model_calls:,}", _time_taken(task.seconds), _growth(task)) if spend.tokens else _figures()
    )
    share = [_share(task, dearest, _bar_width(width))]
    return spread(left, [span(figures, "dim"), span(f"{cost:>8} ", "bold" if is_dearest else ""), *share], width)


def task_figures(task: SessionTask, view: SessionView, dearest: float, width: int, mark: str = "") -> Line:
    """Return a task's figures as a second line, for when the first has no room for them."""
    lead = span(" " * (len(mark) + len(str(view.tasks[-1].number)) + 1))
    figures = text.count(task.spend.model_calls, "call"), _time_taken(task.seconds), _growth(task)
    words = joined([span(each, "dim") for each in figures[: 3 if task.spend.tokens else 1]], width - len(lead.text))
    share = [_share(task, dearest, 5)]
    return spread([lead, *words], share if length(words) + len(lead.text) + 6 <= width else [], width)


def causes_line(task: SessionTask, width: int) -> Line:
    return joined([span(f"{words} {text.dollars(usd)}", "dim") for words, usd in task.causes()], width)


def entry_line(entry: Entry, view: SessionView, width: int) -> Line:
    mark, style = _MARKS.get(entry.kind, (f"{text.one_line(plainly(entry.name), 40) or entry.kind} ", "dim"))
    words, words_style = entry.words(), "dim" if style == "dim" else ""
    if entry.kind in (StepKind.REPLY, StepKind.THINKING):
        words = _unmarked(words)
    if entry.kind is StepKind.SUMMARY:
        mark, words = ("↻ rotated, with this handoff", "") if entry.name == HANDOFF else (mark, "into this summary")
    size = (entry.size + (entry.result.size if entry.result else 0)) / text.CHARACTERS_PER_TOKEN
    size = (view.context and view.context.tokens_of.get(entry)) or size  # from measured growth, where there is some
    size_style = "yellow" if size >= _LARGE else "dim"
    right = [span(f"~{text.tokens(size)}", size_style)] if size >= 100 else []
    if entry.kind is StepKind.TOOL_CALL:
        style = "red" if entry.failed else "blue"
        if entry.failed:
            right.insert(0, span("failed ", "red"))
        words = shortened(text.short_paths(words, view.cwd), width - len(mark) - length(right) - 1)
    return spread([span(mark, style), span(words, words_style)], right, width)


def subagent_line(run: LaunchedSubagent, width: int) -> Line:
    child, spend = run.child, run.spend
    name = span(f"↳ {text.one_line(child.type, 30)} ", "cyan")
    state = span("" if child.finished else "● ", "blue")
    calls = span(f"{text.count(spend.model_calls, 'call')} " if width >= 50 else "", "dim")
    return spread([name, span(text.one_line(child.description))], [state, calls, span(spend.cost_text)], width)


def text_lines(whole: WholeText, width: int, style: str = "", is_prose: bool = False) -> list[Line]:
    """Wrap a text.

    Only prose and short texts break between words: that is slow, and a tool's text can have thousands of lines.
    """
    lines: list[Line] = []
    is_prose = is_prose or len(whole.text) <= _QUICK_TO_WRAP
    for row in whole.text.strip("\n").expandtabs(4).split("\n"):
        colour = _DIFF.get(row[:1], "") if whole.is_diff else style
        if is_prose and cell_len(row) > width - 2:
            lines += wrap(row, width - 2, colour)
        else:
            lines += [[span(piece, colour)] for piece in chop_cells(row, width - 2) or [""]]
    margin = span("│ ", FAINT)
    return [[margin, *line] for line in lines]


def result_heading(call: Entry) -> Line:
    return [span("├ ", FAINT), span("failed", "red") if call.failed else span("result", "dim italic")]
