"""A line is a list of Rich segments: quick to build and compare, and never read as markup."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from pitboard.support.text import plain

Line = list[Segment]
FAINT = "bright_black"
SELECTED = Style(bgcolor="black")  # which both themes paint as a slight lift from the background
_console = Console(markup=False, highlight=False, emoji=False, legacy_windows=False)


def span(text: str, style: str = "") -> Segment:
    """Style our own words, or others' once they have been through `text.one_line`."""
    return Segment(text, Style.parse(style) if style else None)


def length(line: Line) -> int:
    return sum(cell_len(segment.text) for segment in line)


def clip(line: Line, width: int) -> Line:
    if length(line) <= width:
        return line
    kept = Segment.adjust_line_length(line, max(0, width - 1))
    if width <= 0:
        return []
    return [*kept, Segment("…", kept[-1].style if kept else None)]


def fit(line: Line, width: int) -> Line:
    """Exactly that wide."""
    return spread(line, [], width)


def spread(left: Line, right: Line, width: int, fill: str = " ", style: str = "") -> Line:
    """Put one part at each end of a line. The left gives way."""
    right = clip(right, width)
    room = width - length(right)
    left = clip(left, room - bool(right))
    return [*left, span(fill * (room - length(left)), style), *right]


def joined(parts: Iterable[Segment], width: int, gap: str = " · ") -> Line:
    """Join as many whole parts as fit, and the first in any case."""
    line: Line = []
    for part in parts:
        if part.text and (not line or length(line) + len(gap) + cell_len(part.text) <= width):
            line += [span(gap, "dim"), part] if line else [part]
    return clip(line, width)


def wrap(text: str, width: int, style: str = "", lead: str = "") -> list[Line]:
    """Wrap text. `lead` starts the first line, and the others hang below the text."""
    rows = Text(plain(text)).wrap(_console, max(1, width - len(lead)), overflow="fold", tab_size=4)
    return [[span((" " * len(lead) if n else lead) + row.plain.rstrip(), style)] for n, row in enumerate(rows)]


def bar(fraction: float, width: int, style: str, marks: tuple[str, str] = ("■", "·")) -> Line:
    """Full and empty differ in shape as well as colour."""
    full = max(fraction > 0, min(width, round(fraction * width) if fraction < 0.9 else int(fraction * width)))
    return [span(marks[0] * full, style), span(marks[1] * (width - full), FAINT)] if width > 0 else []


def gauge(fraction: float, width: int, style: str) -> Line:
    """Lighter than a bar, for where many stand together."""
    return bar(fraction, width, style, ("━", "─"))


def shortened(words: str, width: int) -> str:
    """Shorten words to a width. A path loses its folders before anything else is cut, since its end says the most."""
    parts = words.split(" ")
    for index in sorted(range(len(parts)), key=lambda index: -len(parts[index])):
        folders = parts[index].split("/")
        while len(folders) > 1 and folders[1] and cell_len(" ".join(parts)) > width:
            del folders[0]
            parts[index] = "…/" + "/".join(folders)
    return " ".join(parts)


def heading(title: str, width: int, right: Line | None = None) -> Line:
    return spread([span(title + " ", "bold cyan")], [span(" "), *right] if right else [], width, "─", FAINT)


def indented(lines: Iterable[Line], by: int = 1) -> list[Line]:
    return [[span(" " * by), *line] for line in lines]


def rendered(page: RenderableType, width: int) -> list[Line]:
    return _console.render_lines(page, _console.options.update(width=width, height=None), pad=False)
