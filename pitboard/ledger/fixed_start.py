"""The parts that every call of a session starts with, as its provider's plugin last reported them."""

from typing import NamedTuple

from pitboard.providers.plugin import FixedPart
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_KEPT_SECONDS = 90 * 86_400


class FixedStart(NamedTuple):
    session: str
    parts: tuple[FixedPart, ...]
    compacts_at: int | None = None  # 0 if it never does


_FILES = StateFiles("fixed-starts", FixedStart)


def parts_of(home: Home, session: str) -> tuple[FixedPart, ...]:
    found = _FILES.load(home, session)
    return found.parts if found else ()


def reported_compaction(home: Home, session: str) -> int | None:
    found = _FILES.load(home, session)
    return found.compacts_at if found else None


def save(home: Home, reported: FixedStart) -> None:
    if not (known := _FILES.load(home, reported.session)):
        _FILES.prune(home, _KEPT_SECONDS)
    if reported != known:
        _FILES.save(home, reported.session, reported)


def compaction_point(
    home: Home, provider: str, root: str, session: str, window: int | None, context: int | None
) -> int | None:
    """Return the context at which the tool will compact this session, or None if it is not known to."""
    if (reported := reported_compaction(home, session)) is not None:
        return reported or None
    return PROVIDERS[provider].compacts_at(root, window, context or 0) if window else None
