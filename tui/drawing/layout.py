"""Placing agents in the space there is, as panes or as rows. An agent is drawn only when it is seen and has changed."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import ceil
from typing import Any, NamedTuple, TypeVar, cast

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import SegmentLines

from pitboard.board.arrangement import in_order
from pitboard.board.model import AgentView, Board
from pitboard.providers.registry import PROVIDERS
from pitboard.tui.drawing import pane, row
from pitboard.tui.drawing.header import header
from pitboard.tui.drawing.lines import Line, indented, span, wrap

_ROOMY, _WIDEST = 52, 100  # columns of a pane
_AGES_EVERY = 10  # seconds
_Drawn = TypeVar("_Drawn")
_NO_LIMIT = 1 << 30


class Spot(NamedTuple):
    key: str
    x: int
    y: int
    width: int
    height: int


class Layout:
    """Lines, in bands that are drawn on first use."""

    def __init__(self) -> None:
        self.spots: list[Spot] = []
        self._tops: list[int] = []
        self._bands: list[list[Line] | Callable[[], list[Line]]] = []
        self._height = 0

    def add(self, height: int, band: list[Line] | Callable[[], list[Line]]) -> None:
        if height:
            self._tops.append(self._height)
            self._bands.append(band)
            self._height += height

    def __len__(self) -> int:
        return self._height

    def __getitem__(self, y: int) -> Line:
        index = bisect_right(self._tops, y) - 1
        if not isinstance(band := self._bands[index], list):
            band = self._bands[index] = band()
        return band[y - self._tops[index]]

    def __iter__(self) -> Iterator[Line]:
        return (self[y] for y in range(self._height))


class Painter:
    """Keeps each agent's lines from one board to the next."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, object], tuple[object, Any]] = {}

    def _drawn(self, draw: Callable[..., _Drawn], agent: AgentView, board: Board, *how: object) -> _Drawn:
        inputs = agent, board.config, board.plan_is_short, board.now // _AGES_EVERY, how
        kept = self._kept.get((agent.key, draw))
        if not kept or kept[0] != inputs:
            if len(self._kept) > 100 + 3 * len(board.agents):
                self._kept.clear()
            kept = self._kept[agent.key, draw] = inputs, draw(agent, board, *how)
        return cast(_Drawn, kept[1])

    def lay_out(
        self,
        agents: Sequence[AgentView],
        board: Board,
        width: int,
        height: int,
        selected: str = "",
        intro: Sequence[Line] = (),
        every_ended: bool = False,
    ) -> Layout:
        """Lay the agents out. Ended sessions take only the room that is left, unless `every_ended`."""
        layout = Layout()
        layout.add(len(intro), list(intro))
        live = [agent for agent in agents if agent.is_current]
        if live and not self._as_panes(layout, live, board, width, height, selected):
            layout.add(1, [row.titles(width)])
            self._as_rows(layout, live, _row_heights(live, board, width, height - 1), board, width, selected)
        ended = [agent for agent in agents if not agent.is_current]
        heading = [[], row.titles(width, ended=True)] if live else [row.titles(width, ended=True)]
        if ended := ended if every_ended else ended[: max(0, height - len(layout) - len(heading))]:
            layout.add(len(heading), heading)
            self._as_rows(layout, ended, [1] * len(ended), board, width, selected)
        return layout

    def _as_rows(
        self, layout: Layout, agents: list[AgentView], heights: list[int], board: Board, width: int, selected: str
    ) -> None:
        for agent, height in zip(agents, heights, strict=True):
            layout.spots.append(Spot(agent.key, 0, len(layout), width, height))
            layout.add(height, partial(self._drawn, row.row, agent, board, width, height, agent.key == selected))

    def _as_panes(
        self, layout: Layout, agents: list[AgentView], board: Board, width: int, height: int, selected: str
    ) -> bool:
        """Lay the agents out as panes, or return False if they do not fit."""
        most = max(1, width // pane.NARROWEST)
        fewest = max(1, min(len(agents), width // _ROOMY))
        # Narrower panes that show the tasks are better than wide ones that do not.
        heights = (pane.AMPLE, pane.SHORTEST)
        fitting = (n for low in heights for n in range(fewest, most + 1) if ceil(len(agents) / n) * low <= height)
        if not (columns := next(fitting, 0)):
            return False
        bands = ceil(len(agents) / columns)
        columns = ceil(len(agents) / bands)  # four go two by two, not three and one
        each, tallest = min(_WIDEST, width // columns), min(pane.TALLEST, height // bands)
        for start in range(0, len(agents), columns):
            band = agents[start : start + columns]
            bodies = [self._drawn(pane.body, agent, board, each, tallest - 2) for agent in band]
            tall = pane.height_for(bodies, tallest)
            boxes = [
                self._drawn(pane.framed, agent, board, body, each, tall, agent.key == selected)
                for agent, body in zip(band, bodies, strict=True)
            ]
            layout.spots += (Spot(agent.key, n * each, len(layout), each, tall) for n, agent in enumerate(band))
            layout.add(tall, [list(chain(*across)) for across in zip(*boxes, strict=True)])
        return True


def _row_heights(agents: list[AgentView], board: Board, width: int, room: int) -> list[int]:
    """Return the rows' heights, all alike as far as there is room.

    The lines that are left go to those with news, from the top down.
    """
    each = max(1, min(row.tallest(width), room // len(agents)))
    spare = room - each * len(agents) if room >= len(agents) else room // 3  # a list that scrolls anyway
    heights = [each] * len(agents)
    pressing = [row.pressing_lines(agent, board) for agent in agents]
    wanted = [place for height in (2, 3) for place, lines in enumerate(pressing) if each < height <= 1 + lines]
    if each == 2:  # A narrow row with news reads better with its state on a line of its own.
        wanted += [place for place, lines in enumerate(pressing) if lines == 1]
    for place in wanted[:spare]:
        heights[place] += 1
    return heights


def nobody_live(board: Board, width: int, demo_hint: str) -> list[Line]:
    if board.has_history:
        return indented([[], *wrap("No agent is running. One shows here as soon as it starts.", width - 2), []])
    lines: list[Line] = [[], [span("No transcripts yet.", "bold")], [], [span("Looked in:")]]
    for folder in board.looked_in:
        lines += wrap(folder, width - 2, "dim", "  ")
    variables = ", ".join(provider.home_variable for provider in PROVIDERS.values())
    advice = f"Start an agent and it shows here. {variables} name other folders."
    return indented([*lines, [], *wrap(advice, width - 2), [], *wrap(demo_hint, width - 2, "cyan")])


class StatusPage:
    def __init__(self, board: Board) -> None:
        self.board = board

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        board, width = self.board, max(24, options.max_width)
        # With the start of its id, which `pitboard handoff` takes.
        agents = [*in_order(board), *(agent for agent in board.agents if not agent.is_current)]
        agents = [agent._replace(project=f"{agent.short_id} {agent.project}") for agent in agents]
        lines = header(board, width)
        if not board.current:
            lines += nobody_live(board, width, "`pitboard demo` shows the monitor on simulated agents.")
        yield SegmentLines([*lines, *Painter().lay_out(agents, board, width, _NO_LIMIT)], new_lines=True)
