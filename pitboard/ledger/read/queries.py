"""Sessions and spend, grouped and filtered.

Costs are worked out here, not stored, so that a new price applies to all history.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any, NamedTuple

import orjson

from pitboard.ledger import sums
from pitboard.ledger.database import Ledger
from pitboard.support import naming
from pitboard.support.checkouts import project_name
from pitboard.support.errors import PitboardError
from pitboard.support.naming import Candidate
from pitboard.support.periods import SLICE_SECONDS
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

CHOSEN_TITLE = 3  # the `title_rank` of one that the user gave
LAST_WORDS_SECONDS = 60  # for which a session may still write after a rotation has replaced it


class Scope(NamedTuple):
    """Which rows of calls, tools or marks to take."""

    since: float | None = None
    until: float | None = None
    provider: str | None = None
    sessions: tuple[str, ...] | None = None

    def covers(self, at: float) -> bool:
        return (self.since is None or at >= self.since) and (self.until is None or at < self.until)

    def where(self) -> tuple[str, list[Any]]:
        """Return a condition on the columns `session` and `at`, and its parameters.

        Only the ledger's own modules use it.
        """
        rows = {"at >= ?": self.since, "at < ?": self.until}
        # Naming the sessions lets SQLite use the (session, at) indexes.
        owners = {"last_at >= ?": self.since, "agent = ?": self.provider}
        conditions = [condition for condition, value in rows.items() if value is not None]
        parameters: list[Any] = [value for value in rows.values() if value is not None]
        if owners := {condition: value for condition, value in owners.items() if value is not None}:
            conditions.append(f"session IN (SELECT id FROM sessions WHERE {' AND '.join(owners)})")
            parameters += owners.values()
        if self.sessions is not None:
            conditions.append("session IN (SELECT value FROM json_each(?))")
            parameters.append(orjson.dumps(self.sessions).decode())
        return " AND ".join(conditions) or "true", parameters


class SessionRow(NamedTuple):
    id: str
    provider: str
    root: str
    revision: int
    path: str | None = None
    cwd: str | None = None
    title: str | None = None
    started: float | None = None
    last_at: float | None = None
    activity: str | None = None
    epoch: int | None = None
    start_context: int | None = None
    window: int | None = None
    effort: str | None = None
    cache_ttl: int | None = None
    format: str | None = None
    branch: str | None = None

    @property
    def project(self) -> str:
        return project_name(self.cwd)

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def names(self) -> tuple[str, ...]:
        return naming.agent_names(self.project, self.named_branch, self.title or "")

    @property
    def named_branch(self) -> str:
        """Return its branch, or "". Claude Code logs HEAD where there is no branch, and even no repository."""
        return self.branch if self.branch and self.branch != "HEAD" else ""


_SESSION_COLUMNS = ", ".join(SessionRow._fields).replace("provider", "agent")


def _sessions(ledger: Ledger, where: str, *parameters: Any) -> list[SessionRow]:
    query = f"SELECT {_SESSION_COLUMNS} FROM sessions WHERE {where}"
    return [SessionRow(*row) for row in ledger.execute(query, parameters)]


def sessions(ledger: Ledger, active_since: float | None = None) -> list[SessionRow]:
    return _sessions(ledger, "last_at >= ?", active_since) if active_since else _sessions(ledger, "true")


def session(ledger: Ledger, session_id: str) -> SessionRow | None:
    return next(iter(_sessions(ledger, "id = ?", session_id)), None)


def latest_of_each_agent(ledger: Ledger, active_since: float = 0, most: int = -1) -> list[SessionRow]:
    """Return each agent's latest session, the latest first.

    A session that was used again after its rotation is an agent of its own.
    """
    replaced = f"SELECT 1 FROM rotations WHERE old = id AND new != id AND at + {LAST_WORDS_SECONDS} > last_at"
    where = f"last_at >= ? AND NOT EXISTS ({replaced}) ORDER BY last_at DESC LIMIT ?"
    return _sessions(ledger, where, active_since, most)


def named_sessions(ledger: Ledger, active_since: float | None = None) -> list[SessionRow]:
    """Return the sessions with their names.

    A session that a rotation began goes by its agent's name, as on the board.
    """
    rotated = {new for (new,) in ledger.execute("SELECT new FROM rotations")}
    rows = sessions(ledger, active_since)
    return [row._replace(title=chain_name(ledger, row.id)) if row.id in rotated else row for row in rows]


def has_history(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM sessions WHERE last_at NOT NULL").fetchone())


def versions_since(ledger: Ledger, since: float) -> list[tuple[str, str, str, str]]:
    """Return the provider, home folder and log of each session, with each version that has made a call in it since."""
    query = """SELECT DISTINCT agent, root, path, version FROM sessions CROSS JOIN calls ON session = sessions.id
               WHERE last_at >= ?1 AND at >= ?1 AND version != '' AND path NOT NULL"""
    return ledger.execute(query, (since,)).fetchall()


def calls_stored(ledger: Ledger) -> int:
    """Return about how many calls the ledger has, without counting them."""
    return int(ledger.execute("SELECT ifnull(max(rowid), 0) FROM calls").fetchone()[0])


def newest_call(ledger: Ledger) -> str:
    """Return the id of the call that was stored last, or "" if there is none."""
    row = ledger.execute("SELECT id FROM calls ORDER BY rowid DESC LIMIT 1").fetchone()
    return str(row[0]) if row else ""


def earliest_stored_after(ledger: Ledger, call: str) -> float | None:
    """Return the earliest time of the calls that were stored after that one: None if none was, and 0 if it is gone."""
    row = ledger.execute("SELECT rowid FROM calls WHERE id = ?", (call,)).fetchone()
    if not row:
        return 0
    earliest: float | None = ledger.execute("SELECT min(at) FROM calls WHERE rowid > ?", row).fetchone()[0]
    return earliest


def has_read_logs(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM logs").fetchone())


def outside_writes(ledger: Ledger) -> int:
    """Return a number that changes when another connection writes."""
    return int(ledger.execute("PRAGMA data_version").fetchone()[0])


@contextmanager
def one_view(ledger: Ledger) -> Iterator[None]:
    """Hide later writes from the queries inside, so that their figures add up while agents keep working."""
    if ledger.in_transaction:
        yield
        return
    ledger.execute("BEGIN")
    try:
        yield
    finally:
        ledger.rollback()


def tag_values(ledger: Ledger, name: str) -> dict[str, str]:
    """Return a tag's value for each session."""
    return dict(ledger.execute("SELECT session, value FROM tags WHERE name = ?", (name,)))


