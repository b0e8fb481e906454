"""Removing the words that the ledger has from conversations: titles, and the descriptions of subagents.

Deleting a value leaves its bytes in the file's free space and in the backups. So a removal owes a scrub.
"""

import mmap
import os
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress

from pitboard.ledger.database import Ledger, connect, transaction
from pitboard.ledger.lifecycle import backups
from pitboard.ledger.logs.deleted import DeletedLogs
from pitboard.ledger.read.queries import CHOSEN_TITLE
from pitboard.ledger.store.copies import listed
from pitboard.parsers.events import Activity
from pitboard.support.files import names_in, remove, safe_name, write_atomically
from pitboard.support.home import Home
from pitboard.support.masking import mask_eagerly

SET_ASIDE = "damaged"  # the folder for the last ledger that had to be replaced
_FORGOTTEN = "forgotten"  # the folder that names those sessions outside the ledger, so that no restore undoes it
_OWED = "scrub-owed"
_SHORTEST_OVERWRITTEN = 4  # bytes; a shorter text would match figures by chance
_AMONG = "IN (SELECT value FROM json_each(:sessions))"
_READ_FROM_START = "UPDATE logs SET position = 0, checksum = 0, size = 0, state = '{}' WHERE id = ?"
# The table, column and session's column of each place for text. Every format has all three.
_PLACES = (("sessions", "title", "id"), ("subagents", "description", "session"), ("rotations", "name", "new"))


def expire(ledger: Ledger, home: Home, deleted: DeletedLogs) -> None:
    """Remove the text of sessions whose logs were deleted, but for the names that the user gave."""
    _expire_waiting_titles(ledger, home, deleted)
    logged = ledger.execute("SELECT id, path, format FROM sessions WHERE text_is = 'logged' AND path NOT NULL")
    if not (gone := [session for session, path, format in logged.fetchall() if deleted.include(path, format)]):
        return
    keys = {"sessions": listed(gone)}
    with transaction(ledger):
        words = _clear(ledger, "sessions", "title", f"id {_AMONG} AND title_rank < {CHOSEN_TITLE}", keys)
        words += _clear(ledger, "subagents", "description", f"session {_AMONG}", keys)
        expired = "title_rank = iif(title IS NULL, 0, title_rank), text_is = 'expired', revision = revision + 1"
        ledger.execute(f"UPDATE sessions SET {expired} WHERE id {_AMONG}", keys)
        # No line will ever say that these sessions have stopped working or waiting.
        ledger.execute(f"UPDATE sessions SET activity = '{Activity.CLOSED}' WHERE id {_AMONG}", keys)
        # A log that comes back is read from its start, and so gives its title again.
        own_logs = f"SELECT log FROM log_sessions WHERE session {_AMONG}"
        for log, path in ledger.execute(f"SELECT id, path FROM logs WHERE id IN ({own_logs})", keys).fetchall():
            if path and not os.path.exists(path):
                ledger.execute(_READ_FROM_START, (log,))
        _owe_scrub(home, words)


def _expire_waiting_titles(ledger: Ledger, home: Home, deleted: DeletedLogs) -> None:
    """Remove the titles of deleted logs that never held a conversation, which only their parser's state has."""
    waiting = """SELECT id, path, format, json_extract(CAST(state AS TEXT), '$.parser.title[1]') AS title FROM logs
                 WHERE id NOT IN (SELECT log FROM log_sessions) AND path NOT NULL AND title NOT NULL"""
    for log, path, format, title in ledger.execute(waiting).fetchall():
        if deleted.include(path, format):
            with transaction(ledger):
                ledger.execute(_READ_FROM_START, (log,))
                _owe_scrub(home, [title])


def forget(ledger: Ledger, home: Home, sessions: Collection[str]) -> None:
    """Remove all the text of these sessions, and take none from their logs again."""
    for session in sessions:
        write_atomically(os.path.join(home.make(_FORGOTTEN), safe_name(session)), session.encode(), durable=True)
    with transaction(ledger):
        forget_again(ledger, home)


