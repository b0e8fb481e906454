"""A response is written as a line for each of its blocks. This makes one call of a run of such lines.

Building a call is the dearest step of a first scan, so it is done once a run, from the line with the fullest usage.
"""

from pitboard.parsers.base import Json, mapping, string
from pitboard.parsers.events import Call, Events

Identity = tuple[str, str, str, int, int]  # a call's id, session, thread, rank and epoch


class Responses:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._identity: Identity | None = None
        self._began = 0.0
        self._weight = (0, 0, False)
        self._counts: tuple[int, ...] = ()
        self._record: Json = {}

    def add(self, identity: Identity, at: float, counts: tuple[int, ...], record: Json, stop: object) -> None:
        weight = counts[1], counts[0] + counts[2] + counts[3], bool(stop)
        if identity != self._identity:
            self.close()
            self._identity, self._began = identity, at
        else:
            if at < self._began:
                self._began = at
            if weight <= self._weight:
                return
        self._weight, self._counts, self._record = weight, counts, record

    def close(self) -> None:
        if not self._identity:
            return
        call_id, session, thread, rank, epoch = self._identity
        get, message = self._record.get, self._record["message"]
        usage, miss = message["usage"], message.get("diagnostics")
        owner = call_id, session, thread, self._began, rank, string(message.get("model"))
        facts = (
            epoch,
            string(message.get("stop_reason")),
            string(get("perTurnEffort") or get("effort")),
            1 if usage.get("speed") == "fast" else 0,  # sqlite3 binds a bool several times slower than an int
            1 if usage.get("inference_geo") == "us" else 0,
            string(get("requestId")),
            string(mapping(mapping(miss).get("cache_miss_reason")).get("type")) if miss else "",
            string(get("version")),
            1,
            string(get("gitBranch")),
            0,
            0,
        )
        self._events.add_call(tuple.__new__(Call, owner + self._counts + facts))
        self._identity = None
