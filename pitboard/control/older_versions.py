"""Keeping a provider's settings readable by an older version of it that turns up after set-up.

An older Claude Code skips its whole settings file, with the user's deny rules, over one hook that it does not know.
None of our hooks runs in it then, so only its log tells of it.
"""

import os
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.providers import versions
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import news
from pitboard.support.files import locked
from pitboard.support.state_files import StateFiles

_LOCK_SECONDS = 2


class _Heeded(NamedTuple):
    call: str  # the id of the last one whose version was looked at


_HEEDED = StateFiles("versions-heeded", _Heeded)


def heed_new_calls(workspace: Workspace) -> None:
    """Withdraw unknown hooks, looking back only as far as the calls that were read since the last time."""
    heeded = _HEEDED.load(workspace.home, "last") or _Heeded("")
    newest = queries.newest_call(workspace.ledger)
    since = queries.earliest_stored_after(workspace.ledger, heeded.call)
    if newest and since is not None:
        withdraw_unknown_hooks(workspace, since)
        _HEEDED.save(workspace.home, "last", _Heeded(newest))


def withdraw_unknown_hooks(workspace: Workspace, since: float = 0) -> None:
    """Take out those of our hooks that a version which has lately made a call does not know, and leave word of it."""
    home = workspace.home
    logged = _logged_versions(workspace, max(since, workspace.clock() - versions.RECENT_SECONDS))
    if not logged:
        return
    # Another process that holds the lock is doing the same.
    with suppress(TimeoutError), locked(home.path("hooks.lock"), _LOCK_SECONDS):
        reports = []
        for provider in able_to(Ability.SETUP):
            for root, numbers in logged[provider.name].items():
                oldest = versions.SeenVersion(min(numbers, key=versions.order), versions.IN_LOGS)
                reports.append(provider.setup.withdraw_unknown_hooks(home, root, oldest))
        if any(reports):
            news.leave(home, news.Topic.HOOKS, " ".join(filter(None, reports)))


def _logged_versions(workspace: Workspace, since: float) -> defaultdict[str, dict[str, set[str]]]:
    """Return the version numbers by provider and home folder.

    A log that has been deleted no longer counts for set-up, so it does not count here either.
    """
    logged: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
    for provider, root, path, version in queries.versions_since(workspace.ledger, since):
        number = versions.number_in(version)
        if number and os.path.exists(path):
            logged[provider].setdefault(root, set()).add(number)
    return logged
