"""Which thread took another's place at a clear. No hook says so: the link is that one terminal showed both.

Under the shared daemon a hook inherits the variables of whichever terminal started the daemon. So a terminal counts
only while a Codex runs in it and its title has the thread's id, which set-up asks Codex to put there.
"""

import os
import re
import time
from contextlib import suppress
from glob import escape, glob

from pitboard.parsers.codex import debug_log
from pitboard.parsers.codex.thread_files import starts_empty
from pitboard.providers.codex import host, threads
from pitboard.providers.codex.threads import ThreadRecord
from pitboard.support.errors import PitboardError
from pitboard.support.files import names_in
from pitboard.terminals.address import TerminalAddress
from pitboard.terminals.screen import Terminal

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{5,12}")  # a title has its first 29 characters
_LOG_LAG_SECONDS = 20  # it is written every ten, and later on a busy machine


def id_in(title: str) -> str:
    """Return the start of the thread's id in a title, or "".

    Ours is the last part, after a name that could hold any text.
    """
    return "".join(_ID.findall(title)[-1:])


def shows(title: str, thread: str) -> bool:
    return bool(start := id_in(title)) and thread.startswith(start)


def title_of(terminal: Terminal | None) -> str:
    with suppress(PitboardError):
        return terminal.view().title if terminal else ""
    return ""


def find(thread: ThreadRecord) -> tuple[TerminalAddress, int]:
    """Return the terminal that shows a thread now, and the pid of the Codex in it. Both are empty if none is proven."""
    if thread.terminal_pid and shows(title_of(thread.terminal.open(thread.terminal_pid)), thread.id):
        return thread.terminal, thread.terminal_pid
    for pid, environment in host.in_terminals():
        if shows(title_of((address := TerminalAddress.of(environment)).open(pid)), thread.id):
            return address, pid
    return TerminalAddress(), 0


def of(old: ThreadRecord, since: float) -> str:
    """Return a thread that began empty after `since` in the same terminal, or ""."""
    if old.successor:
        return old.successor
    if not old.terminal_pid:
        fresh = _loaded_since(old.root, since)
        client = _client(old) if fresh else ""
        same = (new for new in fresh if client and debug_log.client_of(old.root, new) == client)
        return next((new for new in same if _is_empty_at_first(old.root, new)), "")
    if not (shown := id_in(title_of(old.terminal.open(old.terminal_pid)))):
        return ""
    new = next((new for new in _loaded_since(old.root, since) if new.startswith(shown)), "")
    if new and not old.shows_another and _is_empty_at_first(old.root, new):
        return new
    if old.shows_another == old.id.startswith(shown):  # a clear of that other thread would not be ours
        threads.update(old, lambda known: known._replace(shows_another=not old.id.startswith(shown)))
    return ""


def follows(old: ThreadRecord, new: ThreadRecord, since: float, was_cleared: bool) -> bool:
    """Tell whether the new thread succeeds the old. Its first hook has the one chance to tell."""
    if new.host != old.host or _born(new.id) < since:
        return False
    if not old.terminal_pid and not old.successor:
        if not (old.client or _awaited_client(old)):  # then only a clear with no other thread to come from will do
            beside = (each for each in threads.every(old.root) if each.id not in (old.id, new.id))
            is_alone = not any(each.cwd == old.cwd and threads.is_loaded(each) for each in beside)
            return was_cleared and new.cwd == old.cwd and is_alone
        _awaited_client(new)
    return of(old, since) == new.id


def _client(thread: ThreadRecord) -> str:
    """Return the name of a thread's terminal. The log keeps only a thread's latest lines."""
    return debug_log.client_of(thread.root, thread.id) or thread.client


def _awaited_client(thread: ThreadRecord) -> str:
    """Wait for the name of a thread's terminal. The log may not yet tell of a young thread."""
    while not (client := debug_log.client_of(thread.root, thread.id)):
        if not debug_log.files(thread.root) or not 0 <= time.time() - _born(thread.id) < _LOG_LAG_SECONDS:
            break
        time.sleep(0.1)
    return client


def _born(thread: str) -> float:
    """Return when a thread began. An id begins with its time in milliseconds."""
    try:
        return int(thread.replace("-", "")[:12], 16) / 1000
    except ValueError:
        return 0


def _loaded_since(root: str, since: float) -> list[str]:
    loaded = (name.removesuffix(".lock") for name in names_in(os.path.join(root, threads.LOCKS), ".lock"))
    return [thread for thread in loaded if _born(thread) >= since]


def _is_empty_at_first(root: str, thread: str) -> bool:
    """Tell whether a thread began empty.

    A cleared thread has no rollout until its first turn; a fork and a subagent have one at once.
    """
    return all(map(starts_empty, glob(f"{escape(root)}/sessions/*/*/*/rollout-*-{escape(thread)}.jsonl")))
