"""The threads that run. Codex keeps no registry that says so, so its hooks keep this one."""

import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pitboard.parsers.codex.turns import last_turn
from pitboard.providers.codex.host import Command, commands
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import RunningSession, RunState
from pitboard.support.files import names_in, safe_name
from pitboard.support.home import Home
from pitboard.support.processes import ProcessId, pid_exists
from pitboard.support.state_files import StateFiles
from pitboard.terminals.address import TerminalAddress

LOCKS = "thread-writer-locks"  # under its home: a file for each thread that is loaded
_KEPT_SECONDS = 7200  # for as long as the board would otherwise guess at an ended thread's state


class Member(NamedTuple):
    """A thread or one of its subagents."""

    id: str
    transcript: str


class Dialog(NamedTuple):
    member: Member
    reason: Reason
    words: str
    at: float


class ThreadRecord(NamedTuple):
    id: str
    root: str
    transcript: str = ""
    cwd: str = ""
    host: ProcessId = ProcessId(0)  # runs it and its hooks: the shared daemon, or else the terminal's own process
    interactive: bool = True
    terminal: TerminalAddress = TerminalAddress()  # which was proven to show it
    terminal_pid: int = 0
    shows_another: bool = False  # that terminal did, when last seen
    client: str = ""  # what stands in for a terminal that is not proven
    dialogs: tuple[Dialog, ...] = ()
    question: str = ""  # asked through a tool that does not wait, with no other tool since
    subagents: tuple[Member, ...] = ()  # that have run since its last turn ended
    commands: tuple[Command, ...] = ()  # that ran as its last turn ended
    successor: str = ""  # which took its place in a rotation
    ended: bool = False

    @property
    def has_running_subagents(self) -> bool:
        return any(last_turn(each.transcript).is_open for each in self.subagents)

    def running_commands(self) -> tuple[Command, ...]:
        return commands(self.host.pid, self.id)


_FILES = StateFiles("codex-threads", ThreadRecord)


def load(thread: str) -> ThreadRecord | None:
    return _FILES.load(Home.find(), thread)


def every(root: str) -> Iterator[ThreadRecord]:
    return (thread for thread in _FILES.every(Home.find()) if thread.root == root)


def update(known: ThreadRecord, change: Callable[[ThreadRecord], ThreadRecord]) -> ThreadRecord:
    """Change a thread's record.

    Hooks of a thread and of its subagents run side by side, so the change is made on the latest record.
    """
    home = Home.find()
    with _FILES.lock(home):
        latest = _FILES.load(home, known.id)
        if (changed := change(latest or known)) != latest:
            _FILES.save(home, known.id, changed)
    return changed


def prune() -> None:
    """Take the conversation's words out of the records of threads that have ended, and remove the old ones."""
    home = Home.find()
    threads = list(_FILES.every(home))
    loaded = {safe_name(thread.id) for thread in threads if is_loaded(thread)}
    _FILES.prune(home, _KEPT_SECONDS, is_needed=lambda key: key in loaded)
    for thread in _FILES.every(home):
        if safe_name(thread.id) not in loaded:
            update(thread, lambda latest: latest._replace(dialogs=(), question="", commands=()))


def locked_in(root: str) -> list[str]:
    """Return the ids of the threads that have a lock, which Codex takes when it loads one."""
    return [name.removesuffix(".lock") for name in names_in(os.path.join(root, LOCKS), ".lock")]


def is_loaded(thread: ThreadRecord) -> bool:
    """Tell whether a process has the thread open.

    The hook that tells of its end has a second to run, so the lock is asked too, where this version has locks.
    """
    locks = os.path.join(thread.root, LOCKS)
    is_locked = os.path.exists(os.path.join(locks, f"{thread.id}.lock")) or not os.path.isdir(locks)
    return not thread.ended and is_locked and thread.host.is_running()


def session_of(thread: ThreadRecord) -> RunningSession:
    """Return a thread as a running session. One that is over has no process."""
    gone = RunningSession(thread.id, ProcessId(0), RunState.UNKNOWN, cwd=thread.cwd)
    if thread.successor or not is_loaded(thread):
        return gone
    turn = last_turn(thread.transcript)
    dialog = next((each for each in thread.dialogs if _is_open(thread, each)), None)
    waiting_for = ""
    updated = time.time() if thread.dialogs and turn.is_open else turn.at
    if dialog:
        state = RunState.WAITING
        waiting_for = dialog.words
        updated = dialog.at
    elif turn.is_open or thread.has_running_subagents:
        state = RunState.WORKING
    elif thread.question:
        state = RunState.WAITING
        waiting_for = thread.question
    else:
        state = RunState.BACKGROUND if any(pid_exists(each.pid) for each in thread.commands) else RunState.IDLE
    return RunningSession(
        session=thread.id,
        process=thread.host,
        state=state,
        waiting_for=waiting_for,
        cwd=thread.cwd,
        interactive=thread.interactive,
        updated=updated,
        wants_permission=bool(dialog and dialog.reason is Reason.PERMISSION),
    )


def _is_open(thread: ThreadRecord, dialog: Dialog) -> bool:
    """Tell whether a dialog is still open. No hook tells of an approval, but the command that was approved starts."""
    if not last_turn(dialog.member.transcript).is_open:
        return False
    started = (each.started for each in thread.running_commands() if each.thread == dialog.member.id)
    return sum(at > dialog.at for at in started) <= sum(
        other.member == dialog.member and other.at < dialog.at for other in thread.dialogs
    )
