"""The board in one line, for a tmux bar or a prompt. It runs often, so it reads no log and imports little."""

import os
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing, suppress
from typing import NamedTuple

from pitboard.alerts import attention
from pitboard.board import registry
from pitboard.board.waiting import (
    DEATH_SECONDS,
    GONE_SECONDS,
    SILENT_SECONDS,
    Standing,
    activity_with_subagents,
    attention_of,
    death_of,
    may_have_died,
    standing_of,
    with_task_budget,
)
from pitboard.control import processes, tasks
from pitboard.ledger import spool
from pitboard.ledger.database import peek
from pitboard.ledger.logs.sources import homes
from pitboard.ledger.read import status_line
from pitboard.ledger.read.status_line import RecentSession
from pitboard.parsers.events import Activity, Reading
from pitboard.providers.hooks import HOLD_FOLDER
from pitboard.providers.interface import RunState
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.files import names_in
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles
from pitboard.usage.plan import LONGEST_WINDOW, PlanAccount, accounts_by_root, current_periods

FRESH_SECONDS = 60


class HostCounts(NamedTuple):
    """How many agents of the other hosts have each standing, as an open monitor last saw."""

    by_standing: dict[str, int] = {}  # noqa: RUF012
    at: float = 0


_FILES = StateFiles("hosts", HostCounts)


def load_host_counts(home: Home, now: float) -> HostCounts:
    found = _FILES.load(home, "counts")
    return found if found and abs(now - found.at) < FRESH_SECONDS else HostCounts()


def save_host_counts(home: Home, counts: HostCounts) -> None:
    _FILES.save(home, "counts", counts)


def summary(home: Home, config: Config, now: float) -> str:
    recent: list[RecentSession] = []
    readings = spool.latest_readings(home)
    if ledger := peek(home.ledger):
        with closing(ledger), suppress(sqlite3.Error):
            recent = status_line.recent_sessions(ledger, now - DEATH_SECONDS)
            readings += status_line.latest_readings(ledger, now - LONGEST_WINDOW)
    counts = _counts(home, config, {row.id: row for row in recent}, now)
    if config.hosts:
        counts.update(load_host_counts(home, now).by_standing)
    agents = " ".join(f"{standing} {counts[standing]}" for standing in Standing if counts[standing])
    return " · ".join(filter(None, (agents, *_meters(config, readings, now)))) or "○ idle"


def _counts(home: Home, config: Config, rows: dict[str, RecentSession], now: float) -> Counter[str]:
    every_home = [(provider.name, root) for provider in PROVIDERS.values() for root in homes(provider, config)]
    running, left_behind, _ = registry.read(every_home, now)
    with_registry = {root for provider, root in every_home if _has_registry(provider, root)}
    records = {record.session: record for record in attention.every(home)}
    gone = (left_behind.keys() | {key for key, record in records.items() if may_have_died(record)}) - running.keys()
    unlisted = {row.id for row in rows.values() if row.root not in with_registry and now - row.last_at < GONE_SECONDS}
    exited = {session for session in unlisted & records.keys() if records[session].has_exited(rows[session].last_at)}
    live = running.keys() | (unlisted - gone - exited)
    held = _held_by_rule(home) | processes.held_by_hand(home).keys()
    counts: Counter[str] = Counter()
    for session in live | gone | held:
        here, row = running.get(session), rows.get(session, RecentSession(session))
        row = row._replace(activity=activity_with_subagents(row.activity, row.subagent_at, now))
        record = records.get(session) or attention.AttentionRecord(session)
        if session in live:
            wants = attention_of(record, here, row.last_at, row.activity, row.ending)
        else:
            wants = death_of(record, left_behind.get(session), row.last_at, row.activity, now)
        if here and here.state:
            is_working = here.state is RunState.WORKING
        else:
            is_working = session in live and row.activity == Activity.WORKING and now - row.last_at < SILENT_SECONDS
        if session in live:
            wants = with_task_budget(wants, tasks.load(home, session), is_working or session in held)
        if standing := standing_of(wants, session in held, is_working):
            counts[standing] += 1
    return counts


def _has_registry(provider: str, root: str) -> bool:
    folder = PROVIDERS[provider].registry_folder
    return bool(folder) and os.path.isdir(os.path.join(root, folder))


def _held_by_rule(home: Home) -> set[str]:
    if not names_in(home.path(HOLD_FOLDER)):
        return set()
    from pitboard.control.pacing import records  # slow to import, and mostly nobody waits
    from pitboard.control.pacing.decision import HoldReason

    return {hold.session for hold, is_alive in records.holds(home) if is_alive and hold.reason is not HoldReason.HAND}


def _meters(config: Config, readings: list[tuple[str, str, Reading]], now: float) -> list[str]:
    """Describe each account's meters as last reported. One that is high says when it resets."""
    accounts, grouped = accounts_by_root(config), defaultdict(list)
    for provider, root, reading in readings:
        grouped[PlanAccount(provider, accounts.get(root, "")), reading.minutes].append(reading)
    by_account = defaultdict(list)
    for (account, minutes), period in current_periods(grouped, now).items():
        latest = period[-1]
        words = f"{text.window(minutes)} {latest.percent:.0f}%"
        is_high = latest.percent >= config.plan.warn_at * 100
        by_account[account].append(f"▲ {words} to {text.clock(latest.resets_at, now)}" if is_high else words)
    named = len(by_account) > 1
    if named:
        return [" ".join([account.label, *meters]) for account, meters in by_account.items()]
    return [" ".join(meters) for meters in by_account.values()]
