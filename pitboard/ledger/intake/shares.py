"""Dividing a scan among processes, so that they end together however fast each of them runs.

The work is cut into batches, whose numbers wait in a pipe. A process takes the next number when it is free.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import NamedTuple

from pitboard.ledger.intake.ingest import Batch, Job, unread_in
from pitboard.ledger.intake.question import Question

_BATCHES = 100  # of each kind of work, so that every number fits in one byte
_KEPT_IN_ORDER = 25  # batches


class Batches(NamedTuple):
    to_read: list[Batch]
    to_survey: list[Batch]
    question: Question | None  # for which the survey is made

    @classmethod
    def of(cls, to_read: list[Job], to_survey: Sequence[Job] = (), question: Question | None = None) -> "Batches":
        return cls(_cut(to_read), _cut(list(to_survey)), question)

    @contextmanager
    def queued(self) -> Iterator[int]:
        """Give a file descriptor from which each batch's number can be read once."""
        queue, filling = os.pipe()
        with open(filling, "wb") as file:
            file.write(bytes(range(len(self.to_read) + len(self.to_survey))))
        try:
            yield queue
        finally:
            os.close(queue)


def _cut(jobs: list[Job]) -> list[Batch]:
    """Cut jobs into batches of about one size.

    The first keep their order, so that the newest sessions reach the screen first. Of the others the largest go
    first, so that no process is left alone with a large log at the end.
    """
    batches: list[list[Job]] = [[] for _ in range(_BATCHES)]
    total = unread_in(jobs) + 1
    before = 0
    for job in jobs:
        batches[before * _BATCHES // total].append(job)
        before += job.unread
    batches[_KEPT_IN_ORDER:] = sorted(batches[_KEPT_IN_ORDER:], key=unread_in, reverse=True)
    starts = accumulate(map(unread_in, batches), initial=0)
    return [Batch(start, batch) for start, batch in zip(starts, batches, strict=False) if batch]


class Share:
    """The work that one process takes. It must have taken all that it reads before it asks what to survey."""

    def __init__(self, batches: Batches, queue: int) -> None:
        self._batches = batches
        self._queue = queue
        self._next = self._take()

    def _take(self) -> int | None:
        number = os.read(self._queue, 1)
        return number[0] if number else None

    def to_read(self) -> Iterator[Batch]:
        while self._next is not None and self._next < len(self._batches.to_read):
            yield self._batches.to_read[self._next]
            self._next = self._take()

    def to_survey(self) -> Iterator[Job]:
        while self._next is not None:
            yield from self._batches.to_survey[self._next - len(self._batches.to_read)].jobs
            self._next = self._take()
