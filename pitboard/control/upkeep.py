"""What follows a reading of the logs: heeding older versions, removing old text, and renewing the backup."""

import os
import sqlite3
from contextlib import suppress

from pitboard.alerts import attention
from pitboard.control import older_versions, processes
from pitboard.control.rotation import records, restored
from pitboard.handoff import openings, store
from pitboard.ledger.lifecycle import backups, recovery, stored_text
from pitboard.ledger.logs.deleted import DeletedLogs, note_folders
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import PROVIDERS
from pitboard.reports import receipt
from pitboard.support import background

_QUICKLY_COPIED = 16 << 20  # bytes of ledger, which take about a tenth of a second


def try_to_run(workspace: Workspace) -> None:
    """Run it beside other work, which a full disk or a busy ledger must not stop. An ingest reports such a fault."""
    with suppress(OSError, sqlite3.OperationalError):
        run(workspace, may_defer=True)


def run(workspace: Workspace, may_defer: bool = False) -> None:
    """Do what is due. With `may_defer`, copying a large ledger is left to the background."""
    # In a partial ledger, a log that has moved and is still unread would pass for deleted.
    if workspace.detached or workspace.is_partial:
        return
    home, ledger = workspace.home, workspace.ledger
    if may_defer:
        older_versions.heed_new_calls(workspace)
    else:
        older_versions.withdraw_unknown_hooks(workspace)
    note_folders(ledger, workspace.sources)
    deleted = DeletedLogs(ledger)
    stored_text.expire(ledger, home, deleted)
    store.remove_expired(home, deleted.include_session)
    for session in filter(deleted.include_session, processes.held_by_hand(home)):
        processes.drop_names(home, session)
    with suppress(OSError):  # each is tried again next time
        for kind in (attention, records, restored, processes, recovery, openings, receipt):
            kind.prune(home)
        for provider in PROVIDERS.values():
            provider.prune_state()
    if not stored_text.is_scrub_owed(home) and not backups.is_due(ledger, home.ledger):
        return
    if may_defer and os.path.getsize(home.ledger) > _QUICKLY_COPIED:
        background.ingest_unless_recent(home, 60, stamp="upkeep-begun")
    elif stored_text.is_scrub_owed(home):
        stored_text.scrub(home)
    else:
        backups.make(home.ledger, backups.latest(home.ledger))
