"""Reading whole sessions for analysis, a thread at a time and in order.

They come as columns: over a long history, a Python object for each call takes twice as long.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from pitboard.ledger.database import Ledger
from pitboard.ledger.sums import UNCOUNTED
from pitboard.parsers.events import SIDE, TOTALS_THREAD, Call, TimelineEvent

_OF_SESSION = "WHERE session = ? AND at < ? ORDER BY at"
_CALLS = f"""SELECT CASE WHEN NOT counts THEN '{TOTALS_THREAD}' WHEN context THEN thread ELSE '{SIDE}empty' END,
    id, at, model, effort, fast, us_only, input, output, cache_read, cache_write, write_1h, context, epoch, stop = '',
    searches, stated_usd, is_local, {UNCOUNTED} FROM calls {_OF_SESSION}"""
_TOOLS = f"SELECT thread, call, at, name, kind, target, digest, ifnull(result_size, 0), failed FROM tools {_OF_SESSION}"
_PACKED_TOOLS = f"SELECT thread, id, at, tools FROM calls {_OF_SESSION}"
_TIMELINE = f"SELECT {', '.join(TimelineEvent._fields)} FROM marks {_OF_SESSION}"


class CallColumns(NamedTuple):
    id: Sequence[str]
    at: Sequence[float]
    model: Sequence[str]
    effort: Sequence[str]
    fast: Sequence[bool]
    us_only: Sequence[bool]
    input: Sequence[int]
    output: Sequence[int]
    cache_read: Sequence[int]
    cache_write: Sequence[int]
    write_1h: Sequence[int]
    context: Sequence[int]
    epoch: Sequence[int]
    unfinished: Sequence[bool]
    searches: Sequence[int]
    stated_usd: Sequence[float]
    is_local: Sequence[bool]
    uncounted: Sequence[bool]

    def call(self, index: int) -> Call:
        """Return one of them, with the fields that its price depends on."""
        own = {name: getattr(self, name)[index] for name in self._fields if name in Call._fields}
        return Call(session="", thread="", rank=0, **own)


class ToolColumns(NamedTuple):
    call: Sequence[str] = ()  # the id of the call that made it
    at: Sequence[float] = ()
    name: Sequence[str] = ()
    kind: Sequence[str] = ()
    target: Sequence[str] = ()
    digest: Sequence[int] = ()
    size: Sequence[int] = ()  # of its result, in characters
    failed: Sequence[bool] = ()


def calls_by_thread(ledger: Ledger, session: str, until: float) -> dict[str, CallColumns]:
    return {name: CallColumns(*columns) for name, columns in _by_thread(ledger.execute(_CALLS, (session, until)))}


def tools_by_thread(ledger: Ledger, session: str, until: float) -> dict[str, ToolColumns]:
    """Not from `all_tools`, which takes three times as long to unpack them."""
    rows = ledger.execute(_TOOLS, (session, until)).fetchall()
    rows += [
        (thread, call, at, name, kind, target, digest, size, failed)
        for thread, call, at, packed in ledger.execute(_PACKED_TOOLS, (session, until))
        if packed
        for _, name, kind, target, digest, _, size, failed in orjson.loads(packed)
    ]
    rows.sort(key=itemgetter(2))
    return {name: ToolColumns(*columns) for name, columns in _by_thread(rows)}


def timeline(ledger: Ledger, session: str, until: float) -> list[TimelineEvent]:
    return [TimelineEvent(*row) for row in ledger.execute(_TIMELINE, (session, until))]


def _by_thread(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[str, list[Any]]]:
    thread = itemgetter(0)
    for name, own in groupby(sorted(rows, key=thread), thread):
        _, *columns = zip(*own, strict=True)
        yield name, columns
