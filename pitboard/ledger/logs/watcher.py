"""File events. They only say where to look first: poller.py finds whatever they miss."""

import os
from collections import deque
from collections.abc import Callable, Container, Iterable
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

LOST = ""  # in place of a path: events were dropped, so anything may have changed
# Not opens and closes, which our own reads would cause.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, wake: Callable[[], None]) -> None:
        self.problem = ""
        self._wake = wake
        self._paths: deque[str] = deque()
        self._watches: dict[str, tuple[tuple[int, int], ObservedWatch | None]] = {}
        self._observer = Observer()
        self._observer.start()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        lost = isinstance(event, events.EventsLostEvent)
        self._paths.append(LOST if lost else os.fsdecode(event.dest_path or event.src_path))
        self._wake()

    def take(self) -> set[str]:
        return {self._paths.popleft() for _ in range(len(self._paths))}

    def watch(self, folders: Iterable[str], flat: Container[str] = ()) -> None:
        """Call it often: a folder may appear late, or be removed and made again.

        The subfolders of those in `flat` are left out.
        """
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for folder in folders:
            try:
                status = os.stat(folder)
            except OSError:
                continue
            identity = status.st_dev, status.st_ino
            known, watch = self._watches.get(folder, (None, None))
            if known == identity and (watch is None or watch in alive):
                continue
            if watch:
                with suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
            self._watches[folder] = identity, self._schedule(folder, recursive=folder not in flat)

    def _schedule(self, folder: str, recursive: bool) -> ObservedWatch | None:
        try:
            return self._observer.schedule(self, folder, recursive=recursive, event_filter=_WANTED)
        except OSError as error:
            self.problem = f"no file events ({error.strerror or error}), so updates take a few seconds"
            return None

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
