"""A row of the timeline, and the stretches of time that it stands for."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pitboard.ledger.happenings import Kind


class Span(NamedTuple):
    start: float
    end: float


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Return spans in order that cover the same time, and of which none overlaps another."""
    found: list[Span] = []
    for span in sorted(spans):
        if found and span.start <= found[-1].end:
            found[-1] = Span(found[-1].start, max(found[-1].end, span.end))
        else:
            found.append(span)
    return tuple(found)


def seconds_in(spans: Iterable[Span], since: float = 0) -> float:
    """Return the time that the spans cover from `since` on. Time that several cover counts once."""
    return sum(span.end - max(span.start, since) for span in merged(spans) if span.end > since)


class Event(NamedTuple):
    at: float
    session: str  # "" if it concerns no agent
    kind: Kind
    text: str
    reason: str = ""
    waits: tuple[Span, ...] = ()  # when the agent could not go on, as far as that is known
    is_open: bool = False  # It still cannot.
    is_unmeasured: bool = False  # It waited, and nothing tells for how long.
    agent: str = ""  # the agent's latest session
    name: str = ""
    host: str = ""

    @property
    def ended_at(self) -> float:
        return max((wait.end for wait in self.waits), default=self.at)

    @property
    def full_name(self) -> str:
        if not self.host:
            return self.name
        return f"{self.host}:{self.name}" if self.name else self.host

    def as_json(self) -> dict[str, Any]:
        return {
            "at": self.at,
            "session": self.session or None,
            "kind": self.kind.value,
            "text": self.text,
            "reason": self.reason or None,
            "seconds": seconds_in(self.waits) if self.waits else None,
            "ongoing": self.is_open,
            "name": self.name or None,
            "host": self.host or None,
        }
