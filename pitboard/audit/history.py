"""What the ledger knows of each agent type's launches in one project."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from pitboard.audit.documents import real
from pitboard.ledger.database import Ledger
from pitboard.parsers.events import SIDE

MAIN = "main session"
WEEK = 7 * 86_400
USUAL_WEEKS = 4
START_UP_CALLS = 3

# A subagent keeps its id when it outlives a /clear, so its launch is not told by the session.
_LAUNCH = "iif(thread = '', session, thread)"
_OURS = "session IN (SELECT value FROM json_each(:sessions))"
_CALLS = f"""
    SELECT {_LAUNCH}, iif(thread = '', :main, type), calls.id, at, model,
           input, output, cache_read, cache_write, write_1h, context
    FROM calls LEFT JOIN (SELECT id AS thread, max(type) AS type FROM subagents WHERE {_OURS} GROUP BY id)
        USING (thread)
    WHERE {_OURS} AND at >= :since AND at < :until AND counts AND thread NOT LIKE '{SIDE}%'
    ORDER BY at"""
_FILES = f"""
    SELECT thread, call, kind, target FROM tools
    WHERE {_OURS} AND at >= :since AND thread != '' AND kind IN ('read', 'edit') AND NOT failed"""


class Call(NamedTuple):
    id: str
    at: float
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    write_1h: int
    context: int


@dataclass
class Launch:
    calls: list[Call] = field(default_factory=list)
    start_up_reads: set[Path] = field(default_factory=set)


@dataclass
class Usage:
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
        """How many launches read each file."""
        return Counter(path for launch in self.launches for path in sorted(launch.start_up_reads))

    def habits(self) -> list[Path]:
        """Files that it reads whatever its task."""
        enough = max(2, len(self.launches) / 2)
        return [path for path, launches in self.start_up_reads.most_common() if launches >= enough]


class History(NamedTuple):
    usage: dict[str, Usage]
    first: float | None = None
    last: float | None = None

    @property
    def weeks(self) -> float:
        """At least one, so that a busy afternoon is not multiplied up."""
        return max(1, ((self.last or 0) - (self.first or 0)) / WEEK)


def _resolved(path: str, directory: Path) -> Path:
    """The copy of a file in one of the directory's worktrees counts as the file."""
    found, worktrees = real(Path(path.replace("\0", ""))), directory / ".claude/worktrees"
    return directory.joinpath(*found.relative_to(worktrees).parts[1:]) if found.is_relative_to(worktrees) else found


def read_history(ledger: Ledger, directory: Path, since: float | None = None, until: float | None = None) -> History:
    """Of sessions in or below the directory. Without `since`, the four weeks up to their latest call."""
    rows = ledger.execute("SELECT cwd, json_group_array(id) FROM sessions WHERE agent = 'claude' GROUP BY cwd")
    places = ((_resolved(cwd, directory), ids) for cwd, ids in rows if cwd and cwd.startswith("/"))
    lists = [ids[1:-1] for place, ids in places if place.is_relative_to(directory)]
    values = {"sessions": f"[{','.join(lists)}]", "main": MAIN, "since": since, "until": until or float("inf")}
    if since is None:
        (latest,) = ledger.execute(f"SELECT max(at) FROM calls WHERE {_OURS} AND at < :until", values).fetchone()
        values["since"] = (latest or 0) - USUAL_WEEKS * WEEK
    launches: dict[str, Launch] = {}
    by_type: dict[str, list[Launch]] = defaultdict(list)
    for key, kind, *call in ledger.execute(_CALLS, values):
        if key not in launches:
            launches[key] = Launch()
            if kind and kind != "Warmup":
                by_type[kind].append(launches[key])
        launches[key].calls.append(Call(*call))
    _add_reads(launches, ledger.execute(_FILES, values).fetchall(), directory)
    if not by_type:
        return History({})
    times = [launch.calls[end].at for launch in launches.values() for end in (0, -1)]
    return History({kind: Usage(each) for kind, each in by_type.items()}, min(times), max(times))


def _add_reads(launches: dict[str, Launch], tools: list[tuple[str, str, str, str]], directory: Path) -> None:
    edited = {(thread, target) for thread, _, kind, target in tools if kind == "edit"}  # an edit needs its read
    for thread, call, _, target in tools:
        launch = launches.get(thread)
        is_early = launch and any(early.id == call for early in launch.calls[:START_UP_CALLS])
        if launch and is_early and target.startswith("/") and (thread, target) not in edited:
            launch.start_up_reads.add(_resolved(target, directory))
