"""Which of a transcript's lines are one response.

A response is written as a line for each of its blocks, all with its id. But some relays give every response the same
id. Once an id is known to be reused, each of its responses goes by the uuid of its first line, which copies keep.
"""

from pitboard.parsers.base import Json

# These say what came after a response's latest line. Each is a stronger sign than the last that the response is over.
NOTHING = 0
INPUT = 1
PROMPT = 2
_THREADS_KEPT = 8


class _Latest:
    """A thread's latest response. Its fields are stored in the parser's state."""

    __slots__ = ("after", "call", "context", "finished", "first_line", "id", "request")

    def __init__(
        self, id: str, call: str, first_line: str, request: str, context: int, finished: bool, after: int = NOTHING
    ) -> None:
        self.id = id
        self.call = call
        self.first_line = first_line
        self.request = request
        self.context = context
        self.finished = finished
        self.after = after


class ResponseIds:
    """Names each response's call. `reused` holds the ids that are known to be reused, and gains those found here."""

    def __init__(self, state: Json, reused: set[str]) -> None:
        self.reused = reused
        self._state = state
        self._latest = {thread: _Latest(**fields) for thread, fields in state.get("responses", {}).items()}

    def note_input(self, thread: str, kind: int) -> None:
        """Note that an INPUT or a PROMPT has followed the thread's latest response."""
        latest = self._latest.get(thread)
        if latest is not None and kind > latest.after:
            latest.after = kind

    def call_of(self, thread: str, id: str, line: str, request: str, context: int, finished: bool) -> str:
        """Return the id of the call that a line belongs to.

        `line` is the line's uuid, and `context` its input tokens of every kind: 0 if they are not yet known.
        """
        latest = self._latest.get(thread)
        if latest is not None and latest.id == id:
            if not self._is_another(latest, line, request, context, finished):
                if context:
                    latest.context = context
                    latest.finished = latest.finished or finished
                    latest.after = NOTHING
                return latest.call
            self.reused.add(id)
        call = f"{id}:{line or context}" if id in self.reused else id
        self._latest[thread] = _Latest(id, call, line, request, context, finished)
        return call

    def _is_another(self, latest: _Latest, line: str, request: str, context: int, finished: bool) -> bool:
        """Tell whether a line with the id of the latest response begins a new one."""
        is_reused = latest.id in self.reused
        if latest.after == NOTHING and not is_reused:
            return False
        if line and line == latest.first_line:
            return False
        has_grown = bool(context and latest.context and context != latest.context)
        if latest.after == PROMPT and (has_grown or (latest.finished and context)):
            return True
        if (request and latest.request and request != latest.request) or (has_grown and latest.finished):
            return True
        # Tool results also come between the lines of one response, so these signs are too weak to prove a relay.
        return is_reused and latest.after != NOTHING and (has_grown or (latest.finished and not finished))

    def save(self) -> None:
        """Write the latest responses into the parser's state."""
        self._state["responses"] = {
            thread: {name: getattr(latest, name) for name in latest.__slots__}
            for thread, latest in list(self._latest.items())[-_THREADS_KEPT:]
        }
