"""One agent as one line, for when panes do not fit and for sessions that have ended."""

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import Line, bar, fit, length, span, spread


def _columns(width: int) -> dict[str, int]:
    """Each with its width; the name takes what is left."""
    shown_from = {
        "state": (0, 12 if width >= 70 else 1),
        "name": (0, 0),
        "context": (0, 7 if width >= 56 else 4),
        "calls": (0, 8),
        "gauge": (100, 10),
        "burn": (56, 9),
        "model": (140, 20),
        "now": (100, width // 4),
    }
    columns = {name: size for name, (least, size) in shown_from.items() if width >= least}
    columns["name"] = max(4, width - 1 - sum(columns.values()) - len(columns))
    return columns


def _lay_out(cells: dict[str, Line], width: int) -> Line:
    line: Line = []
    for name, size in _columns(width).items():
        cell = cells.get(name, [])
        line += [*(spread([], cell, size) if name in ("context", "calls", "burn") else fit(cell, size)), span(" ")]
    return line


def titles(width: int, ended: bool = False) -> Line:
    words = {"context": "context" if width >= 56 else "ctx", "calls": "calls  ", "model": " model"}
    words |= (
        {"name": "recently ended", "burn": "ago", "now": " last active"} if ended else {"name": "agent", "burn": "burn"}
    )
    return [span(" "), *_lay_out({name: [span(word, "dim")] for name, word in words.items()}, width)]


def row(agent: AgentView, board: Board, width: int, selected: bool = False) -> Line:
    over, limit, calls = agent.state == ENDED, board.config.budget.model_calls, agent.usage.calls
    quiet, state = "dim" if over else "", pieces.state(agent)
    message = next((m for m in pieces.messages(agent, board.now) if m.lead != "› "), None)
    count = f"{calls}/{limit}" if limit and not over and len(f"{calls}/{limit}") < 7 else f"{calls:,}"
    burn = (pieces.plan_share(agent) or agent.burn.dollars_text) if agent.burn.tokens else ""
    urgency = pieces.urgency(agent, "model_calls")
    cells = {
        "state": [state if width >= 70 else state._replace(text=state.text[0])],
        "name": pieces.name(agent),
        "context": [span(text.tokens(agent.usage.context), pieces.urgency(agent, "context_tokens") or quiet)],
        "calls": [span(count, urgency or quiet), span(f" {message.lead[0]}", message.style) if message else span("  ")],
        "gauge": bar(calls / limit, 10, urgency or "green") if limit and not over else [],
        "burn": [span(text.duration(board.now - agent.last_at) if over else burn, quiet)],
        "model": [span(" " + pieces.engine(agent, board), "dim")],
        "now": [span(" "), span(message.words, message.style) if message else pieces.activity(agent, board.now)],
    }
    if over:
        cells["now"] = [span(f" {text.clock(agent.last_at, board.now)}", "dim")]
    line = [span("▌" if selected else " ", "cyan"), *_lay_out(cells, width)]
    line = line if length(line) == width else fit(line, width)
    return [line[0], *(span(part.text, f"{part.style or ''} not dim bold") for part in line[1:])] if selected else line
