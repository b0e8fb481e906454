"""Which of a rollout's usage reports are calls. Codex repeats them, and newer versions write each in two ways.

Versions differ in whether a reply's usage comes before or after its items. So only a turn that has had no usage at all
is taken to lack it.
"""

from typing import Literal, NamedTuple

from pitboard.parsers.base import Json, amount, mapping, number, required, string

_KEYS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_MOST_UNPAIRED = 4


class Tokens(NamedTuple):
    context: int  # all the input, the cache's reads and writes included
    cache_read: int
    cache_write: int
    output: int

    @property
    def input(self) -> int:
        return max(0, self.context - self.cache_read - self.cache_write)


def _figures(usage: object) -> list[int]:
    return [amount(required(usage).get(key)) for key in _KEYS]


def running_total(info: Json) -> int:
    return amount(mapping(info.get("total_token_usage")).get("total_tokens"))


class UsageReports:
    """`state` is the parser's."""

    def __init__(self, state: Json) -> None:
        self._state = state

    def of_record(self, payload: Json) -> Tokens | None:
        return self._unless_twin("record", _figures(payload.get("usage")))

    def of_count(self, info: Json) -> Tokens | None:
        """Return the tokens of a `token_count`, which is a call only if the running total moved."""
        state, total = self._state, running_total(info)
        if total == state["total"] or not total:
            return None
        sums = [int(number(info["total_token_usage"].get(key)) or 0) for key in _KEYS]  # an odd one spoils no call
        before = state.get("sums", [0] * len(_KEYS))
        if info.get("last_token_usage") is None:
            figures = [max(0, now - then) for now, then in zip(sums, before, strict=True)]
        else:
            figures = _figures(info["last_token_usage"])
        state.update(total=total, sums=sums)
        # An import or a compaction states the size of a conversation as a total alone.
        return self._unless_twin("count", figures) if any(figures) else None

    def _unless_twin(self, source: Literal["record", "count"], figures: list[int]) -> Tokens | None:
        unpaired = self._state.setdefault("unpaired", [])
        twin = ["count" if source == "record" else "record", *figures]
        if twin in unpaired:
            unpaired.remove(twin)
            return None
        unpaired[:] = [*unpaired, [source, *figures]][-_MOST_UNPAIRED:]
        return Tokens(*figures)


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
