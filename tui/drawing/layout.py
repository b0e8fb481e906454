"""Placing agents in the space there is: panes side by side, panes stacked, or rows."""

from collections.abc import Callable, Sequence
from itertools import chain
from math import ceil
from typing import NamedTuple

from pitboard.board.model import ENDED, AgentView, Board
from pitboard.providers.registry import PROVIDERS
from pitboard.tui.drawing import pane, row
from pitboard.tui.drawing.lines import Line, indented, span, wrap

_ROOMY = 52
_WIDEST = 80
_HEIGHTS = (pane.TALLEST, pane.SHORTEST)


class Spot(NamedTuple):
    key: str
    x: int
    y: int
    width: int
    height: int


class Layout(NamedTuple):
    lines: list[Line]
    places: list[Spot]
    as_rows: bool = False


def lay_out(
    agents: Sequence[AgentView],
    board: Board,
    width: int,
    height: int,
    selected: str = "",
    snoozed_until: Callable[[str, float], float | None] = lambda key, now: None,
) -> Layout:
    live = [agent for agent in agents if agent.state != ENDED]
    layout = Layout([], [])
    if live:
        most = max(1, width // pane.NARROWEST)
        fewest = max(1, min(most, len(live), max(2, width // _ROOMY)))
        counts = (n for n in range(fewest, most + 1) if ceil(len(live) / n) * pane.SHORTEST <= height)
        grids = (_grid(live, board, width, n, tallest, selected, snoozed_until) for n in counts for tallest in _HEIGHTS)
        fitting = next((grid for grid in grids if len(grid.lines) <= height), None)
        layout = fitting or _with_rows(Layout([row.titles(width)], [], True), live, board, width, selected)
    if ended := [agent for agent in agents if agent.state == ENDED]:
        layout.lines.extend([*([[]] if live else []), row.titles(width, ended=True)])
        _with_rows(layout, ended, board, width, selected)
    return layout


def _grid(
    agents: list[AgentView],
    board: Board,
    width: int,
    columns: int,
    tallest: int,
    selected: str,
    snoozed_until: Callable[[str, float], float | None],
) -> Layout:
    columns = ceil(len(agents) / ceil(len(agents) / columns))  # four go two by two, not three and one
    layout, each = Layout([], []), min(_WIDEST, width // columns)
    for start in range(0, len(agents), columns):
        band = agents[start : start + columns]
        bodies = [pane.body(agent, board, each, snoozed_until(agent.key, board.now)) for agent in band]
        height = min(tallest, max(pane.SHORTEST, *(len(body) + 2 for body in bodies)))
        boxes = [
            pane.framed(agent, board, body, each, height, agent.key == selected)
            for agent, body in zip(band, bodies, strict=True)
        ]
        layout.places.extend(Spot(a.key, n * each, len(layout.lines), each, height) for n, a in enumerate(band))
        layout.lines.extend(list(chain(*across)) for across in zip(*boxes, strict=True))
    return layout


def _with_rows(layout: Layout, agents: list[AgentView], board: Board, width: int, selected: str) -> Layout:
    for agent in agents:
        layout.places.append(Spot(agent.key, 0, len(layout.lines), width, 1))
        layout.lines.append(row.row(agent, board, width, agent.key == selected))
    return layout


def nobody_live(board: Board, width: int, demo_hint: str) -> list[Line]:
    if board.has_history:
        return indented([[], *wrap("No agent is running. One shows here as soon as it starts.", width - 2), []])
    lines: list[Line] = [[], [span("No transcripts yet.", "bold")], [], [span("Looked in:")]]
    for folder in board.looked_in:
        lines += wrap(folder, width - 2, "dim", "  ")
    variables = " and ".join(agent.home_variable for agent in PROVIDERS.values())
    advice = f"Start an agent and it shows here. {variables} name other folders."
    return indented([*lines, [], *wrap(advice, width - 2), [], *wrap(demo_hint, width - 2, "cyan")])
