"""What the ledger knows of each agent type's launches in one project."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read import queries
from pitboard.ledger.read.analysis import FileUse, conversation_calls, subagent_file_uses, subagent_types
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.parsers.events import Call
from pitboard.providers.definitions.documents import real
from pitboard.providers.definitions.folders import Folders
from pitboard.providers.definitions.project import MAIN

WEEK = 7 * 86_400
USUAL_WEEKS = 4
START_UP_CALLS = 3


@dataclass
class Launch:
    calls: list[Call] = field(default_factory=list)
    start_up_reads: set[Path] = field(default_factory=set)


@dataclass
class TypeUsage:
    launches: list[Launch]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for launch in self.launches for call in launch.calls]

    @cached_property
    def model(self) -> str:
        return Counter(call.model for call in self.calls).most_common(1)[0][0]

    @property
    def longest(self) -> int:
        return max(len(launch.calls) for launch in self.launches)

    @property
    def first_call_tokens(self) -> int:
        return round(median(launch.calls[0].context for launch in self.launches))

    @property
    def first_call_cache_read(self) -> int:
        return round(median(launch.calls[0].cache_read for launch in self.launches))

    @cached_property
    def start_up_reads(self) -> Counter[Path]:
        """Count how many launches read each file."""
        return Counter(path for launch in self.launches for path in sorted(launch.start_up_reads))

    def habits(self) -> list[Path]:
        """Return the files that it reads whatever its task."""
        enough = max(2, len(self.launches) / 2)
        return [path for path, launches in self.start_up_reads.most_common() if launches >= enough]


class LaunchHistory(NamedTuple):
    usage: dict[str, TypeUsage]
    first: float | None = None
    last: float | None = None
    sessions: tuple[SessionRow, ...] = ()  # of any time

    @property
    def weeks(self) -> float:
        """Return the length of the history in weeks: at least one, so that a busy afternoon is not multiplied up."""
        return max(1, ((self.last or 0) - (self.first or 0)) / WEEK)


def _resolved(path: str, folders: Folders) -> Path:
    return folders.original(real(Path(path.replace("\0", ""))))


def read_history(ledger: Ledger, folders: Folders, period: Scope) -> LaunchHistory:
    """Read the launches of sessions in or below the directory.

    Without a start, it covers the four weeks up to their latest call.
    """
    rows = [row for row in queries.sessions(ledger) if period.provider in (None, row.provider)]
    starts = {row.cwd for row in rows if row.cwd and os.path.isabs(row.cwd)}
    inside = {cwd for cwd in starts if _resolved(cwd, folders).is_relative_to(folders.directory)}
    sessions = tuple(row.id for row in rows if row.cwd in inside)
    scope = Scope(period.since, period.until, sessions=sessions)
    if scope.since is None:
        scope = scope._replace(since=(queries.first_and_last(ledger, scope)[1] or 0) - USUAL_WEEKS * WEEK)
    types = subagent_types(ledger, sessions)
    launches: dict[str, Launch] = {}
    by_type: dict[str, list[Launch]] = defaultdict(list)
    for call in conversation_calls(ledger, scope):
        # A subagent keeps its id when it outlives a /clear, so its launch is not told by the session.
        if (key := call.thread or call.session) not in launches:
            launches[key] = Launch()
            if (kind := types.get(call.thread) if call.thread else MAIN) and kind != "Warmup":
                by_type[kind].append(launches[key])
        launches[key].calls.append(call)
    _add_reads(launches, subagent_file_uses(ledger, scope._replace(until=None)), folders)
    if not by_type:
        return LaunchHistory({})
    times = [launch.calls[end].at for launch in launches.values() for end in (0, -1)]
    usage = {kind: TypeUsage(each) for kind, each in by_type.items()}
    return LaunchHistory(usage, min(times), max(times), tuple(row for row in rows if row.cwd in inside))


def _add_reads(launches: dict[str, Launch], uses: list[FileUse], folders: Folders) -> None:
    edited = {(use.thread, use.path) for use in uses if use.is_edit}  # an edit needs its read
    for use in uses:
        launch = launches.get(use.thread)
        is_early = launch and any(early.id == use.call for early in launch.calls[:START_UP_CALLS])
        if launch and is_early and os.path.isabs(use.path) and (use.thread, use.path) not in edited:
            launch.start_up_reads.add(_resolved(use.path, folders))
