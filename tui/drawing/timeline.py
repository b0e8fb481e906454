"""The timeline as lines, for its screen and its command."""

import time
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment

from pitboard.ledger.happenings import Kind
from pitboard.reports.layout import Figures
from pitboard.support import text
from pitboard.timeline import wording
from pitboard.timeline.events import Event
from pitboard.timeline.summary import Timeline
from pitboard.tui.drawing.lines import Line, clip, fit, heading, rendered, span, wrap

_MARKS = {
    Kind.FINISHED: ("✓", "green"),
    Kind.NEEDS_YOU: ("◆", "magenta"),
    Kind.STOPPED: ("○", "yellow"),
    Kind.DIED: ("■", "red"),
    Kind.HELD: ("‖", "magenta"),
    Kind.RELEASED: ("●", "blue"),
    Kind.ROTATED: ("↻", "cyan"),
    Kind.UNDONE: ("↺", "cyan"),
    Kind.LIMIT_REACHED: ("▲", "red"),
    Kind.PLAN_RESET: ("▽", "green"),
}
_OTHER_MARK = ("·", "dim")
_LABEL = 7  # cells, as are the next four
_LEAD = len("23:59 ✓ ")
_ROOMY = 76  # From this width on, an event's name and its words share a line.
_LONGEST_NAME = 44
_LONGEST_LINE = 120


class Row(NamedTuple):
    line: Line
    event: Event | None  # None for the heading of a day


def summary(timeline: Timeline, width: int) -> list[Line]:
    lines = []
    for host, cause in timeline.stale_hosts.items():
        lines += wrap(f"{host} is left out: {cause}", width, "yellow")
    for label, phrases in wording.summary(timeline):
        for number, line in enumerate(rendered(Figures(phrases), max(1, width - _LABEL))):
            lines.append([span(("" if number else label).ljust(_LABEL), "dim"), *line])
    return lines


def period(timeline: Timeline) -> str:
    if not timeline.since:
        return "of all history"
    return f"since {text.clock(timeline.since, timeline.now)}"


def rows(timeline: Timeline, width: int) -> list[Row]:
    """Return the lines of all events, the oldest first, under a heading for each day."""
    if not timeline.events:
        return [Row(line, None) for line in wrap("Nothing happened in this time.", width, "dim")]
    width = min(width, _LONGEST_LINE)
    longest = max(cell_len(event.full_name) for event in timeline.events)
    name_width = min(longest, _LONGEST_NAME, width * 3 // 10)
    found = []
    last_day = ""
    for event in timeline.events:
        day = time.strftime("%a %d %b %Y", time.localtime(event.at))
        if day != last_day:
            found.append(Row(heading(day, width), None))
            last_day = day
        found += [Row(line, event) for line in _lines(event, width, name_width)]
    return found


def _lines(event: Event, width: int, name_width: int) -> list[Line]:
    mark, colour = _MARKS.get(event.kind, _OTHER_MARK)
    lead = [span(time.strftime("%H:%M ", time.localtime(event.at)), "dim"), span(f"{mark} ", colour)]
    name = [span(event.full_name, "bold")]
    style = colour if event.is_open or event.kind is Kind.DIED else ""
    if width < _ROOMY and event.full_name:
        return [clip([*lead, *name], width), *_hanging([], event.text, width, style)]
    if width >= _ROOMY:
        lead += [*fit(name, name_width + 1), span(" ")]
        return _hanging(lead, event.text, width, style, _LEAD + name_width + 2)
    return _hanging(lead, event.text, width, style)


def _hanging(lead: Line, words: str, width: int, style: str, indent: int = _LEAD) -> list[Line]:
    """Wrap words at an indent, which `lead` fills on the first line."""
    room = width - indent
    lines = [[span(words, style)]]
    if cell_len(words) > room:
        lines = wrap(words.replace("; ", ";\n"), room, style)
    first, *others = lines
    blank = span(" " * indent)
    return [[*(lead or [blank]), *first], *([blank, *line] for line in others)]


class TimelinePage:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        timeline = self._timeline
        width = options.max_width
        title = [span("Timeline ", "bold"), span(period(timeline), "dim")]
        for line in [title, *summary(timeline, width), [], *(row.line for row in rows(timeline, width))]:
            yield from line
            yield Segment.line()
