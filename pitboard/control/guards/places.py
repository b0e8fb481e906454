"""Who is working on Opus in each workspace: a small file for each agent, and one lock for taking a place.

No file has to be removed for its place to come free. A holder counts only while Claude Code's own records agree.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import orjson

from pitboard.control.rotation.seats import process_exists
from pitboard.control.rotation.subagents import launches
from pitboard.support.files import locked, names_in, remove, safe_name, write_atomically
from pitboard.support.home import Home

WORKING, RESTING, WAITING = "working", "resting", "waiting"
_START_SECONDS = 5  # Claude Code's records trail a hook by less than this


class Place(NamedTuple):
    pid: int
    root: str  # Claude Code's config folder
    workspace: str
    state: str
    since: float
    model: str = ""
    hosted: bool = False  # the bounded client says when it works, because a rotation leaves it idle for a moment
    launch: str = ""  # for a subagent, the tool call that starts it
    transcript: str = ""  # for a subagent, its parent's

    @property
    def name(self) -> str:
        return f"{self.pid}-{safe_name(self.launch)}.json" if self.launch else f"{self.pid}.json"

    @property
    def wants_opus(self) -> bool:
        return self.state != RESTING and "opus" in self.model.lower()


class Census(NamedTuple):
    working: list[Place]
    waiting: list[Place]  # in order of arrival

    def within(self, workspace: str) -> "Census":
        return Census(*([place for place in places if place.workspace == workspace] for places in self))

    def has_room(self, cap: int, place: Place) -> bool:
        """Those who have waited longer come first."""
        ahead = [other for other in self.waiting if other.since < place.since]
        return sum(other.name != place.name for other in (*self.working, *ahead)) < cap


def workspace_of(cwd: str) -> str:
    """The folder that a repository shares with its worktrees, or else `cwd` itself."""
    start = folder = os.path.realpath(cwd)
    while not os.path.exists(git := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return start
    with suppress(OSError, ValueError):
        with open(git) as pointer:
            git = os.path.join(folder, pointer.readline(4096).removeprefix("gitdir:").strip())
        with open(os.path.join(git, "commondir")) as pointer:
            git = os.path.join(git, pointer.readline(4096).strip())
    return os.path.realpath(git).removesuffix("/.git")


def _read(home: Home, name: str) -> Place | None:
    with suppress(OSError, ValueError, TypeError), open(home.path("places", name), "rb") as file:
        return Place(**orjson.loads(file.read()))
    return None


def load(home: Home, pid: int) -> Place | None:
    return _read(home, f"{pid}.json")


def save(home: Home, place: Place) -> None:
    write_atomically(os.path.join(home.make("places"), place.name), orjson.dumps(place._asdict()))


def vacate(home: Home, pid: int) -> None:
    remove(home.path("places", f"{pid}.json"))


@contextmanager
def deciding(home: Home, workspace: str) -> Iterator[Census]:
    """Nobody else takes a place until the block ends."""
    with locked(os.path.join(home.make("places"), ".lock"), patience=5):
        yield census(home, tidy=True).within(workspace)


def census(home: Home, tidy: bool = False) -> Census:
    from pitboard.providers.registry import DEFAULT

    found = Census([], [])
    for name in names_in(home.path("places"), ".json"):
        place = _read(home, name)
        if not place or not (tidy or place.wants_opus):
            continue
        young = abs(time.time() - place.since) < _START_SECONDS
        entry = DEFAULT.running_as(place.root, place.pid)
        # The registry file is briefly unreadable while it is rewritten.
        alive = entry.process.is_running() if entry else process_exists(place.pid)
        busy = young or place.hosted or not entry or entry.state in ("working", "waiting")
        # Until a subagent has its records, it may be waiting for the user to allow the launch.
        pending = young or bool(entry and entry.state == "waiting")
        over = not alive or (place.launch and not (busy and _subagent_runs(place, pending)))
        if over and tidy:
            remove(home.path("places", name))
        elif not over and place.wants_opus and busy:
            (found.waiting if place.state == WAITING else found.working).append(place)
    found.waiting.sort(key=lambda place: place.since)
    return found


def _subagent_runs(place: Place, pending: bool) -> bool:
    return next((runs for meta, runs in launches(place.transcript) if meta.get("toolUseId") == place.launch), pending)
