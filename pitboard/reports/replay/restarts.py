"""How large a session would be after a rotation."""

from collections import defaultdict
from statistics import median_low
from typing import NamedTuple

from pitboard.ledger import queries
from pitboard.ledger.links import links_in, sizes_around
from pitboard.ledger.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.usage.payback import LARGEST_FRESH_START, restart_size

_RESUMED_FROM = 2  # times the project's usual start


class Restart(NamedTuple):
    size: int
    expected: int  # what the budgets take it to be, until a first rotation has measured it
    fixed_start: int


class Restarts:
    """A session's own first call shows its fixed start only if it began fresh. Otherwise its fellows' do."""

    def __init__(self, workspace: Workspace) -> None:
        self.assume = workspace.config.rotation
        links = links_in(workspace.ledger, Scope())
        self._rotated = {link.new for link in links if not link.in_place}
        sizes = (sizes_around(workspace.ledger, link) for link in links if link.in_place)
        self._after_in_place = {each.link.new: each.after for each in sizes if each.after}  # the latest of each
        starts: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for row in queries.sessions(workspace.ledger):
            if row.start_context and row.start_context <= LARGEST_FRESH_START and row.id not in self._rotated:
                starts[row.provider, row.project].append(row.start_context)
                starts[row.provider, None].append(row.start_context)
        self._usual = {key: median_low(each) for key, each in starts.items()}

    def of(self, session: SessionRow) -> Restart:
        own = session.start_context
        if own and session.id in self._rotated:  # measured, handoff included
            size = own + self.assume.reread_tokens
            return Restart(size, size, max(0, own - self.assume.handoff_tokens))
        usual = self._usual.get((session.provider, session.project)) or self._usual.get((session.provider, None))
        fresh = own and usual and own <= min(LARGEST_FRESH_START, usual * _RESUMED_FROM)
        size = restart_size(own if fresh else usual, self.assume)
        fixed_start = size - self.assume.handoff_tokens - self.assume.reread_tokens
        if measured := self._after_in_place.get(session.id):
            size = measured + self.assume.reread_tokens
        return Restart(size, restart_size(own, self.assume), fixed_start)
