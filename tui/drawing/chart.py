"""Context by call, as columns, with compactions and cache misses marked below."""

from collections.abc import Collection, Sequence

from pitboard.support import text
from pitboard.tui.drawing.lines import FAINT, Line, joined, span, spread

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
        MISS._replace(text=f"× {len(misses):,} cache miss{'es' * (len(misses) > 1)}" if misses else ""),
    ]
    ends = spread([span(" " * _AXIS + "call 1", "dim")], [span(f"{calls:,}", "dim")], _AXIS + max(columns, 12))
    lines += [[span("0".rjust(_AXIS - 2), "dim"), span(" └", FAINT), *axis], ends]
    return [*lines, [span(" " * _AXIS), *joined(legend, room, "  ")]] if compactions or misses else lines
