"""Which thread took another's place at a clear. No hook says so: the link is that one terminal showed both."""

import os
import time
from glob import escape, glob

from pitboard.parsers.codex import debug_log
from pitboard.parsers.codex.thread_files import starts_empty
from pitboard.providers.codex import panes, threads
from pitboard.providers.codex.threads import ThreadRecord
from pitboard.support.files import names_in

_LOG_LAG_SECONDS = 20  # it is written every ten, and later on a busy machine


def of(old: ThreadRecord, since: float) -> str:
    """A thread that began empty after `since` in the same terminal, or ""."""
    if old.successor:
        return old.successor
    if not old.terminal_pid:
        fresh = _loaded_since(old.root, since)
        client = _client(old) if fresh else ""
        same = (new for new in fresh if client and debug_log.client_of(old.root, new) == client)
        return next((new for new in same if _is_empty_at_first(old.root, new)), "")
    if not (shown := panes.id_in(panes.title_of(old.terminal.open(old.terminal_pid)))):
        return ""
    new = next((new for new in _loaded_since(old.root, since) if new.startswith(shown)), "")
    if new and not old.shows_another and _is_empty_at_first(old.root, new):
        return new
    if old.shows_another == old.id.startswith(shown):  # a clear of that other thread would not be ours
        threads.update(old, lambda known: known._replace(shows_another=not old.id.startswith(shown)))
    return ""


def follows(old: ThreadRecord, new: ThreadRecord, since: float, was_cleared: bool) -> bool:
    """For the new thread's first hook, which has one chance to tell."""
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
    """The log keeps only a thread's latest lines."""
    return debug_log.client_of(thread.root, thread.id) or thread.client


def _awaited_client(thread: ThreadRecord) -> str:
    """The log may not yet tell of a young thread."""
    while not (client := debug_log.client_of(thread.root, thread.id)):
        if not debug_log.files(thread.root) or not 0 <= time.time() - _born(thread.id) < _LOG_LAG_SECONDS:
            break
        time.sleep(0.1)
    return client


def _born(thread: str) -> float:
    """An id begins with its time in milliseconds."""
    try:
        return int(thread.replace("-", "")[:12], 16) / 1000
    except ValueError:
        return 0


def _loaded_since(root: str, since: float) -> list[str]:
    loaded = (name.removesuffix(".lock") for name in names_in(os.path.join(root, threads.LOCKS), ".lock"))
    return [thread for thread in loaded if _born(thread) >= since]


def _is_empty_at_first(root: str, thread: str) -> bool:
    """A cleared thread has no rollout until its first turn; a fork and a subagent have one at once."""
    return all(map(starts_empty, glob(f"{escape(root)}/sessions/*/*/*/rollout-*-{escape(thread)}.jsonl")))
