"""Spend, grouped and filtered. Costs are worked out here, not stored, so that a new price applies to all history."""

import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.support.errors import PitboardError
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend


class Scope(NamedTuple):
    """Which rows of calls, tools or marks to take."""

    since: float | None = None
    until: float | None = None
    provider: str | None = None
    sessions: tuple[str, ...] | None = None

    def where(self) -> tuple[str, list[Any]]:
        """A condition on the columns `session` and `at`, and its parameters."""
        rows = {"at >= ?": self.since, "at < ?": self.until}
        # Naming the sessions lets SQLite use the (session, at) indexes.
        owners = {"last_at >= ?": self.since, "agent = ?": self.provider}
        conditions = [condition for condition, value in rows.items() if value is not None]
        parameters: list[Any] = [value for value in rows.values() if value is not None]
        if owners := {condition: value for condition, value in owners.items() if value is not None}:
            conditions.append(f"session IN (SELECT id FROM sessions WHERE {' AND '.join(owners)})")
            parameters += owners.values()
        if self.sessions is not None:
            conditions.append(f"session IN ({', '.join('?' * len(self.sessions))})")
            parameters += self.sessions
        return " AND ".join(conditions) or "true", parameters


class SessionRow(NamedTuple):
    id: str
    path: str | None
    cwd: str | None
    title: str | None
    started: float | None
    last_at: float | None
    activity: str | None
    epoch: int | None
    start_context: int | None
    window: int | None
    effort: str | None
    cache_ttl: int | None
    provider: str
    root: str
    format: str | None
    revision: int

    @property
    def project(self) -> str:
        return project_name(self.cwd)

    @property
    def name(self) -> str:
        return f"{self.project} · {self.title or 'untitled'}"


_SESSION_COLUMNS = ", ".join(SessionRow._fields).replace("provider", "agent")


def project_name(cwd: str | None) -> str:
    """The folder's name; a Claude Code worktree goes by its repository's."""
    folder = (cwd or "").replace("\\", "/").partition("/.claude/worktrees/")[0].rstrip("/")
    return os.path.basename(folder) or cwd or "unknown project"


def sessions(ledger: Ledger, where: str = "true", *parameters: Any) -> list[SessionRow]:
    query = f"SELECT {_SESSION_COLUMNS} FROM sessions WHERE {where}"
    return [SessionRow(*row) for row in ledger.execute(query, parameters)]


def session(ledger: Ledger, session_id: str) -> SessionRow | None:
    return next(iter(sessions(ledger, "id = ?", session_id)), None)


def chain_name(ledger: Ledger, session_id: str) -> str:
    """An agent keeps its title through rotations, until the user gives it another."""
    (name,) = ledger.execute(
        """SELECT coalesce((SELECT title FROM sessions WHERE id = :id AND title_rank = 3),
                           (SELECT nullif(name, '') FROM rotations WHERE new = :id),
                           (SELECT title FROM sessions WHERE id = :id), '')""",
        {"id": session_id},
    ).fetchone()
    return str(name)


def find_session(ledger: Ledger, wanted: str, live: tuple[str, ...] = ()) -> SessionRow:
    """By id, unique prefix, title or project. Where a name fits several, a single live one wins."""
    everything, folded = sessions(ledger, "last_at NOT NULL"), wanted.casefold()
    tests: tuple[Callable[[SessionRow], bool], ...] = (
        lambda row: row.id == wanted,
        lambda row: folded in ((row.title or "").casefold(), row.name.casefold(), row.project.casefold()),
        lambda row: row.id.startswith(wanted),
        lambda row: folded in row.name.casefold(),
    )
    for test in tests if wanted else ():
        matches = sorted((row for row in everything if test(row)), key=lambda row: -(row.last_at or 0))
        if test is not tests[2]:
            matches = [row for row in matches if row.id in live] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            listing = "".join(f"\n  {row.id}  {row.name}" for row in matches[:8])
            raise PitboardError(f"{wanted!r} fits {len(matches)} sessions. Give an id:{listing}")
    raise PitboardError(f"No session has the id or name {wanted!r}. `pitboard status --all` lists them.")


def spend_by(ledger: Ledger, prices: Prices, key: str, scope: Scope, tools: bool = False) -> dict[Any, Spend]:
    """`key` is an SQL expression of ours, never a user's. With `tools`, it must suit the tools table too."""
    where, parameters = scope.where()
    tier = " + ".join(f"(context > {threshold})" for threshold in prices.thresholds)
    rows = ledger.execute(
        f"""SELECT {key}, model, sum(counts), count(*), sum(stop = '' AND counts), sum(input), sum(output),
                   sum(cache_read), sum(cache_write), sum(write_1h), max(context), fast, us_only
            FROM calls WHERE {where} GROUP BY 1, model, ({tier}) * 4 + fast * 2 + us_only""",
        parameters,
    )
    totals: dict[Any, Spend] = defaultdict(Spend)
    for group, model, calls, entries, unfinished, *usage in rows:
        part = Spend(calls, 0, *usage[:4])
        part.unfinished_calls = unfinished
        if price := prices.of(model):
            part.cost, part.estimated_calls = price.cost(*usage), entries * price.estimated
        else:
            part.unpriced_calls = entries
        totals[group].add(part)
    if tools:
        for group, number in ledger.execute(f"SELECT {key}, count(*) FROM tools WHERE {where} GROUP BY 1", parameters):
            totals[group].tool_calls += number
    return dict(totals)


def first_and_last(ledger: Ledger, scope: Scope) -> tuple[float | None, float | None]:
    """The times of the dated calls. Asked of each session, it takes two index lookups and no pass over the calls."""
    where, parameters = scope._replace(since=max(scope.since or 0, 1)).where()
    own = f"FROM calls WHERE session = owner.id AND {where}"
    first, last = ledger.execute(
        f"""SELECT min((SELECT min(at) {own})), max((SELECT max(at) {own}))
            FROM sessions owner WHERE coalesce(agent = ?, true)""",
        [*parameters, *parameters, scope.provider],
    ).fetchone()
    return first, last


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
    troubled = ledger.execute("SELECT path, error, skipped FROM files WHERE skipped OR error NOT NULL").fetchall()
    unreadable = [(path, error) for path, error, _ in troubled if error and os.path.exists(path)]
    return Health(sum(row[2] for row in troubled), unreadable)
