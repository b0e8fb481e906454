"""One agent as a box."""

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import FAINT, Line, clip, fit, gauge, joined, length, span, spread, wrap
from pitboard.usage.budgets import BudgetName

NARROWEST = 40
SHORTEST = 8
TALLEST = 13
_LABEL, _FIGURES = 8, 15  # columns for "context", and for "184k of ~200k"
_ROUND, _HEAVY = "╭╮╰╯─│", "┏┓┗┛━┃"


def _measure(label: str, figure: str, limit: str, fraction: float | None, style: str, width: int) -> Line:
    figures = [span(figure.rjust(4), f"bold {style}"), span(f" of {limit}" if limit else "", "dim")]
    track = [] if fraction is None else gauge(fraction, width - _LABEL - _FIGURES, style or "blue")
    return [span(label.ljust(_LABEL), "dim"), *fit(figures, _FIGURES), *track]


def _context(agent: AgentView, board: Board, width: int) -> Line:
    size, window = agent.usage.context, agent.window
    if size is None:
        return [span("context".ljust(_LABEL) + ("compacted" if agent.compacted else "no call yet"), "dim")]
    limit = f"{'~' * agent.window_is_guess}{text.tokens(window)}" if window else ""
    style = pieces.colour(agent, board, BudgetName.CONTEXT)
    return _measure("context", text.tokens(size), limit, size / window if window else None, style, width)


def _calls(agent: AgentView, board: Board, width: int) -> Line:
    calls, limit = agent.usage.calls, board.config.budget.model_calls
    style = pieces.colour(agent, board, BudgetName.MODEL_CALLS)
    return _measure(
        "calls", f"{calls:,}", f"{limit:,}" if limit else "", calls / limit if limit else None, style, width
    )


def _burn(agent: AgentView, width: int) -> Line:
    rates = [span(pieces.burn(agent), "bold")] if agent.burn.tokens else [span("none lately", "dim")]
    if agent.plan_per_hour:
        rates.append(span(agent.burn.dollars_text))
    so_far = [span(pieces.cost(agent)), span(" so far", "dim")] if agent.cost else []
    room = width - _LABEL - length(so_far) - 1
    return spread([span("burn".ljust(_LABEL), "dim"), *joined(rates, room, "  ")], so_far, width)


def _tasks(agent: AgentView, width: int) -> list[Line]:
    """Its progress with the task under way, then those that follow."""
    if not (tasks := agent.tasks):
        return []
    progress = _measure("tasks", str(tasks.done), str(tasks.total), None, "", width)
    marks = [span("▸ ", "blue"), span(tasks.open[0])] if tasks.open else [span("all done", "green")]
    later = ([span(" " * (_LABEL + _FIGURES) + f"· {task}", "dim")] for task in tasks.open[1:4])
    return [[*progress, *marks], *later]


def _rotations(agent: AgentView) -> str:
    parts = (f"↻ {len(agent.links)}" if agent.links else "", "auto" * (agent.automatic and agent.state is not ENDED))
    return " ".join(filter(None, parts))


def body(agent: AgentView, board: Board, width: int, most_lines: int) -> list[Line]:
    """What is inside the border of a pane that is `width` wide. What matters least goes first when room is short."""
    width -= 4
    helpers = [span(text.count(agent.subagents, "subagent"), "dim")] if agent.subagents else []
    doing = spread([pieces.activity(agent, width - length(helpers) - bool(helpers))], helpers, width)
    title = [[span(agent.title, "bold")]] if agent.branch else []
    measures = [_context(agent, board, width), _calls(agent, board, width), _burn(agent, width)]
    news = pieces.control_line(agent)
    said = wrap(news.text[2:], width, str(news.style), news.text[:2]) if news else []
    if not (agent.rotation and agent.rotation.active) and (warning := pieces.warning_line(agent, board)):
        said.append([warning])
    tasks = _tasks(agent, width)
    room = most_lines - len(title) - 1 - len(measures)

    def take(lines: list[Line]) -> list[Line]:
        nonlocal room
        taken = lines[: max(0, room)]
        room -= len(taken)
        return taken

    said, progress, notes = take(said), take(tasks[:1]), take([[note] for note in pieces.notes(agent)])
    return [*title, doing, *measures, *progress, *take(tasks[1:]), *said, *notes]


def framed(
    agent: AgentView, board: Board, inside: list[Line], width: int, height: int, selected: bool = False
) -> list[Line]:
    top_left, top_right, bottom_left, bottom_right, across, down = list(_HEAVY if selected else _ROUND)
    status = pieces.status(agent)
    style = "magenta" if agent.attention and agent.attention.blocks else "cyan" if selected else FAINT

    def edge(start: str, left: Line, right: Line, end: str) -> Line:
        right = [span(" "), *right, span(" ")] if length(right) else []
        room = width - 2 - length(right)
        left = [span(" "), *clip(left, room - 2), span(" ")] if length(left) else []
        return [span(start, style), *left, span(across * (room - length(left)), style), *right, span(end, style)]

    state = [span(f"{status.symbol} {pieces.status_words(agent, board.now)}", status.style)]
    cache = agent.cache_words(board.now) if agent.state is not ENDED else ""
    engine = " · ".join(filter(None, (pieces.engine(agent), pieces.priority_label(agent), _rotations(agent))))
    rows = inside + [[]] * (height - 2 - len(inside))
    return [
        edge(top_left, pieces.place(agent, width - 6 - length(state)), state, top_right),
        *([span(down + " ", style), *fit(row, width - 4), span(" " + down, style)] for row in rows),
        edge(bottom_left, [span(engine, "dim")], [span(cache, "dim")], bottom_right),
    ]


def pane(agent: AgentView, board: Board, width: int, most_lines: int) -> list[Line]:
    inside = body(agent, board, width, most_lines - 2)
    return framed(agent, board, inside, width, len(inside) + 2)
