"""OpenCode's three layouts: files, the tables of version 1, and those of version 2."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.parsers.events import LimitScope
from tests.readers.recordings import DatabaseWriter, home_of, install, install_case, recorded_rows, truth


def change(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(*statement)


def session_with(workspace, words, pitboard):
    workspace()
    return pitboard("search", words, "--json")["matches"][0]["session"]


def test_a_session_in_all_three_is_one_and_goes_on_in_the_newest(workspace, pitboard):
    install("opencode-upgraded")
    ((session, path, epoch),) = workspace().ledger.execute("SELECT id, path, epoch FROM sessions")
    assert path.endswith(f"opencode.db#{session}") and epoch == 1
    text = pitboard("handoff", session, "--extract")
    assert "JOB-main" in text and "JOB-new" in text


def test_version_2_has_its_compaction_its_subagents_and_its_fork(workspace):
    install("opencode-2.2")
    ledger = workspace().ledger
    query = "SELECT title, sessions.epoch, count(*) FROM calls JOIN sessions ON sessions.id = session GROUP BY session"
    assert sorted(ledger.execute(query)) == [
        ("Tidy the notes", 0, 10),
        ("Tidy the notes", 1, 12),
        ("Tidy the notes (fork #1)", 0, 1),
    ]
    query = "SELECT type, finished, kind FROM subagents JOIN tools ON tools.id = launched_by"
    assert ledger.execute(query).fetchall() == [("general", 1, "agent")] * 2


def test_version_2_hands_on_what_the_user_did(workspace, pitboard):
    install("opencode-2.2")
    text = pitboard("handoff", session_with(workspace, "JOB-bg", pitboard), "--extract")
    for fact in ("Slow lines.", "Which one?", "echo mine", "touch x"):
        assert fact in text
    assert "<subagent" not in text and "DO NOT sleep" not in text


def test_version_2_shows_each_state(workspace):
    schema, rows = recorded_rows("opencode-2.2")
    last_session, live, seen = rows[-1][1][1], workspace(), []
    with closing(DatabaseWriter(home_of("opencode") / "opencode.db", schema)) as writer:
        for table, row in rows:
            writer.put(table, row)
            if row[1] == last_session and row[2] in ("user", "idle"):
                query = "SELECT activity FROM sessions WHERE id = ?"
                seen += live.refresh().ledger.execute(query, (last_session,)).fetchone()
    assert seen[-4:] == ["working", "idle", "working", "failed"]
    assert live.ledger.execute("SELECT count(*) FROM marks WHERE kind = 'interrupt'").fetchone() == (2,)


def test_version_2_says_which_models_plan_is_spent(workspace):
    path = install("opencode-2.2") / "opencode.db"
    change(path, ["UPDATE session_message SET data = replace(data, 'provider.invalid-request', 'provider.go-limit')"])
    ((detail,),) = workspace().ledger.execute("SELECT detail FROM marks WHERE kind = 'limit'")
    assert LimitScope.of(detail) == ("quota", "claude-sonnet-4-5")


def test_a_reply_whose_tool_runs_is_uncounted_until_it_ends(totals):
    path = install_case("opencode-2") / ".local/share/opencode/opencode.db"
    tool = {"type": "tool", "name": "shell", "state": {"status": "running", "input": {"command": "make"}}}
    reply = {"time": {"created": 1798581793000}, "model": {"id": "claude-sonnet-4-5"}, "content": [tool]}
    put = "INSERT OR REPLACE INTO session_message VALUES ('msg_3', 'ses_1', 'assistant', 3, 1798581793000, 1, ?)"
    change(path, [put, [json.dumps(reply)]])
    assert totals("--since", "all").items() >= {"model_calls": 2, "input": 4000, "uncounted_calls": 1}.items()
    change(path, [put, [json.dumps(reply | {"tokens": {"input": 5, "output": 1}})]])
    expected = {"model_calls": 2, "input": 4005, "uncounted_calls": 0, "unfinished_calls": 0}
    assert totals("--since", "all").items() >= expected.items()


def test_a_preview_of_version_2_with_the_older_table_of_sessions(totals):
    change(install("opencode-2.2") / "opencode.db", ["ALTER TABLE session_v2 RENAME TO session"])
    assert totals("--since", "all").items() >= truth("opencode-2.2").items()


@pytest.mark.parametrize("is_new_file", [True, False])
def test_files_are_followed_though_their_sessions_file_stays_as_it_is(is_new_file, totals):
    storage = install_case("opencode-files-beside-database") / ".local/share/opencode/storage"
    reply = storage / "message/ses_old/msg_old.json"
    an_hour_ago = (time.time() - 3600,) * 2
    for path in (reply, reply.parent, storage / "session/global/ses_old.json"):
        os.utime(path, an_hour_ago)
    assert totals("--since", "all")["output"] == 1000
    longer = reply.read_text().replace('"output": 500', '"output": 700')
    (reply.with_name("msg_old2.json") if is_new_file else reply).write_text(longer)
    assert totals("--since", "all")["output"] == (1700 if is_new_file else 1200)


def test_a_file_that_is_half_written_costs_only_itself(totals, pitboard):
    home = install("opencode-1.1")
    last = sorted(home.glob("storage/message/*/*.json"), key=lambda path: path.name)[-1]
    last.write_text(last.read_text()[:50])
    assert totals("--since", "all")["model_calls"] == truth("opencode-1.1")["model_calls"] - 1
    assert pitboard("status", "--json")["skipped_lines"] == 1


@pytest.mark.parametrize(("recording", "table"), [("opencode-1.19", "session"), ("opencode-2.2", "session_v2")])
def test_a_deleted_session_ends_at_the_next_read(workspace, recording, table):
    path = install(recording) / "opencode.db"
    live = workspace()
    session, last_at = live.ledger.execute("SELECT id, max(last_at) FROM sessions").fetchone()
    live.clock = lambda: last_at + 5
    before = {agent.id for agent in Snapshots(live).board().agents}
    assert session in before
    change(path, [f"DELETE FROM {table} WHERE id = ?", (session,)])
    assert {agent.id for agent in Snapshots(live.refresh()).board().agents} == before - {session}
