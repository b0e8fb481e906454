"""Telling a log that was deleted from one that is only out of reach, as on a drive that is not mounted."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from pitboard.ledger.database import Ledger, transaction
from pitboard.ledger.logs.reader import name_of
from pitboard.ledger.logs.sources import Source
from pitboard.parsers.lines import COMPRESSED
from pitboard.parsers.mutable_logs import file_and_part
from pitboard.providers.registry import formats

_ID_IN_NAME = re.compile(r"[0-9a-f]{8}")


def note_folders(ledger: Ledger, sources: Iterable[Source]) -> None:
    """Remember each folder of logs by its inode, which an empty mount point in its place does not share."""
    known = dict(ledger.execute("SELECT path, inode FROM log_folders"))
    found = {}
    for source in sources:
        folder = os.path.dirname(source.path) if os.path.isfile(source.path) else source.path
        if not _has_entries(folder):
            continue
        found[folder] = _inode(folder)
        # With the tool's own folder still in place, a missing folder of logs on the same drive has been deleted.
        if os.path.dirname(folder) == source.root and os.stat(source.root).st_dev == os.stat(folder).st_dev:
            found[source.root] = _inode(source.root)
    if changed := found.items() - known.items():
        with transaction(ledger):
            ledger.executemany("INSERT OR REPLACE INTO log_folders VALUES (?, ?)", changed)


class DeletedLogs:
    """Answers for one moment: it remembers what it has looked at."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._folders: dict[str, int] = dict(ledger.execute("SELECT path, inode FROM log_folders"))
        self._sessions_in: dict[str, set[str] | None] = {}

    def include(self, path: str, format: str) -> bool:
        """Return whether the log with that path is known to have been deleted."""
        file, part = file_and_part(path)
        if os.path.exists(file):
            held = self._sessions_held(file, format) if part else None
            return held is not None and path not in held
        return self._is_missing_from_its_folder(file) and not self._lies_elsewhere(file)

    def include_session(self, session: str) -> bool:
        """Return whether a session's log is known to have been deleted from where it was last read."""
        query = "SELECT path, format FROM sessions WHERE id = ? AND path NOT NULL"
        return any(self.include(*log) for log in self._ledger.execute(query, (session,)).fetchall())

    def _sessions_held(self, file: str, format: str) -> set[str] | None:
        if file not in self._sessions_in:
            self._sessions_in[file] = None
            if (log := formats().get(format)) and log.mutable:
                with suppress(OSError):
                    self._sessions_in[file] = {held.path for held in log.mutable.sessions(file)}
        return self._sessions_in[file]

    def _is_missing_from_its_folder(self, file: str) -> bool:
        nearest = file
        while not os.path.lexists(nearest):
            nearest = os.path.dirname(nearest) or os.sep
        if not os.path.isdir(nearest) or not os.access(nearest, os.R_OK | os.X_OK):
            return False
        if nearest in self._folders:
            return _has_entries(nearest) or _inode(nearest) == self._folders[nearest]
        return nearest.startswith(tuple(folder + os.sep for folder in self._folders))

    def _lies_elsewhere(self, file: str) -> bool:
        """Return whether it was compressed, archived, moved or copied. A name that many logs share says nothing."""
        query = """SELECT other.path FROM logs AS own JOIN log_sessions AS own_part ON own_part.log = own.id
                   JOIN logs AS other USING (name) JOIN log_sessions AS other_part ON other_part.log = other.id
                   WHERE own.path = ? AND other.path NOT NULL AND other_part.session = own_part.session"""
        places = [os.path.join(os.path.dirname(file), name_of(file)), file + COMPRESSED]
        places += [place for (place,) in self._ledger.execute(query, (file,))]
        folder, name = os.path.split(file)
        if _ID_IN_NAME.search(name):  # Its project's folder may have been renamed.
            places += glob.glob(os.path.join(glob.escape(os.path.dirname(folder)), "*", glob.escape(name)))
        return any(map(os.path.exists, places))


def _inode(folder: str) -> int:
    return os.stat(folder).st_ino >> 1  # SQLite's integers are signed


def _has_entries(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(entries)
    return False
