"""Reading finished rotations."""

import math
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import LAST_WORDS_SECONDS, Scope

_COLUMNS = "old, new, at, cause, handoff"


class Link(NamedTuple):
    """A finished rotation."""

    old: str
    new: str
    at: float
    cause: str
    handoff: str

    @property
    def in_place(self) -> bool:
        return self.old == self.new

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"method": "in_place" if self.in_place else "new_session"}


class LinkSizes(NamedTuple):
    """A rotation, with the context on either side of it."""

    link: Link
    calls: int  # of the conversation that it ended
    before: int | None
    after: int | None


def links_in(ledger: Ledger, scope: Scope) -> list[Link]:
    """By the time of the rotation and the session that it ended; the oldest first."""
    where, parameters = scope._replace(since=None).where()
    query = f"SELECT {_COLUMNS} FROM (SELECT *, old AS session FROM rotations) WHERE {where} AND at >= ? ORDER BY at"
    return [Link(*row) for row in ledger.execute(query, (*parameters, scope.since or 0))]


def chain(ledger: Ledger, session: str) -> tuple[Link, ...]:
    """The rotations that led to a session, oldest first."""
    links: list[Link] = []
    query = f"SELECT {_COLUMNS} FROM rotations WHERE new = ? AND at < ? ORDER BY at DESC LIMIT 1"
    while row := ledger.execute(query, (session, links[-1].at if links else math.inf)).fetchone():
        links.append(Link(*row))
        session = links[-1].old
    return tuple(reversed(links))


def successors(ledger: Ledger) -> dict[str, str]:
    """Map each session that a rotation has replaced to the session that took its place.

    One that was used again afterwards is left out, since it is an agent of its own.
    """
    return dict(
        ledger.execute(
            f"""SELECT old, new FROM rotations LEFT JOIN sessions ON id = old
                WHERE new != old AND at + {LAST_WORDS_SECONDS} > ifnull(last_at, 0) ORDER BY at"""
        )
    )


def first_sessions(ledger: Ledger) -> dict[str, str]:
    """For each session that a rotation began, the one with which its agent began."""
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
