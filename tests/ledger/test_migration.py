"""From format 1, with the logs there or gone, and with the older Pitboard still running."""

import json
import random
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from pitboard.ledger import schema, spool
from pitboard.ledger.workspace import Workspace
from pitboard.support.home import Home
from tests.ledger.test_any_order import by_session, write_history
from tests.ledger.test_reading_again import MISREADINGS, older_parsers, scanned


@pytest.fixture
def format_1(tmp_path):
    """Call it to store the logs as the first release did. Gives a connection such as its monitor holds."""
    opened = []

    def store():
        scanned(tmp_path / "source")
        Home.find().make()
        opened.append(older := sqlite3.connect(Home.find().ledger, isolation_level=None))
        older.executescript(f"PRAGMA journal_mode = WAL; {schema.SCRIPTS[0]} PRAGMA user_version = 1")
        older.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        older.execute("ATTACH ? AS source", (str(tmp_path / "source" / "ledger.sqlite"),))
        for table in ("sessions", "calls", "tools", "marks", "subagents"):
            columns = ", ".join(row[1] for row in older.execute(f"PRAGMA main.table_info({table})"))
            rows = f"source.{table}"
            if table == "tools":
                rows = """(SELECT tool.*, rank, model, horizon
                           FROM source.all_tools tool JOIN source.calls ON calls.id = tool.call)"""
            older.execute(f"INSERT INTO main.{table} SELECT {columns} FROM {rows}")
        older.execute(
            """INSERT INTO files SELECT path, size, mtime_ns, inode, position, checksum,
               CAST(json_set(CAST(state AS TEXT), '$.format', format) AS BLOB), skipped, error FROM source.logs"""
        )
        older.execute("DETACH source")
        return older

    yield store
    for each in opened:
        each.close()


def now():
    workspace = Workspace.open()
    with closing(workspace.ledger):
        return by_session(workspace.refresh())


@pytest.mark.parametrize("seed", range(4))
def test_it_opens_whole_without_its_logs_and_is_the_same_as_they_return(seed, transcript, rollout, format_1, tmp_path):
    dice = random.Random(seed)
    truth = write_history(dice, transcript, rollout)
    format_1()
    logs = [(path, path.read_bytes()) for path in sorted(tmp_path.rglob("*.jsonl"))]
    for path, _ in logs:
        path.unlink()
    assert now() == truth
    for path, data in dice.sample(logs, len(logs)):
        path.write_bytes(data)
        assert now() == truth


@pytest.mark.parametrize("fault", ["too much", "no tools"])
def test_what_the_first_release_misread_is_put_right(transcript, rollout, format_1, fault):
    truth = write_history(random.Random(1), transcript, rollout)
    with older_parsers(MISREADINGS[fault]):
        format_1()
    assert now() == truth


def test_a_fork_does_not_speak_for_its_parents_later_calls(transcript, format_1, totals):
    parent = transcript()
    shared = parent.call()
    parent.call()
    (fork := transcript(at=parent.at)).write(shared)  # with the parent's session id, as old versions leave it
    fork.call()
    format_1()
    parent.path.unlink()
    assert totals()["model_calls"] == 3


def test_telemetry_that_waited_in_a_ledger_of_format_2_is_taken_up(tmp_path, totals):
    shutil.copy(Path(__file__).parents[1] / "fixtures/ledger-2.sqlite", Path(Home.find().make()) / "ledger.sqlite")
    with closing(sqlite3.connect(Home.find().ledger, isolation_level=None)) as older:
        older.execute("INSERT INTO waiting_telemetry SELECT * FROM calls WHERE counts LIMIT 1")
        older.execute("UPDATE waiting_telemetry SET id = 'request:r9', request_id = 'r9', input = 77, log = -1")
    assert totals()["model_calls"] == 12


def test_a_new_field_of_a_call_becomes_a_column(workspace, transcript, totals):
    transcript().call()
    ledger = workspace().ledger
    for statement in ("DROP TRIGGER call_amended", "DROP TRIGGER call_removed"):
        ledger.execute(statement)
    ledger.execute("ALTER TABLE calls DROP COLUMN is_local")
    assert totals()["model_calls"] == 1


def test_notes_of_older_and_newer_hooks(workspace, tmp_path):
    home = Home.find()
    notes = {
        "older": {"sessions": [["s", *[None] * 3, 0, *[None] * 5, 200_000, "high", None]]},
        "newer": {"rotations": [["a", "b", time.time(), "key", "", "", "one more field"]], "unheard of": []},
        "spoiled": {"sessions": [["half"]], "rotations": [["a"]]},
    }
    for name, note in notes.items():
        (tmp_path / home.make("spool") / f"{name}.json").write_text(json.dumps(note | {"root": "", "agent": "claude"}))
    ledger = workspace().ledger
    assert ledger.execute("SELECT id, window FROM sessions").fetchall() == [("s", 200_000)]
    assert ledger.execute("SELECT old, new FROM rotations").fetchall() == [("a", "b")]
    assert (tmp_path / "pitboard" / spool.SET_ASIDE / "spoiled.json").exists()
    assert "spoiled.json" in (tmp_path / "pitboard" / "pitboard.log").read_text()


def test_a_note_with_the_second_suffix_of_format_2_is_taken_up(workspace, tmp_path):
    session = ["s", *[None] * 3, 0, *[None] * 8, "main", "a host"]
    note = {"root": "", "agent": "claude", "sessions": [session]}
    (tmp_path / Home.find().make("spool") / "1.json2").write_text(json.dumps(note))
    assert workspace().ledger.execute("SELECT id, branch FROM sessions").fetchall() == [("s", "main")]
