"""Putting a sound ledger in the place of one that is damaged, emptied or missing."""

import os
import sqlite3
import time
from contextlib import closing

from pitboard.ledger.database import (
    DAMAGE,
    check_pages,
    close_connections_to,
    connect,
    is_missing_or_empty,
    transaction,
)
from pitboard.ledger.lifecycle import backups, stored_text
from pitboard.ledger.lifecycle.migration import migrate
from pitboard.ledger.lifecycle.salvage import salvage
from pitboard.support import news, text
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked, names_in, remove, remove_older_than
from pitboard.support.home import Home
from pitboard.system import SYSTEM

_PATIENCE = 600
_SIDE_FILES = ("-wal", "-shm")
_SET_ASIDE_SECONDS = 30 * 86_400


def recover(path: str) -> None:
    """Make or restore the ledger, unless another process has just done so. The logs then supply the rest."""
    home = Home(os.path.dirname(path))
    with locked(home.path("recovery.lock"), _PATIENCE):
        if not (fault := _fault(path)):
            return
        fresh = path + ".restored"
        origin = _rebuild(path, fresh)
        with closing(connect(fresh)) as ledger:
            migrate(ledger, fresh, backs_up=False)
            with transaction(ledger):
                stored_text.forget_again(ledger, home)
                if fault == "damaged":
                    salvage(path, ledger)
        kept = _set_aside(home, path)
        os.replace(fresh, path)
        if fault == "missing" and not backups.every(path):
            return  # this is the first run
        where = f" The old file is {kept}." if kept else f" To start afresh, delete {backups.folder_of(path)} too."
        news.leave(home, news.Topic.LEDGER, f"The ledger was {fault}. It was {origin}.{where}")


def _fault(path: str) -> str:
    if is_missing_or_empty(path):
        return "emptied" if os.path.exists(path) else "missing"
    try:
        with closing(connect(path)) as ledger:
            check_pages(ledger)
    except sqlite3.DatabaseError as error:
        if not getattr(error, "sqlite_errorname", "").startswith(DAMAGE):
            raise
        return "damaged"
    return ""


def _rebuild(path: str, fresh: str) -> str:
    """Copy the newest sound backup to `fresh`, and return in words where the new ledger comes from."""
    for suffix in ("", *_SIDE_FILES):
        remove(fresh + suffix)
    for backup in backups.every(path):
        try:
            backups.copy(backup, fresh)
        except sqlite3.DatabaseError as error:
            if not error.sqlite_errorname.startswith(DAMAGE):
                raise
            continue
        when = text.clock(os.path.getmtime(backup), time.time())
        return f"restored from its backup of {when}, and brought up to date from the logs"
    return "rebuilt from the logs and from what could still be read, since it had no sound backup"


def _set_aside(home: Home, path: str) -> str:
    """Move the ledger's files to where the last damaged ones lay, and return its new path."""
    kept = ""
    if os.path.exists(path):
        for earlier in set_aside_files(home):
            remove(earlier)
        kept = os.path.join(home.make(stored_text.SET_ASIDE), f"ledger-{time.strftime('%Y%m%d-%H%M%S')}.sqlite")
        _move_open_ledger(path, kept)
        os.utime(kept)
        if os.path.getsize(kept) and os.path.exists(path + "-wal"):
            os.replace(path + "-wal", kept + "-wal")
    for suffix in _SIDE_FILES:
        remove(path + suffix)
    return kept


def _move_open_ledger(path: str, target: str) -> None:
    """Move the ledger, which Windows allows only once nobody has it open."""
    try:
        os.replace(path, target)
    except PermissionError:
        close_connections_to(path)
        try:
            SYSTEM.replace(path, target)
        except PermissionError as error:
            message = f"The ledger is damaged, and cannot be set aside: {error.strerror}."
            raise PitboardError(message, "Quit any other Pitboard, and try again.") from None


def set_aside_files(home: Home) -> list[str]:
    return [home.path(stored_text.SET_ASIDE, name) for name in names_in(home.path(stored_text.SET_ASIDE))]


def prune(home: Home) -> None:
    remove_older_than(home.path(stored_text.SET_ASIDE), _SET_ASIDE_SECONDS)