def forget_again(ledger: Ledger, home: Home) -> None:
    """Apply every `forget` so far. The caller holds the transaction."""
    for name in names_in(home.path(_FORGOTTEN)):
        with open(home.path(_FORGOTTEN, name), encoding="utf-8") as file:
            ledger.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (file.read(),))
    sessions = forgotten(ledger)
    _owe_scrub(home, _clear_all(ledger, sessions))
    ledger.execute(f"UPDATE sessions SET revision = revision + 1 WHERE id {_AMONG}", {"sessions": listed(sessions)})


def forgotten(ledger: Ledger) -> list[str]:
    return [session for (session,) in ledger.execute("SELECT session FROM forgotten")]


def _clear_all(database: Ledger, sessions: Collection[str]) -> list[str]:
    keys, words = {"sessions": listed(sessions)}, []
    for table, column, owner in _PLACES:
        words += _clear(database, table, column, f"{owner} {_AMONG}", keys)
    return words + _clear(database, "rotations", "name", f"old {_AMONG}", keys)


def _clear(database: Ledger, table: str, column: str, where: str, keys: dict[str, str]) -> list[str]:
    words = [each for (each,) in database.execute(f"SELECT {column} FROM {table} WHERE {where}", keys) if each]
    database.execute(f"UPDATE {table} SET {column} = NULL WHERE {where}", keys)
    return words


def _mask_again(database: Ledger) -> list[str]:
    """Mask stored text by today's patterns, and return the texts that this replaced."""
    replaced = []
    for table, column, _ in _PLACES:
        for (words,) in database.execute(f"SELECT DISTINCT {column} FROM {table} WHERE {column} != ''").fetchall():
            if (masked := mask_eagerly(words)) != words:
                database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (masked, words))
                replaced.append(words)
    return replaced


def mask_by_todays_patterns(ledger: Ledger, home: Home) -> None:
    _owe_scrub(home, _mask_again(ledger))


def _owe_scrub(home: Home, removed: list[str]) -> None:
    if not removed:
        return
    write_atomically(home.path(_OWED), b"", durable=True)
    for name in names_in(home.path(SET_ASIDE)):
        _overwrite(home.path(SET_ASIDE, name), removed)


def _overwrite(path: str, removed: list[str]) -> None:
    """Blank these texts in a file that SQLite may not be able to open."""
    with suppress(ValueError, FileNotFoundError), open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        for words in {each.encode() for each in removed}:
            while len(words.strip()) >= _SHORTEST_OVERWRITTEN and (start := content.find(words, 0)) >= 0:
                content[start : start + len(words)] = b" " * len(words)


def is_scrub_owed(home: Home) -> bool:
    return os.path.exists(home.path(_OWED))


def scrub(home: Home) -> None:
    """Rewrite the ledger and its backups, so that no byte of removed text is left. It stays owed if that fails."""
    owed = os.stat(home.path(_OWED)).st_ino
    with closing(connect(home.ledger)) as ledger:
        ledger.execute("VACUUM")
        is_held_back, *_ = ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        sessions = forgotten(ledger)
    backups.make(home.ledger, backups.latest(home.ledger))
    if os.path.exists(older := backups.before_migration(home.ledger)):
        _scrub_backup(older, sessions)
    if not is_held_back and is_scrub_owed(home) and os.stat(home.path(_OWED)).st_ino == owed:
        remove(home.path(_OWED))


def _scrub_backup(path: str, forgotten_sessions: list[str]) -> None:
    made_at = os.path.getmtime(path)
    try:
        with closing(connect(path)) as backup:
            if _clear_all(backup, forgotten_sessions) + _mask_again(backup):
                backup.execute("VACUUM")
        os.utime(path, (made_at, made_at))
    except sqlite3.DatabaseError:
        remove(path)  # it is damaged, and a sound backup has just been made
