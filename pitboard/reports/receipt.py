"""What rotating has saved, and when: each rotation's saving, less handoffs, rebuilds, re-reading and undos."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from zlib import crc32

from pitboard.ledger.read import queries, rotations
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.read.rotations import Link
from pitboard.ledger.workspace import Workspace
from pitboard.reports.rotation_savings import Dropped, Entry, RotationSaving, handoff_cost, saving_of
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import PlanWeights

_KEPT_SECONDS = 30 * 86_400


class _Known(NamedTuple):
    """A rotation's saving as it was last worked out, which takes reading all the tools of its session."""

    basis: str
    saving: RotationSaving | None


_FILES = StateFiles("rotation-savings", _Known)


def by_payer(
    workspace: Workspace,
    since: float,
    weights_of: Callable[[SessionRow], PlanWeights | None],
    account_of: Callable[[SessionRow], PlanAccount],
) -> dict[PlanAccount | None, list[Entry]]:
    """Return the entries since then by the account whose plan pays. None is for all that no plan pays for."""
    weights_of = cache(weights_of)  # It looks for a file, and one session has many entries.
    found: dict[PlanAccount | None, list[Entry]] = {}
    for row, entry in entries(workspace, since, weights_of):
        found.setdefault(account_of(row) if weights_of(row) else None, []).append(entry)
    return found


def entries(
    workspace: Workspace, since: float, weights_of: Callable[[SessionRow], PlanWeights | None]
) -> Iterator[tuple[SessionRow, Entry]]:
    """Yield each gain and loss since then with its session. It is a weight on a plan, and otherwise dollars."""
    ledger = workspace.ledger

    def counting(row: SessionRow) -> tuple[Workspace, float | None]:
        weights = weights_of(row)
        if not weights:
            return workspace, None
        return replace(workspace, prices=workspace.prices.weighed(weights.read.value)), weights.read.value

    paid_for: set[str] = set()
    links = rotations.of_agents_active_since(ledger, since)
    undone = {link.handoff for link in links if link.is_undo}
    last_in_session = {link.old: link for link in links}
    standing: dict[str, Dropped] = {}  # by session
    for link in links:
        row = queries.session(ledger, link.new) or queries.session(ledger, link.old)
        if not row:
            continue
        own, read_weight = counting(row)
        if link.is_undo:
            found = _cost_of_undo(own, link)
        else:
            is_over = last_in_session.get(link.new, link).at > link.at
            earlier = standing.get(link.old, Dropped())
            basis = repr(
                [is_over or row.revision, link.handoff in undone, read_weight, earlier, workspace.config.prices]
            )
            saving = _saving(own, link, row.provider, earlier, basis)
            standing[link.new] = saving.dropped if saving else earlier
            paid_for.update(saving.forks if saving else ())
            found = _of_rotation(own, link, saving)
        yield from ((row, entry) for entry in found if entry.at >= since)
    # A handoff is paid for even if its rotation failed, or no call has followed it.
    for fork in rotations.handoff_calls(ledger, since):
        if fork.id not in paid_for and (row := queries.session(ledger, fork.session)):
            yield row, Entry(fork.at, -counting(row)[0].prices.cost(fork).total)


def _saving(workspace: Workspace, link: Link, provider: str, earlier: Dropped, basis: str) -> RotationSaving | None:
    if workspace.detached:
        return saving_of(workspace, link, provider, earlier)
    key = f"{link.at:.0f}-{crc32(link.new.encode()):08x}"
    known = _FILES.load(workspace.home, key)
    if not known or known.basis != basis:
        known = _Known(basis, saving_of(workspace, link, provider, earlier))
        with suppress(OSError):
            _FILES.save(workspace.home, key, known)
    return known.saving


def _of_rotation(workspace: Workspace, link: Link, saving: RotationSaving | None) -> list[Entry]:
    if saving:
        return list(saving.entries)
    before = None if link.in_place else rotations.last_call_before(workspace.ledger, link)
    return [Entry(link.at, -handoff_cost(workspace, before))] if before else []


def _cost_of_undo(workspace: Workspace, undo: Link) -> list[Entry]:
    """Return what the restored conversation paid to be cached again."""
    first = rotations.first_call_after(workspace.ledger, undo)
    if not first:
        return []
    rates = workspace.prices.rates_of(first)
    sending = rates.of_sending(first.input, first.cache_write, first.write_1h)
    return [Entry(first.at, (first.input + first.cache_write) * rates.read - sending)]


def prune(home: Home) -> None:
    _FILES.prune(home, _KEPT_SECONDS)
