"""Giving part of a long calculation to a fork of this process, where that is safe and there is a core for it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import current_process, get_all_start_methods, get_context
from multiprocessing.connection import Connection

_CALLS_WORTH_A_FORK = 10_000


def would_help(calls: int) -> bool:
    """Tell whether a fork would help with work on so many calls. A process with other threads cannot safely fork."""
    is_safe = "fork" in get_all_start_methods() and threading.active_count() == 1
    has_a_core = not current_process().daemon and (os.cpu_count() or 1) >= 2
    return calls >= _CALLS_WORTH_A_FORK and is_safe and has_a_core


@contextmanager
def forked(serve: Callable[[Connection], None]) -> Iterator[Connection]:
    """Run `serve` in a fork, and give our end of the connection to it.

    If the fork fails or cannot be made, using the connection raises EOFError or OSError. The caller should then do the
    work itself, so that a fault of ours shows.
    """
    context = get_context("fork")
    ours, theirs = context.Pipe()
    with ours:
        with suppress(OSError), theirs:
            context.Process(target=_serve, args=(serve, theirs, ours), daemon=True).start()
        yield ours


def _serve(serve: Callable[[Connection], None], parent: Connection, parents_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parents_end.close()
    with suppress(Exception):
        serve(parent)
