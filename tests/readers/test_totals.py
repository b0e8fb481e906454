"""Every recording gives the totals that its tool was served, however its logs arrive."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from pitboard.ledger.workspace import Workspace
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

_FACTS = (
    "SELECT id, session, thread, model, input, output, cache_read, cache_write, context, epoch, counts FROM calls",
    "SELECT id, session, thread, call, name, kind, target, digest, result_size, failed FROM tools",
    "SELECT id, session, thread, kind, detail, size FROM marks",
    "SELECT id, path, cwd, title, activity, epoch, start_context, window FROM sessions",
    "SELECT session, id, type, launched_by, finished FROM subagents",
)


def facts(workspace):
    return [set(workspace.ledger.execute(query)) for query in _FACTS]


def fresh_facts(monkeypatch, tmp_path):
    monkeypatch.setenv("PITBOARD_HOME", str(tmp_path / "another"))
    with closing((fresh := Workspace.open().refresh()).ledger):
        return facts(fresh)


@pytest.mark.parametrize("name", NAMES)
def test_the_usual_folder_is_found_with_no_config(name, totals, pitboard):
    install(name)
    assert totals("--since", "all").items() >= truth(name).items()
    assert totals("--since", "all", "--agent", name.partition("-")[0]).items() >= truth(name).items()
    assert pitboard("status", "--json")["skipped_lines"] == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_named_home_and_a_folder_above_it_give_the_same(name, totals, tmp_path, configure):
    home = install(name, tmp_path / "saved" / "a #1?")
    for folder in (home, home.parent):
        assert totals("--since", "all", "--from", folder).items() >= truth(name).items()
        configure(f'[sources]\nfolders = ["{folder}"]')
        assert totals("--since", "all").items() >= truth(name).items()


@pytest.mark.parametrize(
    ("name", "variable", "value", "home"),
    [
        ("opencode-1.19", "XDG_DATA_HOME", "data", "data/opencode"),
        ("opencode-1.19", "OPENCODE_DB", "data/work.sqlite", "data"),
        ("gemini-0.72", "GEMINI_CLI_HOME", "data", "data/.gemini"),
        ("copilot-1.0.102", "COPILOT_HOME", "data", "data"),
    ],
)
def test_each_is_found_by_its_own_variable(name, variable, value, home, totals, tmp_path, monkeypatch):
    install(name, tmp_path / home)
    if variable == "OPENCODE_DB":
        (tmp_path / home / "opencode.db").rename(tmp_path / value)
    monkeypatch.setenv(variable, str(tmp_path / value))
    assert totals("--since", "all").items() >= truth(name).items()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("opencode")])
def test_files_that_arrive_in_random_pieces(name, seed, workspace, totals, monkeypatch, tmp_path):
    dice, home = random.Random(seed), install(name)
    unwritten = {path: path.read_bytes() for path in sorted(home.glob("*/**/*.json*"))}
    for path in unwritten:
        path.unlink()
    live = workspace()
    while unwritten:
        path, size = dice.choice(list(unwritten)), dice.choice([30, 400, 2500])
        with path.open("ab") as file:
            file.write(unwritten[path][:size])
        unwritten = {each: rest for each, rest in (unwritten | {path: unwritten[path][size:]}).items() if rest}
        live.refresh()
    assert totals("--since", "all").items() >= truth(name).items()
    assert facts(live) == fresh_facts(monkeypatch, tmp_path)


def history(rows):
    """The writes that led to these rows, in order of time. A reply starts empty, and a tool starts without a result."""
    for table, row in rows:
        if table in ("session", "session_v2"):
            yield 0, table, row
        elif table == "event":
            yield 4e12, table, row
        else:
            *keys, created, updated, data = row
            if table == "session_message" and keys[2] == "assistant":
                opened = {"time": {"created": created}, "model": data["model"], "content": []}
                yield created, table, [*keys, created, created, opened]
            elif data.get("role") == "assistant":
                empty = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
                opened = {key: value for key, value in data.items() if key != "finish"}
                yield (
                    created,
                    table,
                    [*keys, created, created, opened | {"tokens": empty, "time": {"created": created}}],
                )
            elif data.get("type") == "tool":
                running = {"status": "running", "input": data["state"]["input"]}
                yield created, table, [*keys, created, created, data | {"state": running}]
            else:
                yield created, table, [*keys, created, created, data]
            yield updated, table, row


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("opencode") and has_database(name)])
def test_rows_that_arrive_and_change_in_random_pieces(name, seed, workspace, totals, monkeypatch, tmp_path):
    schema, rows = recorded_rows(name)
    install_files(name, home_of(name))
    dice, live = random.Random(seed), workspace()
    monkeypatch.setattr("pitboard.parsers.opencode.changes._BATCH", dice.choice([2, 2000]))
    with closing(DatabaseWriter(home_of(name) / "opencode.db", schema)) as writer:
        for _, table, row in sorted(history(rows), key=lambda write: write[0]):
            writer.put(table, row)
            if dice.random() < 0.3:
                live.refresh()
    live.refresh()
    assert totals("--since", "all").items() >= truth(name).items()
    assert facts(live) == fresh_facts(monkeypatch, tmp_path)


def test_all_recordings_together(totals, rows):
    names = [name for name in NAMES if not has_database(name)] + ["opencode-2.2"]
    for name in names:
        install(name)
    expected = {key: sum(truth(name)[key] for name in names) for key in truth(names[0])}
    assert totals("--since", "all").items() >= expected.items()


@pytest.mark.parametrize("name", ["opencode-1.19", "gemini-0.72", "copilot-1.0.102"])
def test_subagents_belong_to_their_root(name, workspace):
    install(name)
    ledger = workspace().ledger
    ((session, child, launched_by, finished),) = ledger.execute(
        "SELECT session, id, launched_by, finished FROM subagents"
    )
    assert ledger.execute(
        "SELECT count(*) FROM calls WHERE session = ? AND thread = ?", (session, child)
    ).fetchone() == (2,)
    assert ledger.execute("SELECT kind FROM tools WHERE id = ?", (launched_by,)).fetchone() == ("agent",)
    assert ledger.execute("SELECT count(*), max(epoch) FROM sessions").fetchone() == (2, 1)
    assert ledger.execute("SELECT count(*) FROM tools WHERE failed").fetchone() == (1,)
    assert finished


def test_a_copilot_fork_owns_only_its_own_calls(workspace):
    install("copilot-1.0.102-fork")
    query = "SELECT title, count(*) FROM calls JOIN sessions ON sessions.id = session GROUP BY title"
    assert dict(workspace().ledger.execute(query)) == {"My name": 6, "My name (fork)": 1}


def test_a_copilot_rewind_keeps_what_was_paid(totals):
    log = next(install("copilot-1.0.102").glob("session-state/30*/events.jsonl"))
    before = totals("--since", "all")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:20]))
    assert totals("--since", "all") == before


def test_copilot_totals_that_cover_every_run_count_once(totals):
    (log,) = install("copilot-1.0.60").glob("session-state/*/events.jsonl")
    records = [json.loads(line) for line in log.read_text().splitlines()]
    first, second = (r["data"]["modelMetrics"]["claude-sonnet-4.5"] for r in records if r["type"] == "session.shutdown")
    for group in ("usage", "requests"):
        second[group] = {key: value + first[group][key] for key, value in second[group].items()}
    log.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert totals("--since", "all").items() >= truth("copilot-1.0.60").items()


def test_an_old_gemini_chat_that_a_newer_version_resumes_counts_once(totals, workspace):
    (old,) = install("gemini-0.36").glob("tmp/*/chats/*.json")
    totals()
    document = json.loads(old.read_text())
    messages = document.pop("messages")
    old.with_suffix(".jsonl").write_text("".join(json.dumps(line) + "\n" for line in (document, *messages)))
    assert totals("--since", "all").items() >= truth("gemini-0.36").items()
    assert workspace().ledger.execute("SELECT epoch FROM sessions").fetchall() == [(0,)]


def test_deleted_opencode_rows_still_cost_even_under_a_newer_parser(totals, workspace, monkeypatch):
    from pitboard.providers.registry import formats

    home = install("opencode-1.19")
    live = workspace()
    with closing(sqlite3.connect(home / "opencode.db", isolation_level=None)) as database:
        database.execute("DELETE FROM message WHERE data LIKE '%chat-model%'")
    # As a faulty parser might have left it.
    live.ledger.execute("UPDATE calls SET output = output + 1000 WHERE model != 'chat-model'")
    live.ledger.commit()
    newer = formats()["opencode"]._replace(version=formats()["opencode"].version + 1)
    monkeypatch.setitem(formats()._loaded, "opencode", newer)
    live.refresh()
    assert totals("--since", "all").items() >= truth("opencode-1.19").items()


def test_prices_come_from_the_table_then_the_tool(pitboard, configure):
    install("opencode-1.19")
    install("gemini-0.72")
    _, rows = recorded_rows("opencode-1.19")
    stated = {
        row[-1]["time"]["created"]: row[-1]["cost"]
        for _, row in rows
        if "chat-model" in str(row[-1]) and "cost" in row[-1]
    }

    def costs():
        return {
            row["key"]: row["cost_usd"]
            for row in pitboard("report", "--json", "--since", "all", "--by", "model")["rows"]
        }

    assert costs()["chat-model"] == pytest.approx(sum(stated.values()), abs=1e-4)
    assert costs()["gemini-3.8-flash"] > 0
    configure('[prices."chat-model"]\ninput = 1000\noutput = 1000')
    assert costs()["chat-model"] > 1
