"""Copilot CLI has a call in up to three places: its event log, its database, and the totals at its exit."""

import random
import shutil
from contextlib import closing

import pytest

from pitboard.ledger.logs.poller import Poller
from pitboard.providers.registry import formats
from tests.readers.copilot_logs import EventLog, open_store
from tests.readers.recordings import (
    NAMES,
    DatabaseWriter,
    has_database,
    home_of,
    install,
    install_files,
    recorded_rows,
    truth,
)
from tests.readers.test_totals import facts, fresh_facts

CALLS = "assistant_usage_events"
CENT = 10**9  # in the units of Copilot's credits
WITH_DATABASE = [name for name in NAMES if name.startswith("copilot") and has_database(name)]


def figures(totals):
    found = totals("--since", "all")
    return found["model_calls"], found["input"], found["output"], found["uncounted_calls"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", WITH_DATABASE)
def test_rows_and_lines_arrive_in_any_order(name, seed, workspace, totals, monkeypatch, tmp_path):
    dice, home = random.Random(seed), install_files(name, home_of(name))
    monkeypatch.setattr("pitboard.parsers.copilot.session_store._BATCH", dice.choice([2, 5000]))
    schema, rows = recorded_rows(name)
    unwritten = {path: path.read_text().splitlines(keepends=True) for path in sorted(home.glob("*/*/events.jsonl"))}
    for path in unwritten:
        path.unlink()
    unwritten["database"], live = rows, workspace()
    with closing(DatabaseWriter(home / "session-store.db", schema)) as writer:
        while unwritten := {place: rest for place, rest in unwritten.items() if rest}:
            place = dice.choice(list(unwritten))
            if place == "database":
                writer.put(*unwritten[place].pop(0))
            else:
                size = dice.choice([1, 5, 20])
                with place.open("a") as file:
                    file.writelines(unwritten[place][:size])
                del unwritten[place][:size]
            live.refresh()
    live.refresh()
    assert totals("--since", "all").items() >= (truth(name) | {"uncounted_calls": 0}).items()
    assert facts(live) == fresh_facts(monkeypatch, tmp_path)


@pytest.mark.parametrize("name", WITH_DATABASE)
def test_a_newer_parser_pairs_them_again(name, workspace, totals, monkeypatch):
    install(name)
    live = workspace()
    before = facts(live)
    monkeypatch.setitem(formats()._loaded, "copilot", formats()["copilot"]._replace(version=99))
    assert facts(live.refresh()) == before


@pytest.mark.parametrize("name", ["copilot-1.0.89-rewind", "copilot-1.0.102-rewind"])
def test_a_fork_whose_original_is_deleted_counts_nothing_twice(name, totals):
    logs = install(name).glob("session-state/*/events.jsonl")
    (original,) = (log for log in logs if "Forked from" not in log.read_text())
    shutil.rmtree(original.parent)
    assert figures(totals) == (15, truth(name)["input"], truth(name)["output"], 0)


def test_the_database_gives_each_reply_its_own_context(workspace):
    install("copilot-1.0.89")
    rows = workspace().ledger.execute("SELECT context, epoch FROM calls WHERE thread = '' ORDER BY at").fetchall()
    assert rows == [(5127, 0), (6287, 0), (6109, 0), (7931, 0), (9455, 1), (9660, 1), (10159, 1), (10472, 1)]


@pytest.mark.parametrize(("name", "sent", "uncounted"), [("copilot-1.0.89", 48_648, 6), ("copilot-1.0.78", 34_043, 6)])
def test_without_the_database_the_calls_before_a_compaction_stay_uncounted(name, sent, uncounted, totals):
    install_files(name, home_of(name))
    found = totals("--since", "all")
    assert (found["input"] + found["cache_read"] + found["cache_write"], found["uncounted_calls"]) == (sent, uncounted)


def test_a_shutdown_and_then_the_database_bring_the_counts(totals, pitboard):
    log, rows = EventLog(), []
    for _ in range(2):
        log.reply()
        rows.append(log.row())
    assert figures(totals) == (2, 0, 0, 2) and totals()["cost_usd"] is None
    log.shut_down(2, 2000, 20)
    assert figures(totals) == (2, 2000, 20, 0)
    assert pitboard("report", "--json")["unseen_tokens"] == 0
    with closing(open_store()) as store:
        for row in rows:
            store.put(CALLS, row)
            assert figures(totals) == (2, 2000, 20, 0)


def test_a_run_that_was_killed_is_not_covered_by_the_next(totals):
    log = EventLog()
    log.reply(outputTokens=10)
    log.add("session.resume")
    log.reply(outputTokens=10)
    log.shut_down(1, 1000, 10)
    assert figures(totals) == (2, 1000, 20, 1)


def test_a_rewound_reply_that_was_read_counts_once_in_the_totals(totals):
    log = EventLog()
    log.reply(outputTokens=10)
    kept = log.path.read_text()
    log.reply(outputTokens=20)
    totals()
    log.path.write_text(kept)
    log.add("session.info", infoType="snapshot")
    log.reply(outputTokens=40)
    log.shut_down(3, 3000, 70)
    assert figures(totals) == (3, 3000, 70, 0)


def test_a_response_in_several_messages_is_one_call(totals):
    log = EventLog()
    log.add("assistant.turn_start")
    log.add("assistant.message", model=log.model, apiCallId="a", chunkIndex=0)
    log.add("assistant.message", model=log.model, apiCallId="a", chunkIndex=1, outputTokens=10)
    assert figures(totals) == (1, 0, 10, 1)
    log.add("session.usage_record", usage={"apiCallId": "a", "inputTokens": 1000, "outputTokens": 10})
    assert figures(totals) == (1, 1000, 10, 0)


@pytest.mark.parametrize("model", ["made-up-model", "claude-sonnet-9"])
@pytest.mark.parametrize(("in_database", "at_shutdown"), [(True, False), (False, True), (True, True)])
def test_credits_price_a_model_that_the_table_lacks(model, in_database, at_shutdown, totals):
    log = EventLog(model)
    log.reply(outputTokens=10)
    row = log.row(nano_credits=7 * CENT)
    if at_shutdown:
        log.shut_down(1, 1000, 10, nano_credits=7 * CENT)
        totals()
    if in_database:
        with closing(open_store()) as store:
            store.put(CALLS, row)
    found = totals()
    assert (found["cost_usd"], found["unpriced_calls"], found["estimated_calls"]) == (pytest.approx(0.07), 0, 0)


def test_no_credits_are_no_price(totals):
    log = EventLog("made-up-model")
    log.reply()
    with closing(open_store()) as store:
        store.put(CALLS, log.row(nano_credits=0))
    log.shut_down(1, 1000, 10)
    assert (totals()["cost_usd"], totals()["unpriced_calls"]) == (None, 1)


def test_a_call_for_an_mcp_server_is_not_taken_for_a_reply(totals):
    log = EventLog()
    log.reply()
    with closing(open_store()) as store:
        store.put(CALLS, log.row(initiator="mcp-sampling"))
    assert figures(totals) == (2, 1000, 10, 1)


def test_a_table_that_was_emptied_is_read_from_its_start(totals):
    log = EventLog()
    with closing(open_store()) as store:
        for _ in range(2):
            store.connection.execute(f"DELETE FROM {CALLS}")
            log.reply()
            store.put(CALLS, [1, *log.row()[1:]])
            totals()
    assert figures(totals) == (2, 2000, 20, 0)


def test_the_writer_is_never_blocked_and_never_waited_for(totals):
    log = EventLog()
    log.reply()
    with closing(open_store()) as store:
        store.put(CALLS, log.row())
        store.connection.execute("BEGIN EXCLUSIVE")
        store.put(CALLS, log.row())
        assert figures(totals) == (1, 1000, 10, 0)
        store.connection.execute("ROLLBACK")
        assert store.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0


def test_news_in_a_log_has_the_database_looked_at(workspace):
    log, poller = EventLog(), Poller(workspace().sources)
    list(poller.everything())
    with closing(open_store()) as store:
        assert str(store.path) in [found.path for found in poller.at([str(log.path)])]
