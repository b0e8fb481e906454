"""Reading a session's steps from its logs, each with the place from which it can be read again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from pitboard.parsers.base import MALFORMED, Format, Json, load
from pitboard.parsers.lines import lines
from pitboard.parsers.mutable_logs import open_as_lines
from pitboard.parsers.steps import Step


class Place(NamedTuple):
    path: str
    position: int  # of a line


class StepReader:
    """The steps of some files, read as one conversation. `place` is that of the step that was given last."""

    def __init__(self, log: Format, parts: Iterable[tuple[str, int | None]], start: int = 0, ends_at: str = "") -> None:
        """Read from `start`. `ends_at` is the id of the live conversation's last message, if that is known."""
        self._log = log
        self._ends_at = ends_at
        self._parts = list(parts)
        self._start = start
        self._path, self._position = "", start
        self.end = start  # of the last whole record
        self.oversized: list[tuple[Place, int]] = []  # lines too long to hold, with their lengths

    @property
    def place(self) -> Place:
        return Place(self._path, self._position)

    def __iter__(self) -> Iterator[Step]:
        return self._log.steps(self._records())

    def again(self) -> "StepReader":
        """Return a reader of just what this one has read, without what has been appended since."""
        parts = [*self._parts[:-1], (self._path, self.end)]
        return StepReader(self._log, parts, self._start, self._ends_at)

    def _records(self) -> Iterator[Json]:
        for path, stop in self._parts:
            self._path = path
            with open_as_lines(self._log, path) as file:
                self.end = file.seek(self._start)
                for line, end, terminated in lines(file):
                    if stop is not None and self.end >= stop:
                        break
                    try:
                        record = load(line) if line else None
                    except MALFORMED:
                        record = None
                    if record is None and not terminated:
                        break  # still being written
                    self._position, self.end = self.end, end
                    if record is not None:
                        yield record
                    elif line is None:
                        self.oversized.append((self.place, end - self._position))
        if self._ends_at and self._log.ending_at:
            yield self._log.ending_at(self._ends_at)


def steps_in(log: Format, file: BinaryIO, position: int) -> list[Step]:
    """Return what the record at this position says by itself."""
    file.seek(position)
    with suppress(*MALFORMED, StopIteration):
        return list(log.steps([load(next(lines(file))[0] or b"")]))
    return []


def steps_at(log: Format, place: Place) -> list[Step]:
    """Return what the record at this place says by itself, or nothing if the log has gone."""
    with suppress(OSError), open_as_lines(log, place.path) as file:
        return steps_in(log, file, place.position)
    return []
