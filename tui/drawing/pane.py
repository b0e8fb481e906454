"""One agent as a box."""

from itertools import groupby
from typing import NamedTuple

from rich.segment import Segment

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.parsers.tools import plainly
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing import work
from pitboard.tui.drawing.lines import FAINT, Line, clip, fit, gauge, joined, length, shortened, span, spread, wrap
from pitboard.usage.budgets import BudgetKind

NARROWEST = 40
SHORTEST = 8
AMPLE = 10
TALLEST = 15
_LABEL, _FIGURES = 8, 15  # columns for "context", and for "184k of ~200k"
_ROUND, _HEAVY = "╭╮╰╯─│", "┏┓┗┛━┃"
_MOST_TASKS = 4


class Body(NamedTuple):
    """What is inside a pane's border. The filler takes what room is left between its two parts."""

    upper: list[Line]
    filler: list[Line]
    lower: list[Line]

    @property
    def height(self) -> int:
        return len(self.upper) + len(self.lower)


def _measure(label: str, figure: str, limit: str, fraction: float | None, style: str, width: int) -> Line:
    figures = [span(figure.rjust(4), f"bold {style}"), span(f" of {limit}" if limit else "", "dim")]
    track = [] if fraction is None else gauge(fraction, width - _LABEL - _FIGURES, style or "blue")
    return [span(label.ljust(_LABEL), "dim"), *fit(figures, _FIGURES), *track]


def _beyond(label: str, figure: str, words: str, style: str) -> Line:
    """Draw a figure that has passed its mark. "170 of 50" would look like a fault."""
    return [span(label.ljust(_LABEL), "dim"), span(figure.rjust(4), f"bold {style}"), span(f"  {words}", "dim")]


def _context(agent: AgentView, board: Board, width: int) -> Line:
    size, window = agent.usage.context, agent.fills_at
    if size is None:
        why = "unknown" if agent.usage.calls else "no call yet"
        return [span("context".ljust(_LABEL) + ("compacted" if agent.compacted else why), "dim")]
    limit = f"{text.tilde(agent.window_is_guess)}{text.tokens(window)}" if window else ""
    style = pieces.colour(agent, board, BudgetKind.CONTEXT)
    if window and size > window:
        return _beyond("context", text.tokens(size), f"compacts from {limit}", style)
    return _measure("context", text.tokens(size), limit, size / window if window else None, style, width)


def _calls(agent: AgentView, board: Board, width: int) -> Line:
    calls, limit = agent.usage.calls, board.config.budget.model_calls
    style = pieces.colour(agent, board, BudgetKind.MODEL_CALLS)
    if not limit:
        return _measure("calls", f"{calls:,}", "", None, style, width)
    if calls > limit:
        return _beyond("calls", f"{calls:,}", f"budget of {limit:,} spent", style)
    return _measure("calls", f"{calls:,}", f"{limit:,}", calls / limit, style, width)


def _burn(agent: AgentView, board: Board, width: int) -> Line:
    rate = span(pieces.burn(agent), f"bold {pieces.colour(agent, board)}")
    no_rate = span("unknown" if agent.burn.unpriced else "none lately", "dim")
    rates = [rate if agent.burn.tokens else no_rate]
    if agent.plan_per_hour:
        rates.append(span(agent.burn.dollars_text, "dim"))
    so_far = [span(pieces.cost(agent), "bold"), span(" so far", "dim")] if agent.cost else []
    room = width - _LABEL - length(so_far) - 1
    return spread([span("burn".ljust(_LABEL), "dim"), *joined(rates, room, "  ")], so_far, width)


def _task_use(agent: AgentView, width: int) -> list[Line]:
    words = work.task_use(agent)
    if not words:
        return []
    label, fraction = span("task".ljust(_LABEL), "dim"), (agent.task.amount or 0) / agent.task.limit
    if fraction >= 1:
        return [[label, span(words, "bold yellow")]]
    figures = fit([span(words)], max(_FIGURES, len(words) + 1))
    return [[label, *figures, *gauge(fraction, width - _LABEL - length(figures), "blue")]]


def _tasks(agent: AgentView, width: int) -> list[Line]:
    """Draw the task list's progress, the task under way, and those that follow."""
    if not (tasks := agent.tasks):
        return []
    progress = _measure("to-do", str(tasks.done), str(tasks.total), None, "", width)
    indent = span(" " * _LABEL)
    return [
        [*progress, *gauge(tasks.done / tasks.total, width - _LABEL - _FIGURES, "green")],
        *([indent, span("▸ ", "green"), span(task)] for task in tasks.open[:1]),
        *([indent, span(f"· {task}", "dim")] for task in tasks.open[1:_MOST_TASKS]),
    ]


def _doing(agent: AgentView, width: int) -> list[Line]:
    """Draw what the agent wants or does. What it wants may take more lines than one."""
    helpers = [span(text.count(agent.subagents, "subagent"), "dim")] if agent.subagents else []
    doing = pieces.activity(agent, width - length(helpers) - bool(helpers))
    if not agent.attention or length([doing]) <= width:
        return [spread([doing], helpers, width)]
    first, *rest = wrap(agent.attention.words, width, str(doing.style or ""))
    return [first, [Segment(" ".join(line[0].text for line in rest), doing.style)]]


