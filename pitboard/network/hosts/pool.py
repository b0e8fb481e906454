"""The connections to all hosts, on one thread that nothing else waits for."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from pitboard.network.hosts import operations
from pitboard.network.hosts.connection import Connection, HostState
from pitboard.network.hosts.messages import Frame, OpenScreen, ScreenInput, Watch
from pitboard.support.config import Host
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_Result = TypeVar("_Result")


class Hosts:
    """Runs the connections on an event loop of its own. Any thread may call its methods."""

    def __init__(self, home: Home, watch: Watch, changed: Callable[[], None] = lambda: None) -> None:
        self._home = home
        self._watch = watch
        self._changed = changed
        self._connections: dict[str, Connection] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="hosts", daemon=True)
        self._thread.start()

    def states(self) -> dict[str, HostState]:
        return {name: connection.state for name, connection in sorted(self._connections.items())}

    def connect(self, hosts: dict[str, Host], since: float | None) -> None:
        """Connect to these hosts, and drop all others. A host whose settings are as before keeps its connection."""

        async def change() -> None:
            kept = {name: each for name, each in self._connections.items() if hosts.get(name) == each.host}
            dropped = [self._tasks.pop(name) for name in self._connections.keys() - kept.keys()]
            for name in hosts.keys() - kept.keys():
                kept[name] = Connection(name, hosts[name], self._home, self._watch, since, self._changed)
                self._tasks[name] = asyncio.create_task(kept[name].stay_connected())
            self._connections = kept
            for task in dropped:
                task.cancel()
            await asyncio.gather(*dropped, return_exceptions=True)

        self._wait_for(change())

    def watch(self, watch: Watch) -> None:
        if watch != self._watch:
            self._watch = watch
            for connection in self._connections.values():
                self._loop.call_soon_threadsafe(connection.watch, watch)

    def settle(self, patience: float) -> None:
        """Wait until every host has sent what it was asked for once, or has a fault."""

        async def together() -> None:
            await asyncio.gather(*(connection.settle(patience) for connection in self._connections.values()))

        self._wait_for(together())

    def run(self, host: str, operation: Callable[..., _Result], *arguments: object, patience: float = 60) -> _Result:
        """Have a host perform an operation, and return its result. This blocks for up to `patience` seconds."""
        asking = self._connection(host).ask(operations.name_of(operation), operations.to_send(arguments), patience)
        result: _Result = operations.read_result(operation, host, self._wait_for(asking))
        return result

    def open_screen(self, host: str, asked: OpenScreen, show: Callable[[Frame | None], object]) -> int:
        return self._wait_for(self._connection(host).open_screen(asked, show))

    def send(self, host: str, given: ScreenInput) -> None:
        if connection := self._connections.get(host):
            self._loop.call_soon_threadsafe(connection.send, given)

    def close(self) -> None:
        self.connect({}, None)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _connection(self, host: str) -> Connection:
        if connection := self._connections.get(host):
            return connection
        raise PitboardError(f"{host} is no longer in the config.")

    def _wait_for(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        if self._loop.is_closed():
            work.close()
            raise PitboardError("The connections to other hosts are closed.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@contextmanager
def asked_once(
    home: Home, configured: dict[str, Host], watch: Watch, since: float | None = None, patience: float = 10
) -> Iterator[Hosts]:
    """Connect for the length of a command, and yield once every host has answered or has a fault."""
    with closing(Hosts(home, watch)) as hosts:
        hosts.connect(configured, since)
        hosts.settle(patience)
        yield hosts
