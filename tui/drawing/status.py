"""The board once, for `pitboard status`."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import SegmentLines

from pitboard.board.arrangement import in_order
from pitboard.board.model import Board
from pitboard.tui.drawing.header import header
from pitboard.tui.drawing.layout import Painter, nobody_live

_NO_LIMIT = 1 << 30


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
