"""A response's tokens. In older versions of OpenCode, some of its five figures overlap."""

import re
from typing import NamedTuple

from pitboard.parsers.base import Json, amount, mapping, number, string

_CACHE_APART_SINCE = (1, 0, 62)
_REASONING_APART_SINCE = (1, 3, 16)
_ALWAYS_CACHE_APART = r"claude"  # by the model, whose maker's API reports it so
_ALWAYS_REASONING_APART = r"gemini|grok"


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


def tokens_of(tokens: Json, reply: Json, version: str) -> Tokens:
    """Return figures that do not overlap. `version` began the session, and a later one may have gone on with it."""
    cache, model = mapping(tokens.get("cache")), string(reply.get("modelID"))
    fresh, output, reasoning = (amount(tokens.get(key)) for key in ("input", "output", "reasoning"))
    read, written = amount(cache.get("read")), amount(cache.get("write"))
    total = number(tokens.get("total"))
    if total is not None:
        holds_reasoning = total == fresh + output + read + written
    else:
        holds_reasoning = _is_before(version, _REASONING_APART_SINCE) and not re.match(_ALWAYS_REASONING_APART, model)
        if _is_before(version, _CACHE_APART_SINCE) and fresh >= read and not re.search(_ALWAYS_CACHE_APART, model):
            fresh -= read
    return Tokens(fresh, output if holds_reasoning and output >= reasoning else output + reasoning, read, written)


def _is_before(version: str, release: tuple[int, int, int]) -> bool:
    """Compare a release. A development build, such as "local" or "0.0.0-dev", is taken to be new."""
    numbers = re.fullmatch(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", version)
    return bool(numbers and tuple(map(int, numbers.groups())) < release)
