"""Reading finished rotations, and what came before and after each."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read import activity
from pitboard.ledger.read.queries import Scope
from pitboard.parsers.events import HANDOFF_THREAD, UNDO_CAUSE, Call

_COLUMNS = "old, new, at, cause, handoff"
_EFFECT_COLUMNS = ", ".join(Call._fields)


class Link(NamedTuple):
    """A finished rotation, or the undoing of one. An undo has the handoff of the rotation that it took back."""

    old: str
    new: str
    at: float
    cause: str
    handoff: str

    @property
    def in_place(self) -> bool:
        return self.old == self.new

    @property
    def is_undo(self) -> bool:
        return self.cause == UNDO_CAUSE

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"method": "in_place" if self.in_place else "new_session"}


class LinkSizes(NamedTuple):
    """A rotation, with the context on either side of it."""

    link: Link
    calls: int  # of the conversation that it ended
    before: int | None
    after: int | None


def links_in(ledger: Ledger, scope: Scope) -> list[Link]:
    """Return the rotations in a scope, the oldest first. Each goes by its time and the session that it ended."""
    where, parameters = scope._replace(since=None).where()
    query = f"SELECT {_COLUMNS} FROM (SELECT *, old AS session FROM rotations) WHERE {where} AND at >= ? ORDER BY at"
    links = map(Link._make, ledger.execute(query, (*parameters, scope.since or 0)))
    return [link for link in links if not link.is_undo]


def of_agents_active_since(ledger: Ledger, since: float) -> list[Link]:
    """Return the rotations and undos since then, and those whose session has worked since, the oldest first."""
    query = f"""SELECT {_COLUMNS} FROM rotations WHERE at >= :since
                OR (SELECT last_at FROM sessions WHERE id = new) >= :since ORDER BY at"""
    return list(map(Link._make, ledger.execute(query, {"since": since})))


def count(ledger: Ledger) -> int:
    return int(ledger.execute("SELECT count(*) FROM rotations").fetchone()[0])


def handoff_calls(ledger: Ledger, since: float) -> list[Call]:
    """Return the forks in which handoffs were written."""
    query = f"""SELECT {_EFFECT_COLUMNS} FROM calls WHERE thread = :thread AND at >= :since
                AND session IN (SELECT id FROM sessions WHERE last_at >= :since)"""
    return [Call(*row) for row in ledger.execute(query, {"thread": HANDOFF_THREAD, "since": since})]


def standing(links: Iterable[Link]) -> list[Link]:
    """Return the rotations of a chain that have not been undone, the oldest first."""
    found: list[Link] = []
    for link in links:
        if link.is_undo:
            del found[-1:]
        else:
            found.append(link)
    return found


def is_undone(ledger: Ledger, link: Link) -> bool:
    query = "SELECT 1 FROM rotations WHERE cause = ? AND handoff = ? AND at > ?"
    return bool(ledger.execute(query, (UNDO_CAUSE, link.handoff, link.at)).fetchone())


def chain(ledger: Ledger, session: str) -> tuple[Link, ...]:
    """Return the rotations that led to a session, oldest first."""
    links: list[Link] = []
    query = f"SELECT {_COLUMNS} FROM rotations WHERE new = ? AND at < ? ORDER BY at DESC LIMIT 1"
    while row := ledger.execute(query, (session, links[-1].at if links else math.inf)).fetchone():
        links.append(Link(*row))
        session = links[-1].old
    return tuple(reversed(links))


def first_sessions(ledger: Ledger) -> dict[str, str]:
    """Map each session that a rotation began to the one with which its agent began."""
    first: dict[str, str] = {}
    for old, new in ledger.execute("SELECT old, new FROM rotations WHERE old != new ORDER BY at"):
        first[new] = first.get(old, old)
    return first


def sizes_around(ledger: Ledger, link: Link) -> LinkSizes:
    main = "FROM calls WHERE thread = '' AND counts AND session ="
    earlier = "(SELECT coalesce(max(at), 0) FROM rotations WHERE old = :old AND new = :old AND at < :at)"
    ended = f"{main} :old AND at > {earlier} AND at <= :until"
    calls, before, after = ledger.execute(
        f"""SELECT (SELECT count(*) {ended}), (SELECT context {ended} ORDER BY at DESC LIMIT 1),
                   (SELECT context {main} :new AND at > :since ORDER BY at LIMIT 1)""",
        link._asdict() | ({"until": link.at, "since": link.at} if link.in_place else {"until": math.inf, "since": 0}),
    ).fetchone()
    return LinkSizes(link, calls, before, after)


class RotationEffects(NamedTuple):
    last_before: Call | None
    after: list[Call]  # of the main thread, up to the next rotation or compaction
    read_again: dict[str, int]  # by call: characters of files that it read, and that the old conversation had held
    writing: list[Call]  # the handoff, where that was done in a fork and reported


def effects_of(ledger: Ledger, link: Link) -> RotationEffects:
    if link.is_undo:
        return RotationEffects(None, [], {}, [])
    before = last_call_before(ledger, link)
    began = link.at if link.in_place else 0
    (following,) = ledger.execute(
        "SELECT min(at) FROM rotations WHERE old = ? AND at > ?", (link.new, link.at)
    ).fetchone()
    first = ledger.execute(
        "SELECT epoch FROM calls WHERE session = ? AND thread = '' AND counts AND at > ? ORDER BY at LIMIT 1",
        (link.new, began),
    ).fetchone()
    if not first or not before:
        return RotationEffects(before, [], {}, [])
    until = following or float("inf")
    after = [call for call in activity.main_calls(ledger, link.new, began, until) if call.epoch == first[0]]
    rows = ledger.execute(
        """SELECT min(at), call, result_size FROM all_tools
           WHERE session = :new AND thread = '' AND at > :began AND at < :until AND kind = 'read' AND NOT failed
           AND result_size AND target != '' AND target IN (
               SELECT target FROM all_tools WHERE session = :old AND thread = '' AND at <= :ended
               AND kind IN ('read', 'edit')
           ) GROUP BY target""",
        {"new": link.new, "old": link.old, "began": began, "until": until, "ended": link.at},
    )
    read_again = dict.fromkeys((call.id for call in after), 0)
    for _, call, size in rows:
        if call in read_again:
            read_again[call] += size
    query = f"SELECT {_EFFECT_COLUMNS} FROM calls WHERE session = ? AND thread = ? AND at BETWEEN ? AND ?"
    span = before.at, after[0].at if after else link.at
    writing = [Call(*row) for row in ledger.execute(query, (link.old, HANDOFF_THREAD, *span))]
    return RotationEffects(before, [call for call in after if call.context], read_again, writing)


def last_call_before(ledger: Ledger, link: Link) -> Call | None:
    query = f"""SELECT {_EFFECT_COLUMNS} FROM calls WHERE session = ? AND thread = '' AND counts AND context AND at <= ?
                ORDER BY at DESC, rowid DESC LIMIT 1"""
    row = ledger.execute(query, (link.old, link.at)).fetchone()
    return Call(*row) if row else None


def first_call_after(ledger: Ledger, link: Link) -> Call | None:
    query = f"""SELECT {_EFFECT_COLUMNS} FROM calls WHERE session = ? AND thread = '' AND counts AND context AND at > ?
                ORDER BY at LIMIT 1"""
    row = ledger.execute(query, (link.new, link.at)).fetchone()
    return Call(*row) if row else None
