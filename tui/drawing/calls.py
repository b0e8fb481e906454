"""A session's calls, the latest first. A line is drawn only when it is looked at."""

import time

from pitboard.board.detail import Detail
from pitboard.parsers.tools import plainly
from pitboard.support import text
from pitboard.tui.drawing.chart import COMPACTION, MISS
from pitboard.tui.drawing.lines import Line, fit, span
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend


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
