"""A session's calls, as a list and as a chart of context. A line is drawn only when it is looked at."""

import time
from collections.abc import Collection, Sequence

from pitboard.parsers.tools import plainly
from pitboard.session.detail import Detail
from pitboard.support import text
from pitboard.tui.drawing.lines import FAINT, Line, fit, joined, span, spread
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

COMPACTION, MISS = span("▼", "magenta"), span("×", "red")
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 6
_WIDEST_COLUMN = 4


def chart(
    contexts: Sequence[int],
    compactions: Collection[int],
    misses: Collection[int],
    width: int,
    height: int,
    noun: str = "compaction",
) -> list[Line]:
    room, calls = max(1, width - _AXIS), len(contexts)
    columns = min(room, calls * _WIDEST_COLUMN)
    starts = [column * calls // columns for column in range(columns)]
    # Where calls share a column it shows their peak, so that no spike is lost.
    peaks = [
        max(contexts[start : max(start + 1, end)]) for start, end in zip(starts, [*starts[1:], calls], strict=True)
    ]
    top = max(peaks) or 1
    levels = [max(1, round(peak / top * height * 8)) for peak in peaks]
    lines = []
    for row in range(height):
        floor = (height - 1 - row) * 8
        label = text.tokens(top * (height - row) / height) if row in (0, height // 2) else ""
        blocks = "".join(_EIGHTHS[max(0, min(8, level - floor))] for level in levels)
        lines.append([span(label.rjust(_AXIS - 2), "dim"), span(" ┤" if label else " │", FAINT), span(blocks, "blue")])
    axis = [span("─", FAINT)] * columns
    for marked, symbol in ((misses, MISS), (compactions, COMPACTION)):
        for call in marked:
            first = -(-call * columns // calls)
            axis[first if first < columns and starts[first] == call else first - 1] = symbol
    legend = [
        COMPACTION._replace(text=f"▼ {text.count(len(compactions), noun)}" if compactions else ""),
        MISS._replace(text=f"× {len(misses):,} cache {'miss' if len(misses) == 1 else 'misses'}")
        if misses
        else span(""),
    ]
    ends = spread([span(" " * _AXIS + "call 1", "dim")], [span(f"{calls:,}", "dim")], _AXIS + max(columns, 12))
    lines += [[span("0".rjust(_AXIS - 2), "dim"), span(" └", FAINT), *axis], ends]
    return [*lines, [span(" " * _AXIS), *joined(legend, room, "  ")]] if compactions or misses else lines


class CallLines:
    def __init__(self, detail: Detail, prices: Prices, width: int) -> None:
        self.detail, self.prices, self.width = detail, prices, width
        self._rebuilds = {rebuild.index: rebuild for rebuild in detail.rebuilds}
        self._digits = len(str(len(detail.calls)))

    def __len__(self) -> int:
        return len(self.detail.calls)

    def _figures(self, number: str, clock: str, context: str, output: str, cost: str) -> tuple[str, str]:
        roomy = self.width >= 60
        start = number.rjust(self._digits) + (f" {clock:5}" if roomy else "")
        return start, f" {context:>7} {output:>6} {cost:>7} " if roomy else f" {context:>4} {cost:>6} "

    def titles(self) -> Line:
        context = "context" if self.width >= 60 else "ctx"
        return [span("".join(self._figures("#", "time", context, "output", "cost")) + "tools", "dim")]

    def __getitem__(self, row: int) -> Line:
        index = len(self) - 1 - row
        call = self.detail.calls[index]
        spend = Spend.of(call, self.prices)
        cost = "?" if spend.cost_usd is None else spend.cost_text
        clock = time.strftime("%H:%M", time.localtime(call.at))
        start, figures = self._figures(str(index + 1), clock, text.tokens(call.context), text.tokens(call.output), cost)
        line = [span(start, "dim"), span(figures)]
        if index in self.detail.compactions:
            line.append(COMPACTION._replace(text="▼ compacted · "))
        elif rebuild := self._rebuilds.get(index):
            line.append(MISS._replace(text=f"× {text.one_line(rebuild.words)} ({text.dollars(rebuild.cost)}) · "))
        tools = self.detail.tools.get(call.id, [])
        if len(tools) > 1:
            line.append(span(", ".join(text.one_line(plainly(tool.name), 30) for tool in tools[:20])))
        elif tools:
            words = plainly(tools[0].words())
            line.append(span(f"failed: {words}", "red") if tools[0].failed else span(words))
        else:
            line.append(span("reply", "dim"))
        return fit(line, self.width)
