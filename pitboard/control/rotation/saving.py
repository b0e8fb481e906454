"""Completing a rotation's handoff from the transcript, and putting it on disk."""

import sqlite3
from contextlib import closing, suppress

from pitboard.control import processes
from pitboard.control.rotation import records, steps, wording
from pitboard.control.rotation.state import Rotation
from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose
from pitboard.ledger.database import peek
from pitboard.ledger.read import queries
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home


def origin_of(process: AgentProcess, title: str = "") -> Origin:
    provider = PROVIDERS[process.provider]
    transcript = provider.live.transcript(process, process.session)
    return Origin(process.session, transcript, provider.log.name, process.cwd, title)


def save(home: Home, process: AgentProcess, rotation: Rotation) -> Rotation | None:
    title = _title(home, process)
    running, live = process.background.commands, PROVIDERS[process.provider].live
    if live.clear_ends_background:
        running = tuple(f"{command}  # {wording.ENDS_AT_CLEAR}" for command in live.background(process).commands)
    origin = origin_of(process, title)
    handoff = compose(origin, rotation.written, rotation.goal, running, rotation.reply)
    path = store.save_until_log_goes(home, handoff, origin.transcript, origin.format)
    return records.update(home, rotation.session, lambda current, now: steps.saved(current, path, now))


def _title(home: Home, process: AgentProcess) -> str:
    if ledger := peek(home.ledger):
        with closing(ledger), suppress(sqlite3.Error):
            if title := queries.chain_name(ledger, process.session):
                return title
    found = processes.running(process)
    return found.name if found else ""
