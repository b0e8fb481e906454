"""`hook` and `statusline` as Claude Code runs them."""

import io
import json
import os
import random
import sqlite3
from contextlib import closing

import pytest

from pitboard.cli.main import main
from pitboard.ledger.live import context_usage
from pitboard.providers.claude.settings import EVENTS
from pitboard.support.home import Home

ROTATING = '[budget]\nmodel_calls = 3\naction = "rotate"\n'


@pytest.fixture
def payload(transcript, monkeypatch):
    log = transcript()
    for _ in range(4):
        log.call()
    monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
    monkeypatch.setenv("TMUX_PANE", "%0")
    return {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd, "hook_event_name": "Stop"}


@pytest.fixture
def call(monkeypatch, capfd):
    """Gives what was printed, having checked that it could not block the agent."""
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *_: None)

    def run(data, *arguments):
        raw = data if isinstance(data, bytes) else json.dumps(data).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(raw)))
        assert main(list(arguments)) == 0
        printed = capfd.readouterr()
        assert not printed.err and "deny" not in printed.out and "block" not in printed.out
        return printed.out

    return run


def logged():
    with open(Home.find().log) as log:
        return log.read()


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b"null", b"{}", b"\xff\0", b"[" * 100_000], ids=range(7))
def test_bad_input_is_logged(call, data):
    assert call(data, "hook") == call(data, "hook", "--wake") == ""
    assert "hook: " in logged()
    assert call(data, "statusline").count("\n") == 1


@pytest.mark.parametrize("command", ["hook", "statusline"])
def test_an_unknown_argument_is_logged(call, payload, command):
    call(payload, command, "--from-the-future")
    assert "unknown arguments" in logged()


def test_fields_of_any_type(call, payload, configure):
    configure(ROTATING)
    seeded = random.Random(2)
    odd = [None, 7, -1e30, True, "", "../../x", "\0", [], [None], {}, {"a": []}, [{"type": [], "tool_input": 3}]]
    names = [*payload, "source", "prompt", "tool_calls", "background_tasks", "last_assistant_message", "rate_limits"]
    for _ in range(150):
        damaged = payload | {"hook_event_name": seeded.choice([*EVENTS, "FileChanged", "FromTheFuture"])}
        damaged |= {name: seeded.choice(odd) for name in seeded.sample([*names, "context_window", "model"], 3)}
        assert isinstance(json.loads(call(damaged, "hook") or "{}"), dict)
        assert call(damaged, "statusline").count("\n") == 1


def test_a_bad_config(call, payload, configure):
    configure('[budget\naction = "rotate"\n[guards]\n')
    assert call(payload, "hook") == ""
    assert "not valid TOML" in logged()
    assert "pitboard doctor" in call(payload, "statusline")


def test_a_locked_or_damaged_ledger_is_done_without(call, payload, configure):
    configure(ROTATING)
    assert main(["ingest"]) == 0
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        ledger.execute("BEGIN EXCLUSIVE")
        call(payload, "hook")
        assert "budget spent: 4 of 3" in call(payload, "statusline")
    with open(Home.find().ledger, "wb") as file:
        file.write(b"rubbish" * 1000)
    call(payload, "hook")
    assert "budget spent: 4 of 3" in call(payload, "statusline")


def test_a_home_that_cannot_be_written(call, payload, tmp_path):
    (tmp_path / "pitboard").write_text("a file in the folder's place")
    for event in EVENTS:
        call(payload | {"hook_event_name": event}, "hook")
    assert "4 of 50 calls" in call(payload, "statusline")


def test_a_stint_after_a_compaction_does_not_read_the_calls_before_it(transcript, workspace):
    def steps(calls_before):
        log = transcript()
        for _ in range(2):
            for _ in range(calls_before):
                log.call()
            log.compact()
        log.call()
        opened, taken = workspace(), []
        opened.ledger.set_progress_handler(lambda: taken.append(1), 1)
        assert context_usage(opened.ledger, log.session, opened.config.rotation).calls == 1
        return len(taken)

    assert steps(200) < 1.2 * steps(2)
