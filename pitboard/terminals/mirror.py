"""A copy of what a program has drawn, in the form that tmux's capture has."""

import re

import pyte

from pitboard.terminals.screen import SGR_DIM, SGR_NOT_DIM, SGR_RESET, sgr_codes

# pyte would misread or print these sequences of the keyboard protocol and queries.
_UNSUPPORTED = re.compile(rb"\x1b\[[<>=][\d;]*[a-zA-Z]|\x1b\[\?[\d;]*(?:u|\$p|n)|\x1b[P_].*?\x1b\\", re.DOTALL)
_UNFINISHED = re.compile(rb"\x1b(?:\[[\d;<>=?$]{0,30})?\Z")
_LONGEST_UNFINISHED = 40  # bytes
_SGR_ITALIC = 3
_SGR_NOT_ITALIC = 23


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attrs: int, **_: bool) -> None:
        """Keep only whether text is dim. pyte has no such attribute, so italics stand in for it."""
        for code in sgr_codes(list(attrs)):
            if code == SGR_DIM:
                super().select_graphic_rendition(_SGR_ITALIC)
            elif code in (SGR_RESET, SGR_NOT_DIM):
                super().select_graphic_rendition(_SGR_NOT_ITALIC)


class Mirror:
    def __init__(self, rows: int, columns: int) -> None:
        self._screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self._unfinished = b""

    def feed(self, data: bytes) -> None:
        """Draw a program's output. An escape sequence that is cut off at the end waits for its rest."""
        data = self._unfinished + data
        end = len(data)
        if found := _UNFINISHED.search(data, max(0, end - _LONGEST_UNFINISHED)):
            end = found.start()
        self._unfinished = data[end:]
        try:
            self._stream.feed(_UNSUPPORTED.sub(b"", data[:end]))
        except Exception:
            # pyte raises all kinds of errors at a sequence that it cannot follow, and none may end the session.
            self._stream = pyte.ByteStream(self._screen)

    def resize(self, rows: int, columns: int) -> None:
        self._screen.resize(rows, columns)

    @property
    def title(self) -> str:
        return self._screen.title

    def capture(self) -> str:
        return "\n".join(self._capture_line(y) for y in range(self._screen.lines))

    def _capture_line(self, y: int) -> str:
        row = self._screen.buffer[y]
        cells = (row[x] for x in range(self._screen.columns))
        return "".join(f"\x1b[2m{cell.data}\x1b[0m" if cell.italics else cell.data for cell in cells)
