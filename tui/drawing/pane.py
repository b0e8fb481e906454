"""One agent as a box."""

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import FAINT, Line, bar, fit, joined, length, span, spread, wrap

NARROWEST = 39
SHORTEST = 8
TALLEST = 11
_FIGURES = 15  # columns for "184k of ~200k" and a gap
_ROUND, _HEAVY = "╭╮╰╯─│", "┏┓┗┛━┃"


def _label(word: str) -> Line:
    return [span(word.ljust(8), "dim")]


def _context(agent: AgentView, width: int) -> Line:
    style, size = pieces.urgency(agent, "context_tokens"), agent.usage.context
    if size is None:
        figures = [span("compacted" if agent.compacted else "no call yet", "dim")]
    else:
        window = f" of {'~' * agent.window_is_guess}{text.tokens(agent.window)}" if agent.window else ""
        figures = [span(text.tokens(size).rjust(4), f"bold {style}"), span(window, "dim")]
    trend = text.sparkline(agent.trend, width - 8 - _FIGURES)
    return [*_label("context"), *fit(figures, _FIGURES), span(trend, style or "blue")]


def _calls(agent: AgentView, limit: int, width: int) -> Line:
    style, calls = pieces.urgency(agent, "model_calls"), agent.usage.calls
    figures = [span(f"{calls:4,}", f"bold {style}"), span(f" of {limit:,}" if limit else "", "dim")]
    gauge = bar(calls / limit, width - 8 - _FIGURES, style or "green") if limit else []
    return [*_label("calls"), *fit(figures, _FIGURES), *gauge]


def _burn(agent: AgentView, width: int) -> Line:
    if not agent.burn.tokens:
        return [*_label("burn"), span("none lately", "dim")]
    share, tokens = pieces.plan_share(agent), f"{text.tokens(agent.burn.tokens)} tokens/h"
    parts = [span(share, "bold"), span(agent.burn.dollars_text, "" if share else "bold"), span(tokens, "dim")]
    return [*_label("burn"), *joined(parts, width - 8, "  ")]


def _rotations(agent: AgentView) -> str:
    if agent.state != ENDED and not PROVIDERS[agent.provider].can(Ability.ROTATE):
        return "no live rotation: h extracts"
    times = {0: "", 1: "rotated once", 2: "rotated twice"}.get(len(agent.links), f"rotated {len(agent.links)} times")
    return " · ".join(filter(None, (times, "rotates by itself" * (agent.automatic and agent.state != ENDED))))


def body(agent: AgentView, board: Board, width: int, snoozed_until: float | None = None) -> list[Line]:
    """What is inside the border of a pane that is `width` wide."""
    width -= 4
    helpers = [span(text.count(agent.subagents, "subagent"), "cyan")] if agent.subagents else []
    lines = [
        _context(agent, width),
        _calls(agent, board.config.budget.model_calls, width),
        _burn(agent, width),
        spread([pieces.activity(agent, board.now)], helpers, width),
    ]
    for message in pieces.messages(agent, board.now, snoozed_until):
        lines += wrap(message.words, width, message.style, message.lead)
    return [*lines, [span(words, "dim")]] if (words := _rotations(agent)) else lines


def framed(
    agent: AgentView, board: Board, inside: list[Line], width: int, height: int, selected: bool = False
) -> list[Line]:
    top_left, top_right, bottom_left, bottom_right, across, down = list(_HEAVY if selected else _ROUND)
    style = "cyan" if selected else FAINT

    def edge(start: str, left: Line, right: Line, end: str) -> Line:
        right = [span(" "), *right, span(" ")] if length(right) else []
        room = width - 2 - length(right) - 2
        left = [span(" "), *fit(left, min(room, length(left))), span(" ")] if length(left) else []
        return [span(start, style), *left, span(across * (room + 2 - length(left)), style), *right, span(end, style)]

    cache = agent.cache_words(board.now) if agent.state != ENDED else ""
    rows = inside[: height - 2] + [[]] * (height - 2 - len(inside))
    if len(inside) > height - 2:
        rows[-1] = spread(rows[-1], [span("…", "dim")], width - 4)
    return [
        edge(top_left, pieces.name(agent), [pieces.state(agent)], top_right),
        *([span(down + " ", style), *fit(row, width - 4), span(" " + down, style)] for row in rows),
        edge(bottom_left, [span(pieces.engine(agent, board), "dim")], [span(cache, "dim")], bottom_right),
    ]


def pane(agent: AgentView, board: Board, width: int, most_lines: int, snoozed_until: float | None = None) -> list[Line]:
    inside = body(agent, board, width, snoozed_until)
    return framed(agent, board, inside, width, min(most_lines, len(inside) + 2))
