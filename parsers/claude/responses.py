"""Which lines are one response.

A response is written as a line for each of its blocks, all with its id. But some relays give every response the same
id. Once an id is known to be reused, each of its responses goes by the uuid of its first line, which copies keep.
"""

from pitboard.parsers.base import Json

_THREADS_KEPT = 8
NOTHING, INPUT, PROMPT = range(3)  # what came after a response's latest line


class _Latest:
    __slots__ = ("after", "call", "context", "finished", "first_line", "id", "request")

    def __init__(
        self, id: str, call: str, first_line: str, request: str, context: int, finished: bool, after: int = NOTHING
    ) -> None:
        self.id, self.call, self.first_line = id, call, first_line
        self.request, self.context = request, context
        self.finished, self.after = finished, after


class ResponseIds:
    """`reused` holds the ids that are known to be, and gains those that are found to be."""

    def __init__(self, state: Json, reused: set[str]) -> None:
        self._state, self.reused = state, reused
        self._latest = {thread: _Latest(**fields) for thread, fields in state.get("responses", {}).items()}

    def note_input(self, thread: str, kind: int) -> None:
        if (latest := self._latest.get(thread)) is not None and kind > latest.after:
            latest.after = kind

    def call_of(self, thread: str, id: str, line: str, request: str, context: int, finished: bool) -> str:
        """`line` is the line's uuid, and `context` its input tokens of every kind: 0 if they are not yet known."""
        latest = self._latest.get(thread)
        if latest is not None and latest.id == id:
            if not (latest.after or id in self.reused) or not self._is_another(
                latest, line, request, context, finished
            ):
                if context:
                    latest.context, latest.finished, latest.after = context, latest.finished or finished, NOTHING
                return latest.call
            self.reused.add(id)
        call = f"{id}:{line or context}" if id in self.reused else id
        self._latest[thread] = _Latest(id, call, line, request, context, finished)
        return call

    def _is_another(self, latest: _Latest, line: str, request: str, context: int, finished: bool) -> bool:
        if line and line == latest.first_line:
            return False
        has_grown = bool(context and latest.context and context != latest.context)
        if latest.after == PROMPT and (has_grown or (latest.finished and context)):
            return True
        if (request and latest.request and request != latest.request) or (has_grown and latest.finished):
            return True
        # Tool results also come between the lines of one response, so these signs are too weak to prove a relay.
        return latest.id in self.reused and bool(latest.after) and (has_grown or (latest.finished and not finished))

    def save(self) -> None:
        self._state["responses"] = {
            thread: {name: getattr(latest, name) for name in latest.__slots__}
            for thread, latest in list(self._latest.items())[-_THREADS_KEPT:]
        }
