"""Finding the replies of a turn in which the model's server reported no usage, as some local ones do.

Versions differ in whether a reply's usage comes before or after its items. So only a turn that has had no usage at all
is taken to lack it.
"""

from typing import NamedTuple

from pitboard.parsers.base import Json, string


class SilentReply(NamedTuple):
    number: int  # within its rollout
    at: float


class SilentReplies:
    """`state` is the parser's. A method returns a reply once it is clear that no usage will follow it."""

    def __init__(self, state: Json) -> None:
        self._state: Json = state.setdefault("silent", {})

    def begin_turn(self) -> None:
        self._state.update(lacks_usage=True, reply_at=None)

    def note_usage(self) -> None:
        self._state.update(lacks_usage=False, reply_at=None)

    def note_item(self, item: Json, at: float) -> SilentReply | None:
        state, kind = self._state, string(item.get("type"))
        if not state.get("lacks_usage"):
            return None
        if not (item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")):
            state["is_answered"] = True
            return None
        earlier = self._take() if state.pop("is_answered", False) else None
        if state.get("reply_at") is None:
            state["reply_at"] = at
        return earlier

    def end_turn(self) -> SilentReply | None:
        self._state["lacks_usage"] = False
        return self._take()

    def _take(self) -> SilentReply | None:
        at = self._state.pop("reply_at", None)
        if at is None:
            return None
        self._state["number"] = self._state.get("number", 0) + 1
        return SilentReply(self._state["number"], at)
