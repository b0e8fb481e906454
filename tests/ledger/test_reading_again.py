"""A mended parser puts right what an earlier one stored."""

import os
import random
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from pitboard.ledger.intake import ingest
from pitboard.ledger.logs import reader
from pitboard.ledger.store import writing
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.claude.transcript import TranscriptParser
from pitboard.providers.registry import formats
from pitboard.support.home import Home
from tests.ledger.test_any_order import by_session, write_history
from tests.logs import use

TABLES = {
    "calls": "id, session, thread, at, model, input, output, cache_read, cache_write, stop, branch",
    "all_tools": "id, session, thread, call, name, kind, target, digest, position, result_size, failed",
    "marks": "id, session, thread, at, kind, detail, size",
    "subagents": "session, id, path, finished",
}
# Each makes a parser misread lines, without moving them.
MISREADINGS = {
    "too much": lambda line: line.replace(b'"output_tokens":', b'"output_tokens":1'),
    "too little": lambda line: line.replace(b'"input_tokens":1', b'"input_tokens":' + b'1,"x":1'),
    "other ids": lambda line: line.replace(b'"id":"', b'"id":"x').replace(b'"turn_id":"', b'"turn_id":"x'),
    "no tools": lambda line: line.replace(b'"tool_use"', b'"text"').replace(b'"function_call"', b'"other"'),
    "other sessions": lambda line: line.replace(b'essionId":"', b'essionId":"x'),
}


def contents(ledger):
    return {table: sorted(ledger.execute(f"SELECT {columns} FROM {table}")) for table, columns in TABLES.items()}


@contextmanager
def older_parsers(misread):
    def misreading(kind):
        def parser(path, state):
            real = kind.parser(path, state)
            feed = real.feed
            real.feed = lambda line, position: feed(misread(line), position)
            return real

        return kind._replace(parser=parser, version=kind.version - 1)

    older = dict(formats()) | {name: misreading(formats()[name]) for name in ("claude", "codex")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "formats", lambda: older)
        yield


def scanned(home=None):
    workspace = Workspace.open(home=home and Home(str(home)))
    with closing(workspace.ledger):
        return contents(workspace.refresh().ledger)


def scan_until_killed(statements):
    """In a process that dies without warning before that many SQL statements. Whether it got to the end."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        left = iter(range(statements))
        workspace, ingest._COMMIT_SECONDS = Workspace.open(), 0
        workspace.ledger.set_trace_callback(lambda _: next(left, None) is None and os.kill(os.getpid(), signal.SIGKILL))
        workspace.refresh()
        os._exit(0)
    finally:
        os._exit(1)


def calls_and_tools():
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        return ledger.execute("SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM all_tools)").fetchone()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.slow
def test_reading_again_equals_a_fresh_scan_wherever_it_is_killed(seed, transcript, rollout, tmp_path):
    dice, fault = random.Random(seed), list(MISREADINGS)[seed % len(MISREADINGS)]
    write_history(dice, transcript, rollout)
    fresh = scanned(tmp_path / "fresh")
    with older_parsers(MISREADINGS[fault]):
        assert scanned() != fresh
    before, kills = calls_and_tools(), 0
    while not scan_until_killed(dice.randint(1, 120 + 20 * kills)):
        kills += 1
        assert kills < 200
        if fault != "other ids":  # with which a fork's copy is another call until both logs are read again
            calls, tools = calls_and_tools()
            assert calls == before[0] == len(fresh["calls"]) and before[1] <= tools <= len(fresh["all_tools"])
    assert kills and scanned() == fresh


def test_rows_whose_logs_are_gone_stay_as_they_are(transcript, rows):
    kept, gone = transcript(), transcript()
    for log in (kept, gone):
        log.call(output=5)
    with older_parsers(MISREADINGS["too much"]):
        scanned()
    gone.path.unlink()
    assert {key: row["output"] for key, row in rows("session").items()} == {kept.session: 5, gone.session: 15}


def test_a_log_that_was_cut_corrects_what_it_still_holds_and_loses_nothing(transcript, totals):
    log = transcript()
    log.call(output=5)
    last = log.call(output=7)
    with older_parsers(MISREADINGS["too much"]):
        scanned()
        log.path.write_bytes(b"")
        log.write(last)
        scanned()
    assert totals().items() >= {"model_calls": 2, "output": 15 + 7}.items()


def test_a_command_leaves_much_reading_again_to_the_background(transcript, totals, pitboard, monkeypatch):
    transcript().call(output=5)
    with older_parsers(MISREADINGS["too much"]):
        scanned()
    started = []
    monkeypatch.setattr(ingest, "LONG_SCAN", 1)
    monkeypatch.setattr("pitboard.support.background.spawn", lambda home, *command: started.append(command))
    transcript().call(output=100)
    assert totals()["output"] == 115 and started == [("pitboard", "ingest", "--unattended")]
    pitboard("ingest")
    assert totals()["output"] == 105


@contextmanager
def failing(owner, name, when):
    real = getattr(owner, name)

    def fail(*arguments):
        return None.bug if when(*arguments) else real(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, fail)
        yield


@pytest.mark.parametrize("where", ["parsing", "storing"])
def test_a_fault_of_ours_is_logged_once_and_tried_again(transcript, pitboard, tmp_path, where):
    def counted():
        report = pitboard("report", "--json")
        return report["totals"]["output"], report["skipped_lines"], report["unreadable_files"]

    log = transcript()
    log.call("UNLUCKY", output=1)
    transcript().call(output=20)
    bugs = {
        "parsing": (TranscriptParser, "feed", lambda parser, line, position: b"UNLUCKY" in line),
        "storing": (writing, "write", lambda ledger, rows, *_: rows.sessions[0].id == log.session),
    }
    with failing(*bugs[where]):
        assert counted() == counted() == (20, 0, [str(log.path)])
        assert "a fault in Pitboard" in pitboard("status")
    assert (tmp_path / "pitboard" / "pitboard.log").read_text().count("Traceback") == 1
    assert counted() == (21, 0, [])


def test_a_fault_in_storing_the_middle_of_a_long_log_loses_nothing(transcript, totals, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK", 1)
    monkeypatch.setattr(ingest, "_COMMIT_SECONDS", 1000)
    log = transcript()
    for output in (1, 20, 300, 4000):
        log.call(output=output)
    with failing(writing, "write", lambda ledger, rows, *_: any(c.output == 300 for c in rows.events.calls.values())):
        assert totals()["output"] == totals()["output"] == 21
    assert totals()["output"] == 4321


def test_a_new_parser_with_a_fault_takes_nothing_away(transcript, totals):
    log = transcript()
    log.call("UNLUCKY", output=1)
    with older_parsers(MISREADINGS["too much"]):
        scanned()
    log.call(output=200)
    with failing(TranscriptParser, "feed", lambda parser, line, position: b"UNLUCKY" in line):
        assert totals()["output"] == totals()["output"] == 211
    assert totals()["output"] == 201


def test_a_session_that_loses_calls_to_their_owner_has_news(transcript, workspace):
    parent = transcript()
    record = parent.call(use("Read"))
    hidden = shutil.move(parent.path, parent.path.with_suffix(".hidden"))
    (fork := transcript()).write(record | {"sessionId": fork.session})
    fork.call(at=parent.at + 9)
    revision = "SELECT revision FROM sessions WHERE id = ?"
    before = workspace().ledger.execute(revision, (fork.session,)).fetchone()
    shutil.move(hidden, parent.path)
    after = workspace()
    assert by_session(after)[fork.session][:2] == (1, 0)
    assert after.ledger.execute(revision, (fork.session,)).fetchone() > before
