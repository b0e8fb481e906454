"""How large a conversation may grow."""

from typing import NamedTuple

from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home
from pitboard.usage import fixed_start

_LARGE = 1_000_000


class ContextWindow(NamedTuple):
    tokens: int | None
    is_guess: bool


def context_window(reported: int | None, context: int | None, usual: int | None = None, peak: int = 0) -> ContextWindow:
    """A provider can report the small window for a session that has the large one, and a call's own size proves it.

    `usual` is the model's, and `peak` the largest of the recent contexts. They serve where nothing was reported.
    """
    size, largest = (reported, context or 0) if reported else (usual, peak)
    if size and largest > size:
        return ContextWindow(_LARGE if largest <= _LARGE else None, True)
    return ContextWindow(size or None, not reported)


def compaction_point(
    home: Home, provider: str, root: str, session: str, window: int | None, context: int | None
) -> int | None:
    """Return the context at which the tool will compact this session, or None if it is not known to."""
    if (reported := fixed_start.reported_compaction(home, session)) is not None:
        return reported or None
    return PROVIDERS[provider].compacts_at(root, window, context or 0) if window else None
