"""What Pitboard has done by itself, kept until the user has been told of it once."""

from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles


class Topic(StrEnum):
    LEDGER = "ledger"  # It was restored.
    HOOKS = "hooks"  # Some were taken out of a provider's settings.


class _Untold(NamedTuple):
    words: str


_FILES = StateFiles("news", _Untold)


def leave(home: Home, topic: Topic, words: str) -> None:
    """Keep the words for the user, in the place of any earlier ones on that topic."""
    _FILES.save(home, topic, _Untold(words))


def take(home: Home, topic: Topic) -> str:
    """Return the news on that topic the first time that it is asked for, and "" afterwards."""
    untold = _FILES.load(home, topic)
    if not untold:
        return ""
    with suppress(OSError):
        _FILES.remove(home, topic)
    return untold.words
