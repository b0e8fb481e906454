"""Which sessions run, and which have left an entry behind, as their providers' registries say."""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.board.waiting import GONE_SECONDS
from pitboard.providers.interface import RunningSession
from pitboard.providers.registry import PROVIDERS


class Registered(NamedTuple):
    running: dict[str, RunningSession]  # here, or lately on another machine
    left_behind: dict[str, RunningSession]  # by a process of this machine that has gone
    homes: dict[str, tuple[str, str]]  # the provider and the home folder of each session that runs here


def read(homes: Iterable[tuple[str, str]], now: float) -> Registered:
    """Read the registry in each of these home folders, which are given with their providers."""
    found = Registered({}, {}, {})
    for provider, root in homes:
        for entry in sorted(PROVIDERS[provider].running(root), key=lambda entry: entry.updated):
            if entry.process.is_running():
                found.running[entry.session] = entry
                found.homes[entry.session] = provider, root
            elif not entry.process.is_remote:
                found.left_behind[entry.session] = entry
            elif now - entry.updated < GONE_SECONDS:
                found.running.setdefault(entry.session, entry)
    for session in found.running:
        found.left_behind.pop(session, None)
    return found