def tag_names(ledger: Ledger, most: int) -> list[str]:
    return [name for (name,) in ledger.execute("SELECT DISTINCT name FROM tags ORDER BY name LIMIT ?", (most,))]


def chain_name(ledger: Ledger, session_id: str) -> str:
    """Return an agent's title. It keeps that through rotations, until the user gives it another."""
    title, before = "", math.inf
    while True:
        query = "SELECT title, title_rank FROM sessions WHERE id = ?"
        own, rank = ledger.execute(query, (session_id,)).fetchone() or ("", 0)
        title = own or title
        query = "SELECT old, at, name FROM rotations WHERE new = ? AND old != new AND at < ? ORDER BY at DESC"
        link = ledger.execute(query, (session_id, before)).fetchone()
        if not link or (own and rank == CHOSEN_TITLE):
            return title
        session_id, before, stored_name = link
        if stored_name:  # formats 1 and 2 kept the name with the rotation
            return str(stored_name)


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


def find_session(ledger: Ledger, wanted: str, live: tuple[str, ...] = (), in_part: bool = True) -> SessionRow:
    """Return the session that a command's SESSION names. `live` has the ids of those that run."""
    rows = _sessions(ledger, "last_at NOT NULL ORDER BY last_at DESC")
    candidates = (Candidate(row, row.id, row.names, row.id in live) for row in rows)
    if matches := naming.matching(wanted, candidates, in_part):
        if in_part and len(matches) > 1:  # The sessions of one agent share its name, and its latest is meant.
            replaced = successors(ledger)
            matches = [each for each in matches if each.session not in replaced] or matches
        return naming.the_one(wanted, matches, "session")
    raise PitboardError(f"No session has the id or name {wanted!r}.", "`pitboard status --all` lists them.")


