"""A ledger that the first version of these parsers wrote is put right by reading the logs again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pitboard.support.home import Home
from tests.readers.recordings import home_of, install, install_case, truth
from tests.readers.test_totals import facts, fresh_facts

OLD_LEDGER = Path(__file__).with_name("older-ledger.sql")  # of the logs that `install_all` puts in place


def install_all():
    for name in ("copilot-1.0.60", "copilot-1.0.78", "opencode-upgraded"):
        install(name)
    for case in ("copilot-compaction-taken-off-twice", "gemini-json-subagent", "gemini-please-continue"):
        install_case(case)


@pytest.fixture(autouse=True)
def older_ledger(isolated):
    install_all()
    Home.find().make()
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        ledger.executescript(OLD_LEDGER.read_text().replace("$HOME", str(Path.home())))


def copilot_totals(totals):
    found = totals("--since", "all", "--agent", "copilot")
    return found["model_calls"], found["input"], found["output"], found["cache_read"]


def served(*others):
    recorded = (truth(name) for name in ("copilot-1.0.60", "copilot-1.0.78"))
    rows = [[each[key] for key in ("model_calls", "input", "output", "cache_read")] for each in recorded]
    return tuple(map(sum, zip(*rows, *others, strict=True)))


def test_it_comes_out_as_a_new_one_would(workspace, totals, monkeypatch, tmp_path):
    upgraded, found = facts(workspace()), totals("--since", "all")
    assert copilot_totals(totals) == served([3, 15_000, 900, 45_000])
    assert upgraded == fresh_facts(monkeypatch, tmp_path)
    assert found == totals("--since", "all")


def test_logs_that_are_gone_keep_their_rows_and_the_database_doubles_none(totals):
    shutil.rmtree(home_of("copilot") / "session-state")
    assert copilot_totals(totals) == served([3, 10_000, 900, 30_000])


def test_logs_that_a_rewind_has_rewritten_count_once(totals):
    for log in home_of("copilot").glob("session-state/*/events.jsonl"):
        log.write_text(log.read_text().replace('"session.start"', '"session.start" ', 1))
    assert copilot_totals(totals) == served([3, 15_000, 900, 45_000])
