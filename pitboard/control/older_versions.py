"""Keeping a provider's settings readable by an older version of it that turns up after set-up.

An older Claude Code skips its whole settings file, with the user's deny rules, over one hook that it does not know.
None of our hooks runs in it then, so only its log tells of it.
"""

import os
from collections import defaultdict
from contextlib import suppress

from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.providers import versions
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import news
from pitboard.support.files import locked

_LOCK_SECONDS = 2


def withdraw_unknown_hooks(workspace: Workspace, within_seconds: float = versions.RECENT_SECONDS) -> None:
    """Take out those of our hooks that a version which has lately made a call does not know, and leave word of it."""
    home = workspace.home
    logged = _logged_versions(workspace, workspace.clock() - within_seconds)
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