class By(Enum):
    """What spend can be grouped by."""

    NOTHING = "''"
    SESSION = "session"
    THREAD = "thread"
    MODEL = "model"
    LOCAL_DAY = f"iif(at < {SLICE_SECONDS}, '', date(CAST(at AS INTEGER), 'unixepoch', 'localtime'))"  # "" if undated


def _has_sums(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM sums").fetchone())


def spend_by(ledger: Ledger, prices: Prices, by: By, scope: Scope, tools: bool = False) -> dict[Any, Spend]:
    key, alike, rows = by.value, sums.priced_alike(prices), []
    is_for_all_time = not scope.since and scope.until is None
    if is_for_all_time and by is not By.THREAD and _has_sums(ledger):
        where, parameters = Scope(provider=scope.provider, sessions=scope.sessions).where()
        chosen = f"SELECT id AS session FROM sessions WHERE {where}"
        summed = f"{chosen} AND {sums.is_summed(prices)}"
        with one_view(ledger):
            query = f"SELECT {key}, {sums.OF_SUMS} FROM sums WHERE session IN ({summed}) GROUP BY 1, {alike}"
            rows = ledger.execute(query, parameters).fetchall()
            others = ledger.execute(f"{chosen} AND NOT {sums.is_summed(prices)}", parameters).fetchall()
        scope = Scope(sessions=tuple(session for (session,) in others))
    where, parameters = scope.where()
    rows += ledger.execute(f"SELECT {key}, {sums.OF_CALLS} FROM calls WHERE {where} GROUP BY 1, {alike}", parameters)
    totals: dict[Any, Spend] = defaultdict(Spend)
    for group, *figures in rows:
        totals[group].add(sums.spend_of(figures, prices, tools))
    if tools:
        for group, number in ledger.execute(f"SELECT {key}, count(*) FROM tools WHERE {where} GROUP BY 1", parameters):
            totals[group].tool_calls += number
    return dict(totals)


def sessions_with_calls(ledger: Ledger, scope: Scope) -> list[str]:
    where, parameters = scope.where()
    return [session for (session,) in ledger.execute(f"SELECT DISTINCT session FROM calls WHERE {where}", parameters)]


def first_and_last(ledger: Ledger, scope: Scope) -> tuple[float | None, float | None]:
    """Return the times of the first and last dated calls.

    Asked of each session, it takes two index lookups and no pass over the calls.
    """
    where, parameters = scope._replace(since=max(scope.since or 0, 1)).where()
    own = f"FROM calls WHERE session = owner.id AND {where}"
    first, last = ledger.execute(
        f"""SELECT min((SELECT min(at) {own})), max((SELECT max(at) {own}))
            FROM sessions owner WHERE last_at >= ? AND coalesce(agent = ?, true)""",
        [*parameters, *parameters, scope.since or 0, scope.provider],
    ).fetchone()
    return first, last


def uncounted_calls(ledger: Ledger, now: float) -> list[tuple[str, int, int]]:
    """Return each provider with how many of its recent calls have no counts, and in how many sessions.

    A session's newest call is left out while it may yet get its counts, as when its tool still runs.
    """
    where, parameters = Scope(since=now - 30 * 86_400).where()
    query = f"""SELECT agent, count(*), count(DISTINCT session) FROM calls JOIN sessions ON sessions.id = session
                WHERE {where} AND {sums.UNCOUNTED} AND NOT (stop = '' AND activity IS 'working' AND at > ?)
                GROUP BY agent"""
    return ledger.execute(query, (*parameters, now - 600)).fetchall()


class Health(NamedTuple):
    skipped_lines: int
    unreadable: list[tuple[str, str]]

    def notes(self) -> list[str]:
        lines = "line" if self.skipped_lines == 1 else "lines"
        notes = [f"{self.skipped_lines:,} malformed or oversized {lines} skipped"] if self.skipped_lines else []
        if self.unreadable:
            (path, why), others = self.unreadable[0], len(self.unreadable) - 1
            notes.append(f"cannot read {path}: {why}" + (f" (and {others} more)" if others else ""))
        return notes


def health(ledger: Ledger) -> Health:
    troubled = ledger.execute("SELECT path, error, skipped FROM logs WHERE skipped OR error NOT NULL").fetchall()
    unreadable = [(path, error) for path, error, _ in troubled if error and os.path.exists(path)]
    return Health(sum(row[2] for row in troubled), unreadable)