def _product(agent: AgentView, width: int, room: int) -> list[Line]:
    """Draw what the agent produced, in one line if there is no room for one on each part."""
    if not agent.product:
        return []
    lines = work.product_lines(agent.product, width - _LABEL)
    if len(lines) > room:
        return [work.product_summary(agent.product, width)]
    return [[span(label.ljust(_LABEL), "dim"), *line] for label, line in lines]


def _subagents(agent: AgentView, width: int, room: int) -> list[Line]:
    """Draw the heaviest subagents that there is room for, and among them one that outweighs its parent."""
    shown = list(agent.running_subagents[: max(0, room)])
    heavy = work.outweighing(agent)
    if heavy and heavy not in shown:
        shown[-1:] = [heavy]
    return work.subagents(shown, agent, width)


def _hanging(words: Segment, width: int) -> list[Line]:
    """Wrap words below their symbol."""
    return wrap(words.text[2:], width, str(words.style), words.text[:2])


def body(agent: AgentView, board: Board, width: int, most_lines: int) -> Body:
    """Draw the inside of a pane that is `width` wide. What matters least goes first when room is short."""
    width -= 4
    title = [[span(agent.title, "bold")]]
    doing, tasks = _doing(agent, width), _tasks(agent, width)
    measures = [_burn(agent, board, width), _context(agent, board, width), _calls(agent, board, width)]
    said = _hanging(news, width) if (news := pieces.control_line(agent)) else []
    if not (agent.rotation and agent.rotation.active) and (warning := pieces.warning_line(agent, board, width)):
        said.append([warning])
    room = most_lines - len(title) - 1 - len(measures)

    def take(lines: list[Line]) -> list[Line]:
        nonlocal room
        taken = lines[: max(0, room)]
        room -= len(taken)
        return taken

    # A product, or a subagent that outweighs its parent, gets a line even if the count of calls must make way for it.
    heavy = work.outweighing(agent)
    reserved = 1 if agent.product or heavy else 0
    if reserved and room <= len(said[:1]):
        measures.pop()
        room += 1
    room -= reserved
    said, use, progress = take(said), take(_task_use(agent, width)), take(tasks[:1])
    doing = doing if take(doing[1:]) or len(doing) == 1 else [[pieces.activity(agent, width)]]
    room += reserved
    product = take(_product(agent, width, room))
    children = take(_subagents(agent, width, room))
    noted = [[note] for note in pieces.notes(agent)]
    progress, notes, gap = progress + take(tasks[1:2]), take(noted[:1]), take([[]])
    notes += take(noted[1:])
    upper = [*title, *doing, *children, *gap, *measures, *use, *progress, *take(tasks[2:]), *product]
    return Body(upper, [] if product else _lately(agent, width), [*notes, *said])


def _lately(agent: AgentView, width: int) -> list[Line]:
    """Draw the latest tool calls, the latest first, and a run of the same only once."""
    runs = groupby((plainly(step.words), step.failed) for step in agent.latest_tools)
    return [
        [
            span(("" if number else "lately").ljust(_LABEL), "dim"),
            span("✗ " if failed else "", "yellow"),
            span(shortened(words, width - _LABEL - 2 * failed), "dim"),
        ]
        for number, ((words, failed), _) in enumerate(runs)
    ]


def height_for(bodies: list[Body], tallest: int) -> int:
    """Return the height of panes that stand side by side."""
    filled = min(each.height + len(each.filler) for each in bodies)
    return min(tallest, 2 + max(filled, *(each.height for each in bodies)))


def framed(agent: AgentView, board: Board, inside: Body, width: int, height: int, selected: bool = False) -> list[Line]:
    top_left, top_right, bottom_left, bottom_right, across, down = list(_HEAVY if selected else _ROUND)
    status = pieces.status(agent)
    style = "cyan" if selected else FAINT
    if agent.attention and agent.attention.blocks:
        style = "magenta"

    def edge(start: str, left: Line, right: Line, end: str) -> Line:
        right = [span(" "), *right, span(" ")] if length(right) else []
        room = width - 2 - length(right)
        left = [span(" "), *clip(left, room - 2), span(" ")] if length(left) else []
        return [span(start, style), *left, span(across * (room - length(left)), style), *right, span(end, style)]

    state = [span(f"{status.symbol} {pieces.status_words(agent, board.now)}", status.style)]
    cache = [span(agent.cache_words(board.now) if agent.state is not ENDED else "", "dim")]
    facts = (pieces.engine(agent), pieces.priority_label(agent), *pieces.rotation_labels(agent))
    spare = height - 2 - inside.height
    rows = [*inside.upper, *[*inside.filler, *[[]] * spare][:spare], *inside.lower]
    return [
        edge(top_left, pieces.place(agent, width - 7 - length(state)), state, top_right),
        *([span(down + " ", style), *fit(row, width - 4), span(" " + down, style)] for row in rows),
        edge(
            bottom_left, joined((span(fact, "dim") for fact in facts), width - 7 - length(cache)), cache, bottom_right
        ),
    ]


def pane(agent: AgentView, board: Board, width: int, most_lines: int) -> list[Line]:
    """Draw a pane for the session's own screen, which has room to say how it rotates."""
    inside = body(agent, board, width, most_lines - 2)
    if agent.rotation_method and not agent.cannot_rotate:
        inside.lower.extend(wrap(f"rotates {agent.rotation_method.words}", width - 4, "dim", "↻ "))
    return framed(agent, board, inside, width, inside.height + 2)
