"""Working something out from the ledger on another core, while this process does other work."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TypeVar

from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.support import forks
from pitboard.system import SYSTEM

Result = TypeVar("Result")


@contextmanager
def meanwhile(workspace: Workspace, work: Callable[[Workspace], Result]) -> Iterator[Callable[[], Result]]:
    """Begin the work, and give a function that waits for its result, or does the work if no fork pays.

    A fork gives the workspace a new connection, so nothing may hold the old one.
    """
    if not SYSTEM.has_sqlite_in_forks or not forks.would_help(queries.calls_stored(workspace.ledger)):
        yield partial(work, workspace)
        return

    def serve(parent: Connection) -> None:
        workspace.reopen()
        parent.send(work(workspace))

    def result() -> Result:
        with suppress(EOFError, OSError):
            sent: Result = helper.recv()
            return sent
        return work(workspace)

    with ExitStack() as stack:
        if not workspace.detached:
            workspace.ledger.close()  # SQLite's locks on a file do not survive a fork.
        helper = stack.enter_context(forks.forked(serve))
        workspace.reopen()
        yield result
