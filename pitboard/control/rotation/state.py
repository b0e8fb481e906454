"""A rotation's stage, in a file that is changed only under a lock."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import orjson

from pitboard.control.rotation import seats
from pitboard.support import background
from pitboard.support.files import is_locked, locked, names_in, remove, safe_name, write_atomically
from pitboard.support.home import Home

REQUESTED = "requested"  # waiting for a safe point
ASKED = "asked"  # the agent is writing the handoff
WRITTEN = "written"  # the worker has yet to complete and save it
REVIEW = "review"  # on disk, waiting for the user's approval
READY = "ready"  # on disk, waiting for the clear
CLEARING = "clearing"  # the worker is typing
DONE = "done"
UNDELIVERED = "undelivered"  # cleared, but the hook that injects did not finish
ENDED = "ended"  # called off; the old conversation is intact

ACTIVE = (REQUESTED, ASKED, WRITTEN, REVIEW, READY, CLEARING)
HAS_HANDOFF = (WRITTEN, REVIEW, READY, CLEARING)
_MOST_REVIVALS = 5
_WORKER_START_SECONDS = 3
_KEPT_SECONDS = 86_400


@dataclass
class Rotation:
    session: str
    pid: int
    cause: str
    deadline: float
    title: str = ""
    extracted: bool = False
    may_wake_cold: bool = False  # the user chose the agent's handoff knowing what it costs
    goal: str = ""
    review: bool = False
    calls: int = 0  # since the last rotation, when this one was requested
    stage: str = REQUESTED
    waiting_for: str = "a safe point"  # once ended, the reason
    changed_at: float = 0
    resumes: bool = False  # the agent was stopped mid-task
    waking: bool = False
    asks: int = 0
    refusals: int = 0
    written: str = ""
    written_at: float = 0
    reply: str | None = None
    handoff: str = ""  # its path
    new_session: str = ""
    owes_nudge: bool = False  # the agent has yet to be told to carry on
    offers_extracted: bool = False
    redelivered: bool = False
    revivals: int = 0
    worker_started_at: float = 0
    typed: list[str] = field(default_factory=list)  # stash and paste, as far as the worker got

    @property
    def active(self) -> bool:
        return self.stage in ACTIVE

    def move(self, stage: str, waiting_for: str = "") -> None:
        self.stage, self.waiting_for, self.changed_at = stage, waiting_for, time.time()

    def end(self, reason: str, offer_extracted: bool = False, nudge: bool = True) -> None:
        # An agent that we stopped mid-task must not stay stopped, unless waking it now would find its cache cold.
        warm = not self.written_at or time.time() - self.written_at < 240
        self.owes_nudge, self.offers_extracted = nudge and self.resumes and warm, offer_extracted
        self.move(ENDED, reason)

    @property
    def words(self) -> str:
        if self.stage == ENDED:
            return f"not rotated: {self.waiting_for}. The old conversation is intact"
        if self.stage == UNDELIVERED:
            return f"cleared, but the handoff did not arrive; the next prompt brings it, or see {self.handoff}"
        if self.stage == DONE:
            return "rotated"
        step = {REQUESTED: 1, ASKED: 2, WRITTEN: 2, REVIEW: 3, READY: 3, CLEARING: 4}[self.stage]
        return f"rotating {step}/4: waiting for {self.waiting_for}"


def _path(home: Home, session: str, suffix: str = ".json") -> str:
    return home.path("rotations", safe_name(session) + suffix)


def lease_file(home: Home, session: str) -> str:
    return _path(home, session, ".lease")


def load(home: Home, session: str) -> Rotation | None:
    with suppress(OSError, ValueError, TypeError), open(_path(home, session), "rb") as file:
        rotation = Rotation(**orjson.loads(file.read()))
        return rotation if rotation.stage in (*ACTIVE, DONE, UNDELIVERED, ENDED) else None
    return None


def every(home: Home) -> list[Rotation]:
    found = (load(home, name.removesuffix(".json")) for name in names_in(home.path("rotations"), ".json"))
    return [rotation for rotation in found if rotation]


@contextmanager
def _lock(home: Home) -> Iterator[None]:
    """One for all rotations: it is held only to read and replace a small file."""
    with locked(os.path.join(home.make("rotations"), ".lock"), patience=2):
        yield


def begin(home: Home, rotation: Rotation) -> bool:
    """False if the session already has one under way."""
    with _lock(home):
        if (current := load(home, rotation.session)) and current.active and time.time() < current.deadline:
            return False
        rotation.changed_at = rotation.worker_started_at = time.time()
        write_atomically(_path(home, rotation.session), orjson.dumps(rotation))
    start_worker(home, rotation.session)
    return True


@contextmanager
def changing(home: Home, session: str) -> Iterator[Rotation | None]:
    """The current state, saved again if the block changes it. A request past its deadline has already ended."""
    with _lock(home):
        rotation = load(home, session)
        before = orjson.dumps(rotation)
        was_active = rotation is not None and rotation.active
        if rotation and rotation.active and time.time() > rotation.deadline:
            rotation.end(f"the request expired waiting for {rotation.waiting_for}")
        yield rotation
        if rotation and (after := orjson.dumps(rotation)) != before:
            write_atomically(_path(home, session), after)
            if was_active and rotation.stage == ENDED and rotation.owes_nudge:
                seats.wake(home, rotation.pid)


def start_worker(home: Home, session: str) -> None:
    background.spawn(home, "pitboard.control.rotation.worker", session)


def tend(home: Home, rotation: Rotation) -> Rotation:
    """Whoever looks at a rotation replaces its worker if that has died."""
    if not _lacks_worker(home, rotation):
        return rotation
    with changing(home, rotation.session) as current:
        if not current or not _lacks_worker(home, current):
            return current or rotation
        current.revivals, current.worker_started_at = current.revivals + 1, time.time()
        if current.revivals > _MOST_REVIVALS:
            current.end(f"its worker keeps dying (see {home.log})")
    if current.active:
        start_worker(home, rotation.session)
    return current


def _lacks_worker(home: Home, rotation: Rotation) -> bool:
    starting = abs(time.time() - rotation.worker_started_at) < _WORKER_START_SECONDS
    return rotation.active and not starting and not is_locked(lease_file(home, rotation.session))


def prune(home: Home) -> None:
    for rotation in every(home):
        if time.time() - rotation.deadline > _KEPT_SECONDS:
            remove(_path(home, rotation.session))
            remove(lease_file(home, rotation.session))
