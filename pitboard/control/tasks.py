"""What is kept about each agent's present task: when it began, what it has spent, and whether that is too much."""

import time
from collections.abc import Callable
from typing import NamedTuple

from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_KEPT_SECONDS = 21 * 86_400  # longer than a hold can last


class Spent(NamedTuple):
    """Calls, summed so that they can be said in dollars or weighed under any read weight."""

    usd: float = 0
    fresh: float = 0
    cached: float = 0
    calls: int = 0

    def plus(self, other: "Spent") -> "Spent":
        return Spent._make(own + added for own, added in zip(self, other, strict=True))

    def minus(self, other: "Spent") -> "Spent":
        return Spent._make(own - taken for own, taken in zip(self, other, strict=True))


class CountedCall(NamedTuple):
    at: float
    spent: Spent


class Counted(NamedTuple):
    """How far one of the task's sessions has been counted."""

    transcript: str
    at: float
    calls: dict[str, CountedCall] = {}  # noqa: RUF012  # its latest, by id, so that each counts once


class Task(NamedTuple):
    began_at: float = 0  # 0 if no hook saw its prompt
    counts_from: float = 0
    sessions: dict[str, Counted] = {}  # noqa: RUF012
    threads: dict[str, Spent] = {}  # noqa: RUF012  # "" is the main thread
    rotated_from: str = ""  # a session whose last calls have yet to be counted
    allowed_from: Spent = Spent()  # its total when the user last allowed one more budget
    spent_at: float = 0  # when it reached its budget, or 0 while it is within that
    spent_limit: float = 0  # the size of that budget
    words: str = ""  # what it has used, once it has reached its budget
    spender: str = ""  # what had spent most of it by then
    notice: str = ""  # of that, which the agent's own screen has yet to show
    let_through: tuple[str, ...] = ()  # the threads that have made one more call, so that it could be shown
    rests_until: float = 0  # It is far from a budget that only alerts, so nothing counts it until then.
    unscaled_percent: float = 0  # the meter, when a fit was last asked for

    @property
    def total(self) -> Spent:
        total = Spent()
        for spent in self.threads.values():
            total = total.plus(spent)
        return total

    @property
    def report(self) -> str:
        return f"{self.words}, {self.spender}"

    def within_budget(self) -> "Task":
        return self._replace(spent_at=0, spent_limit=0, words="", spender="", notice="", let_through=())


_FILES = StateFiles("tasks", Task)


def load(home: Home, session: str) -> Task:
    return _FILES.load(home, session) or Task()


def update(home: Home, session: str, change: Callable[[Task], Task]) -> Task:
    """Change a session's task, and return it as it was before."""
    with _FILES.lock(home):
        before = load(home, session)
        after = change(before)
        if after != before:
            _FILES.save(home, session, after)
    return before


def begin(home: Home, session: str, at: float) -> None:
    update(home, session, lambda _: Task(began_at=at, counts_from=at))


def allow_more(home: Home, session: str) -> bool:
    """Allow a task that has reached its budget one more, and return whether it had."""

    def renewed(task: Task) -> Task:
        if not task.spent_at:
            return task
        return task.within_budget()._replace(allowed_from=task.total)

    if not load(home, session).spent_at:
        return False
    return bool(update(home, session, renewed).spent_at)


def take_notice(home: Home, session: str) -> str:
    """Return, only once, what the agent's own screen should say of its budget."""
    if not load(home, session).notice:
        return ""
    return update(home, session, lambda task: task._replace(notice="")).notice


def wake(home: Home, session: str) -> None:
    """Have the task counted at its next call."""
    update(home, session, lambda task: task._replace(rests_until=0))


def is_resting(home: Home, session: str) -> bool:
    return time.time() < load(home, session).rests_until


def pass_on(home: Home, old: str, new: str) -> None:
    """Carry a task over to the session that a rotation began, unless the user has given that one another."""
    task = load(home, old)
    # An undo copies older calls into the new session, and those must not count again.
    task = task._replace(rotated_from=old, sessions=task.sessions | {new: Counted("", time.time())})

    def carried(known: Task) -> Task:
        has_moved_on = known.began_at > task.began_at or old in known.sessions
        return known if has_moved_on else task

    update(home, new, carried)


def prune(home: Home) -> None:
    _FILES.prune(home, _KEPT_SECONDS)
