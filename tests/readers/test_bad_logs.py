"""Logs that are damaged, locked or of an unknown format cost only themselves."""

import json
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pitboard.ledger.logs.reader import OUR_FAULT
from pitboard.ledger.read import queries
from pitboard.parsers.base import UNKNOWN_FORMAT
from tests.readers.recordings import (
    DATABASES,
    NAMES,
    DatabaseWriter,
    has_database,
    home_of,
    install,
    install_files,
    recorded_rows,
    truth,
)

_FOREIGN = '{"v": 9, "kind": "turn", "usage": {"in": 5}}\n' * 3


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def other_tables(home):
    home.mkdir(parents=True)
    with closing(sqlite3.connect(home / "opencode.db")) as database:
        database.execute("CREATE TABLE session (id, turns)")


def other_columns(home):
    home.mkdir(parents=True)
    with closing(sqlite3.connect(home / "session-store.db")) as database:
        database.execute("CREATE TABLE assistant_usage_events (id, session_id, usage)")


def second_version(home):
    start = {"type": "session.start", "id": "e", "data": {"sessionId": "s", "version": 2}}
    write(home / "session-state/s/events.jsonl", json.dumps(start) + "\n")


@pytest.mark.parametrize(
    ("tool", "make"),
    [
        ("opencode", other_tables),
        ("gemini", lambda home: [write(home / f"tmp/p/chats/session-{n}.jsonl", _FOREIGN) for n in "abc"]),
        ("gemini", lambda home: write(home / "tmp/p/chats/session-a.json", '{"turns": []}')),
        ("copilot", lambda home: write(home / "session-state/s/events.jsonl", _FOREIGN)),
        ("copilot", second_version),
        ("copilot", other_columns),
    ],
)
def test_an_unknown_format_gets_one_notice_and_the_rest_goes_on(tool, make, transcript, pitboard, totals):
    make(home_of(tool))
    transcript().call()
    assert totals()["model_calls"] == 1
    said = " ".join(pitboard("status").split())
    assert said.count("not one that this Pitboard knows") == 1 and "malformed" not in said


def test_newer_tables_of_an_unknown_shape_are_named_and_the_older_still_count(workspace, totals):
    with closing(sqlite3.connect(install("opencode-1.19") / "opencode.db")) as database:
        database.executescript("CREATE TABLE session_v2 (id); INSERT INTO session_v2 VALUES ('ses_1')")
    assert totals("--since", "all").items() >= truth("opencode-1.19").items()
    assert "some of its sessions are not counted" in queries.health(workspace().ledger).notes()[0]


def test_opencode_messages_without_their_session_are_named(pitboard):
    home = install("opencode-1.1")
    assert "Restore" not in pitboard("status")
    next(home.glob("storage/session/*/*.json")).unlink()
    assert "messages whose sessions are gone" in " ".join(pitboard("status").split())


def test_the_earliest_opencode_files_are_named(pitboard):
    (home_of("opencode") / "project/app/storage/session/message").mkdir(parents=True)
    assert "very early OpenCode" in " ".join(pitboard("status").split())


@pytest.mark.parametrize("name", ["opencode-2.2", "copilot-1.0.89"])
def test_a_damaged_database_is_called_damaged(name, workspace):
    (path,) = install(name).glob("*.db")
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + bytes(len(whole) - 4096))
    assert "it is damaged" in queries.health(workspace().ledger).notes()[0]


def test_a_file_that_is_no_database_is_named(workspace):
    write(home_of("opencode") / "opencode.db", "x" * 5000)
    assert "not a database" in queries.health(workspace().ledger).notes()[0]


@pytest.mark.parametrize("name", ["opencode-1.19", "opencode-2.2", "copilot-1.0.89"])
def test_reading_leaves_a_databases_folder_as_it_was(name, totals):
    home = install(name)
    before = {path: path.read_bytes() for path in home.glob("*.*")}
    assert totals("--since", "all")["input"]
    assert {path: path.read_bytes() for path in home.glob("*.*")} == before


