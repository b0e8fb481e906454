"""Which events are one response: its record of usage, if the version writes one, and one or more messages."""

from typing import NamedTuple

from pitboard.parsers.base import Json, number, string
from pitboard.parsers.steps import put_last

_MOST_THREADS = 200


class _Latest(NamedTuple):
    key: str = ""  # the id of its first event; "" while the call is under way
    api_id: str = ""
    has_usage: bool = False
    has_message: bool = False


class Sighting(NamedTuple):
    key: str
    is_first: bool


class Responses:
    """Keeps each thread's latest response. `state` is JSON."""

    def __init__(self, state: Json) -> None:
        self._state = state

    def begin_call(self, thread: str) -> None:
        self._keep(thread, _Latest())

    def forget(self, thread: str) -> None:
        self._state.pop(thread, None)

    def awaits_reply(self, thread: str) -> bool:
        return thread in self._state and not self._latest(thread).has_message

    def of_usage(self, thread: str, event: str, usage: Json) -> Sighting:
        latest, api_id = self._latest(thread), string(usage.get("apiCallId"))
        is_first = latest.has_usage or not latest.has_message or _differ(api_id, latest.api_id)
        return self._seen(thread, (_Latest(event, api_id) if is_first else latest)._replace(has_usage=True), is_first)

    def of_message(self, thread: str, event: str, data: Json) -> Sighting | None:
        """Return None for one that Copilot wrote itself, as it does to fetch a subagent's report."""
        latest, api_id = self._latest(thread), string(data.get("apiCallId"))
        if not ("model" in data or "outputTokens" in data or self.awaits_reply(thread)):
            return None
        if latest.has_message:
            is_first = not (number(data.get("chunkIndex")) or (api_id and api_id == latest.api_id))
        else:
            is_first = not latest.has_usage
        response = _Latest(event) if is_first else latest
        return self._seen(thread, response._replace(api_id=api_id, has_message=True), is_first)

    def _latest(self, thread: str) -> _Latest:
        return _Latest(*self._state.get(thread, ()))

    def _keep(self, thread: str, response: _Latest) -> None:
        put_last(self._state, thread, list(response), _MOST_THREADS)

    def _seen(self, thread: str, response: _Latest, is_first: bool) -> Sighting:
        self._keep(thread, response)
        return Sighting(response.key, is_first)


def _differ(api_id: str, other: str) -> bool:
    return bool(api_id and other) and api_id != other
