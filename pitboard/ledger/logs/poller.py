"""Finding changed logs by `stat` alone: recent ones often, and all of them rarely."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator

from pitboard.ledger.logs.sources import LogFile, Source, accepts, look_at, walk
from pitboard.parsers.mutable_logs import WAL
from pitboard.providers.registry import PROVIDERS

_MOST_HOT = 100  # files, and again folders, so that a round costs the same however long the history
_SHORTEST_REST = 30
_REST_PER_SECOND_OF_SWEEP = 1500  # sweeps take under 0.1% of a core
_CLOCK_JUMP = 10
_COARSEST_MTIME_NS = 2 * 10**9


def _mtime(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0


class Poller:
    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self._files: dict[str, LogFile] = {}
        self._folders: dict[str, tuple[Source, int]] = {}  # with the time of their last change, -1 if not settled
        self._held_open: dict[Source, tuple[list[str], list[LogFile]]] = {}  # sessions, and their logs as last seen
        self._next_sweep = 0.0
        self._clock_offset = time.time() - time.monotonic()

    def sweep_soon(self) -> None:
        self._next_sweep = 0

    @property
    def sweep_is_due(self) -> bool:
        """Tell whether to look at every log.

        That is also due after sleep or a step of the clock, when events and times cannot be trusted.
        """
        jumped = abs(time.time() - time.monotonic() - self._clock_offset) > _CLOCK_JUMP
        return jumped or time.monotonic() >= self._next_sweep

    def everything(self) -> Iterator[LogFile]:
        began, cpu = time.time_ns(), time.thread_time()
        self._clock_offset = time.time() - time.monotonic()
        newest: list[tuple[int, str, LogFile]] = []
        projects: dict[str, tuple[int, Source]] = {}
        for source in self.sources:
            for log in walk(source):
                (heapq.heappush if len(newest) < _MOST_HOT else heapq.heappushpop)(
                    newest, (log.mtime_ns, log.path, log)
                )
                top, nested, _ = log.path[len(source.path) + 1 :].partition(os.sep)
                if nested and log.mtime_ns > projects.get(folder := os.path.join(source.path, top), (0,))[0]:
                    projects[folder] = log.mtime_ns, source
                yield log
        self._files, self._folders = {}, {}
        for source in self.sources:
            self._track_folder(source.path, source, began)
        for folder in heapq.nlargest(_MOST_HOT, projects, key=lambda name: projects[name][0]):
            self._track_folder(folder, projects[folder][1], began)
        for *_, log in newest:
            self._track(log, began)
        rest = (time.thread_time() - cpu) * _REST_PER_SECOND_OF_SWEEP
        self._next_sweep = time.monotonic() + max(_SHORTEST_REST, rest)

    def recent(self) -> list[LogFile]:
        """Return what has changed among the newest logs and their folders, without an event to say so."""
        began, found = time.time_ns(), []
        for path, known in list(self._files.items()):
            log = look_at(path, known.source)
            if log is None:
                del self._files[path]
            elif log != known:  # a folder of the same name holds its subagents
                found += [log, *walk(log.source, os.path.splitext(path)[0])]
        for folder, (source, mtime) in list(self._folders.items()):
            if _mtime(folder) != mtime:
                del self._folders[folder]
                self._track_folder(folder, source, began)
                found += walk(source, folder)
        seen = {log.path for log in found}
        found += [log for log in self._changed_while_open() if log.path not in seen]
        return self._noted(found, began)

    def _changed_while_open(self) -> Iterator[LogFile]:
        """Yield the changed logs that an agent keeps open, however old. On macOS, writing to one raises no event."""
        for source in self.sources:
            if source.format not in PROVIDERS:
                continue
            sessions = PROVIDERS[source.format].sessions_held_open(source.root)[:_MOST_HOT]
            known_sessions, known = self._held_open.get(source, ([], []))
            if set(sessions) <= set(known_sessions):
                logs = list(filter(None, (look_at(log.path, source) for log in known)))
            else:
                logs = list(walk(source))
            logs = [log for log in logs if any(session in os.path.basename(log.path) for session in sessions)]
            self._held_open[source] = sessions, logs
            yield from (log for log in logs if log not in known and log != self._files.get(log.path))

    def at(self, paths: Iterable[str]) -> list[LogFile]:
        """Return the logs that events point to."""
        began, found = time.time_ns(), []
        for path in {path.removesuffix(WAL) for path in paths}:
            source = next((s for s in self.sources if path == s.path or path.startswith(s.path + os.sep)), None)
            if not source:
                continue
            if (path == source.path or accepts(source, path)) and (log := look_at(path, source)):
                found.append(log)
            else:
                found += walk(source, path)
        return self._noted(found, began)

    def _noted(self, found: list[LogFile], began: int) -> list[LogFile]:
        if found:
            found += self._beside(found)
            known = self._files | {log.path: log for log in found}
            self._files = {}
            for log in heapq.nlargest(_MOST_HOT, known.values(), key=lambda log: log.mtime_ns):
                self._track(log, began)
        return found

    def _beside(self, found: list[LogFile]) -> list[LogFile]:
        """Look at the single files of the same homes. A database's journal lies where no event tells of it."""
        homes, paths = {log.source.root for log in found}, {log.path for log in found}
        sources = (source for source in self.sources if source.root in homes and source.path not in paths)
        return list(filter(None, (look_at(source.path, source) for source in sources)))

    def _track(self, log: LogFile, began: int) -> None:
        self._files[log.path] = log
        folder = log.path
        while len(folder := folder.rpartition(os.sep)[0]) > len(log.source.path) and folder not in self._folders:
            self._track_folder(folder, log.source, began)

    def _track_folder(self, folder: str, source: Source, began: int) -> None:
        """Remember a folder's time.

        A folder that changed about when it was read may have changed again unseen, so it is read once more.
        """
        mtime = _mtime(folder)
        unsettled = began - _COARSEST_MTIME_NS < mtime < time.time_ns() + _COARSEST_MTIME_NS
        self._folders[folder] = source, -1 if unsettled else mtime