def test_the_writer_is_never_blocked_and_never_waited_for(workspace, totals, monkeypatch):
    from pitboard.parsers.opencode.counting import SessionCounter

    schema, rows = recorded_rows("opencode-1.19")
    with closing(DatabaseWriter(home_of("opencode") / "opencode.db", schema)) as writer:
        for table, row in rows:
            writer.put(table, row)
        finish, checkpoints = SessionCounter.finish, []

        def meanwhile(counter):  # the writer has no patience, so any lock of ours would fail it
            writer.put(*rows[0])
            checkpoints.append(writer.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
            finish(counter)

        with monkeypatch.context() as patched:
            patched.setattr(SessionCounter, "finish", meanwhile)
            workspace()
        assert checkpoints == [0, 0, 0]
        writer.connection.execute("BEGIN EXCLUSIVE")
        writer.connection.execute("DELETE FROM message")
        found = totals("--since", "all", "--from", writer.path)
        assert found.items() >= truth("opencode-1.19").items()


def test_what_tools_keep_beside_their_logs_is_left_alone(workspace):
    for tool, path in (
        ("gemini", "tmp/p/tool-outputs/session-a/data.jsonl"),
        ("gemini", "tmp/p/notes.jsonl"),
        ("copilot", "session-state/s/files/events.jsonl"),
        ("opencode", "worktree/p/opencode.db"),
    ):
        write(home_of(tool) / path, _FOREIGN)
    assert workspace().ledger.execute("SELECT path FROM logs").fetchall() == []


def spoiled(value, dice):
    if dice.random() < 0.06:
        return dice.choice([None, -1, 1e300, 2**62, True, "", "x", "\x00", [], {}, [1], [{}], {"a": []}])
    if isinstance(value, dict):
        return {key: spoiled(item, dice) for key, item in value.items() if dice.random() > 0.02}
    return [spoiled(item, dice) for item in value] if isinstance(value, list) else value


def spoiled_row(table, row, dice):
    if table == "assistant_usage_events":
        return [row[0], *(dice.choice(["x", -1, 1e300, b"\xff"]) if dice.random() < 0.06 else each for each in row[1:])]
    return [*row[:-1], json.dumps(spoiled(row[-1], dice))] if isinstance(row[-1], dict) else row


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
@pytest.mark.parametrize("name", NAMES)
def test_fields_of_any_type_break_nothing(name, seed, workspace, pitboard):
    dice = random.Random(seed)
    for path in sorted(install_files(name, home_of(name)).glob("*/**/*.json*")):
        texts = [path.read_text()] if path.suffix == ".json" else path.read_text().splitlines()
        path.write_text("".join(json.dumps(spoiled(json.loads(text), dice)) + "\n" for text in texts))
    if has_database(name):
        schema, rows = recorded_rows(name)
        with closing(DatabaseWriter(home_of(name) / DATABASES[name.partition("-")[0]], schema)) as writer:
            for table, row in rows:
                writer.put(table, spoiled_row(table, row, dice))
    ledger = workspace().ledger
    assert {error for (error,) in ledger.execute("SELECT error FROM logs")} <= {None, UNKNOWN_FORMAT}, OUR_FAULT
    for (session,) in ledger.execute("SELECT id FROM sessions WHERE path NOT NULL AND id NOT LIKE ''").fetchall():
        if session.isprintable():
            assert "## " in pitboard("handoff", session, "--extract")
            assert pitboard("show", session, "--json")["id"] == session and pitboard("show", session)
    assert "matches" in pitboard("search", "the", "--json")


def test_an_undo_that_names_no_message_costs_nothing_else(totals):
    with closing(sqlite3.connect(install("opencode-1.19-undo") / "opencode.db")) as database, database:
        (session,) = database.execute("SELECT id FROM session").fetchone()
        rows = [(f"e{n}", session, 10_000 + n, f"message.{kind}.1") for n, kind in enumerate(("removed", "updated"))]
        database.executemany("INSERT INTO event (id, aggregate_id, seq, type, data) VALUES (?, ?, ?, ?, '{}')", rows)
    assert totals("--since", "all").items() >= truth("opencode-1.19-undo").items()


@pytest.mark.parametrize("name", NAMES)
def test_logs_saved_on_windows_count_the_same(name, totals):
    for path in install(name).glob("*/**/*.*"):
        if path.is_file():
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert totals("--since", "all").items() >= truth(name).items()


def test_nobody_loads_the_parser_of_a_tool_that_they_do_not_have(transcript):
    transcript().call()
    script = "import sys; from pitboard.cli.main import main; main(['status']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert "pitboard.parsers.claude" in loaded
    assert not [tool for tool in ("opencode", "gemini", "copilot") if f"pitboard.parsers.{tool}" in loaded]
