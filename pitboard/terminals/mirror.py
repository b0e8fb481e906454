"""A copy of what a program has drawn, in the form that tmux's capture has."""

import re

import pyte

from pitboard.terminals.screen import sgr_codes

# Keyboard-protocol and query sequences, which pyte would misread or print.
_UNSUPPORTED = re.compile(rb"\x1b\[[<>=][\d;]*[a-zA-Z]|\x1b\[\?[\d;]*(?:u|\$p|n)|\x1b[P_].*?\x1b\\", re.DOTALL)
_UNFINISHED = re.compile(rb"\x1b(?:\[[\d;<>=?$]{0,30})?\Z")


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attrs: int, **_: bool) -> None:
        """Only dimness matters here. pyte lacks it, so italics stand in."""
        for code in sgr_codes(list(attrs)):
            if code in (0, 2, 22):
                super().select_graphic_rendition(3 if code == 2 else 23)


class Mirror:
    def __init__(self, rows: int, columns: int) -> None:
        self._screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        cut = found.start() if (found := _UNFINISHED.search(data, max(0, len(data) - 40))) else len(data)
        self._held = data[cut:]
        try:
            self._stream.feed(_UNSUPPORTED.sub(b"", data[:cut]))
        except Exception:  # pyte raises all kinds at a sequence that it cannot follow, which must not end the session
            self._stream = pyte.ByteStream(self._screen)

    def resize(self, rows: int, columns: int) -> None:
        self._screen.resize(rows, columns)

    @property
    def title(self) -> str:
        return self._screen.title

    def capture(self) -> str:
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        cells = ([row[x] for x in range(self._screen.columns)] for row in rows)
        return "\n".join("".join(f"\x1b[2m{c.data}\x1b[0m" if c.italics else c.data for c in row) for row in cells)
