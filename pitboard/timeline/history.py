"""All that is known of one agent's past, through its rotations."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from pitboard.board.model import AgentView
from pitboard.ledger.database import Ledger
from pitboard.ledger.happenings import Happening, Kind
from pitboard.ledger.read import happenings, moments, rotations
from pitboard.ledger.read.moments import Moment, Moved

_AT = attrgetter("at")
_ORDER = list(Moved)
_Dated = TypeVar("_Dated", Moment, Happening)


class History:
    def __init__(self, ledger: Ledger, sessions: Sequence[str], view: AgentView | None, now: float) -> None:
        """Read an agent's sessions, of which the latest comes last. `view` is the agent, if it is on the board."""
        self.view = view
        self.now = now
        self.links = rotations.chain(ledger, sessions[-1])
        self.recorded = sorted((each for key in sessions for each in happenings.of_session(ledger, key)), key=_AT)
        self.moments = [each for key in sessions for each in moments.of_session(ledger, key)]
        self.moments.sort(key=lambda moment: (moment.at, moment.moved is not Moved.PROMPT, _ORDER.index(moment.moved)))
        self._threads: dict[str, list[Moment]] = defaultdict(list)
        for moment in self.moments:
            self._threads[moment.thread].append(moment)
        self.main = self._threads[""]

    def recorded_as(self, *kinds: Kind) -> list[Happening]:
        return [each for each in self.recorded if each.kind in kinds]

    def next_moment(self, thread: str, after: float, fits: Callable[[Moment], bool]) -> Moment | None:
        return next(filter(fits, _later(self._threads[thread], after)), None)

    def recorded_after(self, after: float) -> Iterator[Happening]:
        return _later(self.recorded, after)

    def between(self, after: float, until: float) -> list[Moment]:
        """Return the moments of every thread after one time, and up to another."""
        return self.moments[bisect_right(self.moments, after, key=_AT) : bisect_right(self.moments, until, key=_AT)]

    def last_on_main(self, until: float) -> Moment | None:
        count = bisect_right(self.main, until, key=_AT)
        return self.main[count - 1] if count else None


def _later(in_order: list[_Dated], after: float) -> Iterator[_Dated]:
    return (in_order[index] for index in range(bisect_right(in_order, after, key=_AT), len(in_order)))
