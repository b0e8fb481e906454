"""One agent as a row of figures with up to two lines of words, for when panes do not fit and for ended sessions."""

from enum import Enum, auto
from functools import cache

from rich.segment import Segment

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import SELECTED, Line, fit, gauge, length, span, spread
from pitboard.usage.budgets import BudgetName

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
    """Each with its width. The place and the title share what is left."""
    sizes = {
        Cell.PLACE: 0,
        Cell.TITLE: 0 if width >= 100 else None,
        Cell.STATUS: 17 if width >= 72 else None,
        Cell.BURN: 8 if width >= 36 else None,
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


def has_news(agent: AgentView, board: Board) -> bool:
    """Whether it deserves a second line when not everyone can have one."""
    return bool(agent.attention or agent.held or agent.rotation or agent.can_move_to or pieces.colour(agent, board))


def _figures(agent: AgentView, board: Board, width: int) -> Line:
    columns, status, usage = _columns(width), pieces.status(agent), agent.usage
    over, limit = agent.state is ENDED, board.config.budget.model_calls
    quiet = "dim" if over else ""
    budget = f"/{limit}" if limit and not over and len(f"{usage.calls}/{limit}") <= columns[Cell.CALLS] else ""
    ago = "" if Cell.STATUS in columns else text.duration(board.now - agent.last_at)
    rate = pieces.burn(agent)
    if len(rate) > columns.get(Cell.BURN, 0) and agent.burn.dollars:
        rate = f"{'~' * agent.burn.estimated}${agent.burn.dollars:,.0f}/h"
    named = over and Cell.TITLE not in columns
    cells = {
        Cell.PLACE: pieces.name(agent) if named else pieces.place(agent, columns[Cell.PLACE]),
        Cell.TITLE: [span(agent.title, quiet)],
        Cell.STATUS: [span(pieces.status_words(agent, board.now), status.style)],
        Cell.BURN: [span(ago, "dim") if over else span(rate, pieces.colour(agent, board))],
        Cell.CONTEXT: [span(text.tokens(usage.context), pieces.colour(agent, board, BudgetName.CONTEXT) or quiet)],
        Cell.CALLS: [
            span(str(usage.calls), pieces.colour(agent, board, BudgetName.MODEL_CALLS) or quiet),
            span(budget, "dim"),
        ],
        Cell.COST: [span(pieces.cost(agent), quiet)],
        Cell.ENGINE: [span(" " + pieces.engine(agent), "dim")],
    }
    if Cell.TITLE in columns and not agent.branch:
        cells[Cell.PLACE] = pieces.project_name(agent)
    if over:
        cells[Cell.PLACE] = [span(part.text, "dim") for part in cells[Cell.PLACE]]
    elif usage.context and agent.window:
        cells[Cell.FULLNESS] = gauge(usage.context / agent.window, 10, "blue")
    return [span(status.symbol + " ", status.style), *_in_columns(cells, width)]


def _words(agent: AgentView, board: Board, width: int) -> list[Line]:
    """The most pressing first."""
    columns, room = _columns(width), width - _INDENT - 1
    title = span(agent.title if agent.branch and Cell.TITLE not in columns else "", "dim")
    label = span(f"{words} · " if Cell.ENGINE not in columns and (words := pieces.provider_label(agent)) else "", "dim")
    warning, control = pieces.warning_line(agent, board), pieces.control_line(agent)
    pressing: list[Line] = []
    if agent.attention or agent.held:
        state = "" if Cell.STATUS in columns else f"{pieces.status_words(agent, board.now)} · "
        pressing.append([span(state, pieces.status(agent).style), pieces.activity(agent, room - len(state))])
    if control:
        pressing.append([control])
    elif warning and pieces.colour(agent, board):
        pressing.append([warning])
    progress = span(f"{agent.tasks.done}/{agent.tasks.total} tasks" if agent.tasks else "", "dim")
    about = [spread([label, title], [progress], room)] if title.text else []
    if not (agent.attention or agent.held) and (doing := pieces.activity(agent, room - len(label.text))).text:
        line = [span(doing.text, "dim")]
        if about and room - length([label, title, progress]) >= 30:  # then both fit on one line
            doing = pieces.activity(agent, room - length([label, title, progress]) - 4)
            about = [spread([label, title, span(f" · {doing.text}", "dim")], [progress], room)]
        else:
            about.append(line if about else [label, *line])
    quiet = [[warning]] if warning and not control and not pieces.colour(agent, board) else []
    return [*pressing, *about, *quiet]


def row(agent: AgentView, board: Board, width: int, height: int = 1, selected: bool = False) -> list[Line]:
    words = _words(agent, board, width)[: height - 1] if height > 1 else []
    lines = [_figures(agent, board, width), *([span("  "), *line] for line in words)]
    lines += [[]] * (height - len(lines))
    if not selected:
        return [[span(" "), *fit(line, width - 1)] for line in lines]
    return [list(Segment.apply_style([span("▌", "cyan"), *fit(line, width - 1)], SELECTED)) for line in lines]
