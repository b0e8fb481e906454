"""A handoff on screen. Only its outline is styled, so that what shows is what the next agent gets."""

from pitboard.handoff.note import MARKER
from pitboard.support.text import one_line
from pitboard.tui.drawing.lines import Line, heading, wrap


def markdown(text: str, width: int) -> list[Line]:
    lines: list[Line] = []
    for row in text.split("\n"):
        if row.startswith("## "):
            lines.append(heading(one_line(row[3:]), width))
        elif row.startswith("- "):
            lines += wrap(row[2:], width, lead="• ")
        elif row.startswith(">"):
            lines += [[part[0]._replace(text="│ " + part[0].text)] for part in wrap(row[2:], width - 2, "italic")]
        elif not row.startswith((MARKER, "# Handoff")) and (row or (lines and len(lines[-1]) == 1)):
            lines += wrap(row, width)
    return lines
