"""The record of what a guard did, which the board shows."""

import os
import time
from contextlib import suppress

from pitboard.ledger import spool
from pitboard.providers.hooks import AgentProcess
from pitboard.support.home import Home
from pitboard.support.text import CHARACTERS_PER_TOKEN


def tokens_in(characters: float) -> int:
    return round(characters / CHARACTERS_PER_TOKEN)


def record(home: Home, process: AgentProcess, words: str, kept_out: int = 0) -> None:
    """`kept_out` is in characters. A row is a `TimelineEvent`, whose module a hook can do without."""
    mark = (f"guard-{os.urandom(8).hex()}", process.session, "", time.time(), 0, "guard", words, tokens_in(kept_out))
    with suppress(OSError):  # the act matters more than the record of it
        spool.leave(home, process.root, process.provider, marks=[mark])
