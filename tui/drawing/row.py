"""One agent as a row of figures with up to two lines of words, for when panes do not fit and for ended sessions."""

from enum import Enum, auto
from functools import cache

from rich.segment import Segment

from pitboard.board.model import AgentView, Board
from pitboard.board.waiting import Standing
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing import work
from pitboard.tui.drawing.lines import SELECTED, Line, clip, fit, gauge, length, span, spread
from pitboard.usage.budgets import BudgetKind

_INDENT = 3


class Cell(Enum):
    PLACE = auto()
    TITLE = auto()
    STATUS = auto()
    BURN = auto()
    CONTEXT = auto()
    FULLNESS = auto()
    CALLS = auto()
    COST = auto()
    ENGINE = auto()


_FIGURES = (Cell.BURN, Cell.CONTEXT, Cell.CALLS, Cell.COST)


@cache
def _columns(width: int) -> dict[Cell, int]:
    """Return each column's width. The place and the title share what is left."""
    burn = 7 if width < 56 else 8
    sizes = {
        Cell.PLACE: 0,
        Cell.TITLE: 0 if width >= 100 else None,
        Cell.STATUS: 18 if width >= 72 else None,
        Cell.BURN: None if width < 36 else burn,
        Cell.CONTEXT: 4 if width < 56 else 7,
        Cell.FULLNESS: 10 if width >= 130 else None,
        Cell.CALLS: 6 if width < 56 else 7,
        Cell.COST: 8 if width >= 80 else None,
        Cell.ENGINE: 23 if width >= 150 else None,
    }
    columns = {cell: size for cell, size in sizes.items() if size is not None}
    rest = max(4, width - _INDENT - sum(columns.values()) - len(columns))
    if Cell.TITLE in columns:
        columns[Cell.TITLE] = rest - min(34, rest // 2)
    return columns | {Cell.PLACE: rest - columns.get(Cell.TITLE, 0)}


def _in_columns(cells: dict[Cell, Line], width: int) -> Line:
    line: Line = []
    for cell, size in _columns(width).items():
        content = cells.get(cell, [])
        line += [*(spread([], content, size) if cell in _FIGURES else fit(content, size)), span(" ")]
    return line


def titles(width: int, ended: bool = False) -> Line:
    words = {Cell.CONTEXT: "context" if width >= 56 else "ctx", Cell.CALLS: "calls", Cell.COST: "so far"}
    if ended:
        words |= {Cell.PLACE: "recently ended", Cell.BURN: "" if Cell.STATUS in _columns(width) else "ago"}
    else:
        words |= {Cell.BURN: "burn"}
    return [span(" " * _INDENT), *_in_columns({cell: [span(word, "dim")] for cell, word in words.items()}, width)]


def tallest(width: int) -> int:
    """Return a row's greatest height, which leaves a blank line below most rows."""
    return 3 if Cell.STATUS in _columns(width) else 4


def pressing_lines(agent: AgentView, board: Board) -> int:
    """Return how many lines of words it deserves when not everyone can have some."""
    has_news = agent.attention or agent.held or pieces.control_line(agent) or pieces.colour(agent, board)
    return bool(has_news) + bool(work.outweighing(agent))


def _figures(agent: AgentView, board: Board, width: int, alone: bool) -> Line:
    columns, status, usage = _columns(width), pieces.status(agent), agent.usage
    over, limit = not agent.is_current, board.config.budget.model_calls
    quiet = "dim" if over else ""
    budget = ""
    if limit and not over and usage.calls <= limit and len(f"{usage.calls}/{limit}") <= columns[Cell.CALLS]:
        budget = f"/{limit}"
    ago = "" if Cell.STATUS in columns else text.duration(board.now - agent.last_at)
    rate = pieces.burn(agent)
    if len(rate) > columns.get(Cell.BURN, 0) and agent.burn.dollars:
        rate = f"{text.tilde(agent.burn.estimated)}${agent.burn.dollars:,.0f}/h"
    mark = pieces.warning_line(agent, board, width) if alone else None
    or_title = alone and Cell.TITLE not in columns
    named = over and Cell.TITLE not in columns
    cells = {
        Cell.PLACE: pieces.name(agent) if named else pieces.place(agent, columns[Cell.PLACE], or_title),
        Cell.TITLE: [span(agent.title, quiet)],
        Cell.STATUS: [span(pieces.status_words(agent, board.now), status.style)],
        Cell.BURN: [span(ago, "dim") if over else span(rate, pieces.colour(agent, board))],
        Cell.CONTEXT: [span(text.tokens(usage.context), pieces.colour(agent, board, BudgetKind.CONTEXT) or quiet)],
        Cell.CALLS: [
            span(str(usage.calls), pieces.colour(agent, board, BudgetKind.MODEL_CALLS) or quiet),
            span(budget, "dim"),
        ],
        Cell.COST: [span(pieces.cost(agent), quiet)],
        Cell.ENGINE: [span(" " + pieces.engine(agent), "dim")],
    }
    if over:
        cells[Cell.PLACE] = [span(part.text, "dim") for part in cells[Cell.PLACE]]
    elif usage.context and agent.fills_at:
        cells[Cell.FULLNESS] = gauge(usage.context / agent.fills_at, 10, "blue")
    *line, _ = _in_columns(cells, width)
    return [span(status.symbol + " ", status.style), *line, mark._replace(text=mark.text[0]) if mark else span(" ")]


def _words(agent: AgentView, board: Board, width: int, most: int) -> list[Line]:
    """Draw the lines below a row. A subagent that outweighs its parent has one, unless the only one has news."""
    draw = _waiting_words if agent.attention or agent.held else _working_words
    heavy = work.outweighing(agent)
    if not heavy or most < pressing_lines(agent, board):
        return draw(agent, board, width, most)
    lines = draw(agent, board, width, most - 1) if most > 1 else []
    return [*lines, *work.subagents([heavy], agent, width - _INDENT - 1)]


def _about(agent: AgentView, width: int) -> Segment:
    """Name the agent's provider and title, where they have no column."""
    columns = _columns(width)
    label = "" if Cell.ENGINE in columns else pieces.provider_label(agent)
    return span(" · ".join(filter(None, (label, "" if Cell.TITLE in columns else agent.title))), "dim")


def _news(agent: AgentView, board: Board, room: int) -> list[Line]:
    """Draw what Pitboard is doing to it, or else a warning that is worth a colour."""
    news = pieces.control_line(agent)
    if not news and pieces.colour(agent, board):
        news = pieces.warning_line(agent, board, room)
    return [[news]] if news else []


def _wish(agent: AgentView, room: int) -> Segment:
    """Say what it wants. The report of a task over its budget keeps its first clause whole."""
    words = pieces.activity(agent, room)
    if agent.is_over_task_budget and len(words.text) > room:
        return words._replace(text=words.text.partition(", ")[0])
    return words


def _waiting_words(agent: AgentView, board: Board, width: int, most: int) -> list[Line]:
    """Draw the lines of an agent that is blocked, held or done. For one that is done, its product comes first."""
    room, has_status = width - _INDENT - 1, Cell.STATUS in _columns(width)
    is_done = agent.standing is Standing.DONE
    product = work.product_summary(agent.product, room) if agent.product and is_done else []
    if has_status and product:
        reply = pieces.activity(agent, room - length(product) - 3)
        return [[*product, span(" · ", "dim"), span(reply.text, "dim")], *_news(agent, board, room)][:most]
    if has_status:
        return [[pieces.activity(agent, room)], *_news(agent, board, room)][:most]
    state = span(pieces.status_words(agent, board.now), pieces.status(agent).style)
    if agent.is_over_task_budget and most == 1:
        return [[_wish(agent, room)]]
    if most > 1:  # What it wants gets a whole line.
        return [[state, span(" · ", "dim"), _about(agent, width)], product or [_wish(agent, room)]]
    return [product or [state, span(" · ", "dim"), pieces.activity(agent, room - len(state.text) - 3)]]


def _working_words(agent: AgentView, board: Board, width: int, most: int) -> list[Line]:
    """Draw the lines of an agent that wants nothing, the most pressing first."""
    room, about, news = width - _INDENT - 1, _about(agent, width), _news(agent, board, width - _INDENT - 1)
    warning = pieces.warning_line(agent, board, room)
    quiet = warning.text if warning and not pieces.colour(agent, board) else ""
    if width < 100:
        quiet = quiet[:1]  # Its symbol alone fits.
    progress = f"{agent.tasks.done}/{agent.tasks.total} to-dos" if agent.tasks else ""
    if agent.subagents:
        progress = text.count(agent.subagents, "subagent")
    if use := work.task_use(agent):
        progress = f"task {use}"
    right = [span("  ".join(filter(None, (progress, quiet))), "dim")]

    def doing(room: int) -> Line:
        if agent.product:
            return work.product_summary(agent.product, room)
        return [span(pieces.activity(agent, room).text, "dim")]

    if Cell.STATUS not in _columns(width):
        lines = [*news, spread([about], right, room)]
        if length(doing(room)):
            lines.append(doing(room))
        return lines[: min(2, most)]
    longest = length(doing(room))
    left = clip([about], max(room // 2 - 4, room - length(right) - longest - 4) if agent.tool else room)
    rest = doing(room - length(left) - length(right) - 4)
    gap = span(" · " if about.text and length(rest) else "", "dim")
    return [*news, spread([*left, gap, *rest], right, room)][:most]


def row(agent: AgentView, board: Board, width: int, height: int = 1, selected: bool = False) -> list[Line]:
    words = _words(agent, board, width, height - 1) if height > 1 else []
    lines = [
        fit(_figures(agent, board, width, not words), width - 1),
        *(fit([span("  "), *clip(line, width - _INDENT - 1)], width - 1) for line in words),
    ]
    if selected:
        lines = [list(Segment.apply_style([span("▌", "cyan"), *line], SELECTED)) for line in lines]
    else:
        lines = [[span(" "), *line] for line in lines]
    return lines + [[]] * (height - len(lines))
