"""How many agents wait and work on other hosts, as an open monitor last saw, for `status --line`."""

from typing import NamedTuple

from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

FRESH_SECONDS = 60


class HostCounts(NamedTuple):
    blocked: int = 0
    done: int = 0
    working: int = 0
    held: int = 0
    at: float = 0

    @property
    def counts(self) -> tuple[int, ...]:
        return self.blocked, self.done, self.working, self.held


_FILES = StateFiles("hosts", HostCounts)


def load(home: Home, now: float) -> HostCounts:
    found = _FILES.load(home, "counts")
    return found if found and abs(now - found.at) < FRESH_SECONDS else HostCounts()


def save(home: Home, counts: HostCounts) -> None:
    _FILES.save(home, "counts", counts)
