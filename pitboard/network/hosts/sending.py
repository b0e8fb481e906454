"""Which of this machine's calls and plan readings the other end lacks."""

from collections.abc import Iterator
from zlib import crc32

from pitboard import __version__
from pitboard.board.meters import FIT_SECONDS
from pitboard.ledger import host_calls, plan_history, queries
from pitboard.ledger.host_calls import HostSession, own_roots
from pitboard.ledger.sources import accounts_by_root
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.messages import AccountReadings, CallsNews, CallsPart, Known, ReadingsNews

_CALLS_A_LINE = 5000
_AMENDED_SECONDS = 900  # how far back a running session's calls still change


class CallSender:
    def __init__(self, known: Known) -> None:
        self._since, self._marks = known.since, known.marks
        self._sent_until: dict[str, float] = {}
        self._readings = ReadingsNews(())

    def news(self, workspace: Workspace) -> Iterator[CallsNews | ReadingsNews]:
        """The calls come first, or a rise of the meter would look like use elsewhere."""
        parts: list[CallsPart] = []
        size = 0
        for part in self._parts(workspace):
            parts.append(part)
            if (size := size + len(part.calls) + 1) >= _CALLS_A_LINE:
                yield CallsNews(tuple(parts))
                parts, size = [], 0
        if parts:
            yield CallsNews(tuple(parts))
        accounts = accounts_by_root(workspace.config)
        found = plan_history.readings(workspace.ledger, accounts, workspace.clock() - FIT_SECONDS)
        readings = ReadingsNews(tuple(AccountReadings(*owner, tuple(each)) for (owner, _), each in found.items()))
        if readings != self._readings:
            self._readings = readings
            yield readings

    def _parts(self, workspace: Workspace) -> Iterator[CallsPart]:
        """A session is sent whole at first. After that only its end is, and its mark is withheld until next time."""
        accounts, own = accounts_by_root(workspace.config), own_roots()
        prices = crc32(repr((__version__, workspace.config.prices)).encode())
        rows, sent_until = queries.sessions(workspace.ledger, self._since), self._sent_until
        for row in rows:
            account = accounts.get(row.root, "")
            if self._marks.get(row.id) == (mark := f"{row.revision} {row.last_at} {prices} {account}".strip()):
                continue
            since = max(0, sent_until.get(row.id, 0) - _AMENDED_SECONDS)
            calls = host_calls.priced_calls(workspace.ledger, workspace.prices, row.id, since)
            session = HostSession(row.id, row.provider, account, row.root in own, "")
            for start in range(0, len(calls) or 1, _CALLS_A_LINE):
                is_whole = not since and start + _CALLS_A_LINE >= len(calls)
                piece = tuple(calls[start : start + _CALLS_A_LINE])
                yield CallsPart(session._replace(mark=mark if is_whole else ""), None if start else since, piece)
            self._marks[row.id] = mark
        self._sent_until = {row.id: row.last_at or 0 for row in rows}
