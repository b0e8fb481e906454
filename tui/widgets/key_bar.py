"""The keys that work now, from the screen's bindings. Back, or else help, always fits."""

from textual import events
from textual.binding import Binding

from pitboard.tui.drawing.lines import Line, span
from pitboard.tui.widgets.lines_view import LinesView

_GAP = 2


class KeyBar(LinesView):
    def __init__(self, rows: int = 1) -> None:
        super().__init__(self._keys)
        self._rows = rows
        self._targets: list[tuple[int, range, str]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def _keys(self, width: int) -> list[Line]:
        active = self.screen.active_bindings.values()
        by_action: dict[str, Binding] = {}
        for each in active:
            if each.binding.show:
                by_action.setdefault(each.binding.action, each.binding)
        shown = list(by_action.values())
        while len(shown) > 1 and len(self._flow(shown, width)) > self._rows:
            del shown[-1 if shown[-2].key == "escape" else -2]
        return self._flow(shown, width)

    def _flow(self, bindings: list[Binding], width: int) -> list[Line]:
        lines: list[Line] = [[]]
        self._targets, x = [], 0
        for binding in bindings:
            key = self.app.get_key_display(binding)
            size = len(key) + 1 + len(binding.description)
            if x and x + size > width:
                lines, x = [*lines, []], 0
            lines[-1] += [span(key, "bold cyan"), span(f" {binding.description}{' ' * _GAP}")]
            self._targets.append((len(lines) - 1, range(x, x + size), binding.key))
            x += size + _GAP
        return lines

    def on_click(self, event: events.Click) -> None:
        if at := event.get_content_offset(self):
            for row, columns, key in self._targets:
                if at.y == row and at.x in columns:
                    self.app.simulate_key(key)
