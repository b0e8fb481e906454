"""Sound logs, spoiled at random, through every command that reads them.

For a long run: FUZZ_ROUNDS=5000 FUZZ_SEED=1 pytest tests/faults/test_fuzz.py
"""

import json
import os
import random
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from pitboard.cli import statusline
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.base import MALFORMED, load
from pitboard.providers.registry import DEFAULT
from pitboard.session.detail import detail
from pitboard.support.home import Home
from tests.logs import use

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "6")), os.environ.get("FUZZ_SEED", "0")
RECORDED = Path(__file__).parents[1] / "streams" / "recorded"
ODD = [
    *(None, True, False, 0, 1, -1, 0.5, 2**35, 2**63, 1e308, -1e308, [], {}, [[]], [None], [{}], {"type": []}),
    *("", " ", "7", "-1", "nan", "inf", "9" * 5000, "\x00", "\ud83d", "\x1b[2J[/b]", "../..", "/", "'", "%s {0}"),
    *("0001-01-01T00:00:00+23:59", "1970-01-01T00:00:01Z", "2096-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59"),
]
COMMANDS = [
    ["report", "--by", "session"],
    ["report", "--csv"],
    ["status", "--all"],
    ["status", "--all", "--json"],
    ["why", "--since", "all"],
    ["replay"],
    ["compare", "--split", "5m"],
]


def places(value):
    """Every container and key, however deep."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def spoiled(records, dice):
    records = json.loads(json.dumps(records))
    everywhere = list(places(records))
    for container, key in dice.choices(everywhere, k=dice.choice([1, 3, 10, len(everywhere) // 20])):
        other, other_key = dice.choice(everywhere)
        borrowed = other.get(other_key) if isinstance(other, dict) else other[other_key]
        if isinstance(container, dict) and dice.random() < 0.2:
            container.pop(key, None)
        else:
            container[key] = json.loads(json.dumps(borrowed if dice.random() < 0.2 else dice.choice(ODD)))
    return records


def spoil(path, dice):
    lines = [json.dumps(record).encode() for record in spoiled(read(path), dice)]
    if dice.random() < 0.2:
        dice.shuffle(lines)
    data = bytearray(b"\n".join(lines) + b"\n")
    for _ in range(dice.choice([0, 0, 5])):
        data[dice.randrange(len(data))] = dice.randrange(256)
    path.write_bytes(data)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def sound(transcript, rollout, claude, tmp_path, configure):
    """Writes sound logs of one format, and gives their paths."""

    def transcripts(dice):
        log = transcript()
        log.prompt("Fix it. Never touch the lexer.")
        log.title("Fixing")
        log.run("Bash", "1 failed", failed=True, command="pytest")
        log.run("Edit", file_path="/a.py", old_string="a", new_string="b")
        log.run("TodoWrite", todos=[{"content": "Test", "status": "pending"}])
        log.run("AskUserQuestion", questions=[{"question": "Which?"}])
        log.subagent("a1", "Explore", launched_by=log.run("Agent", subagent_type="Explore")["id"]).call()
        log.compact()
        passes = [
            {"type": kind, "input_tokens": 5, "model": "claude-opus-5-6"} for kind in ("message", "advisor_message")
        ]
        log.call(
            use("Skill", skill="x"), usage={"iterations": passes}, diagnostics={"cache_miss_reason": {"type": "x"}}
        )
        log.call("resets Jul 23 at 6pm (UTC)", model="<synthetic>", error="rate_limit", quotaLimits={"resetsAt": 5})
        log.register(startedAt=1, updatedAt=2, procStart="", name="n", waitingFor="w")
        return [*claude.rglob("*.json*")]

    def rollouts(dice):
        log = rollout()
        log.prompt("Index it")
        log.add("response_item", type="function_call", name="shell", call_id="c", arguments='{"command": ["ls"]}')
        log.call(limits={"primary": {"used_percent": 5, "window_minutes": 300, "resets_in_seconds": 900}})
        log.add("response_item", type="function_call_output", call_id="c", output="Exit code: 1")
        log.add("compacted")
        log.add("token_usage_record", response_id="r", usage=log.call())
        return [log.path]

    def captures(*names):
        def copy(dice):
            configure(f'sources.streams = ["{claude}/captures"]')
            capture = dice.choice(sorted(path for name in names for path in RECORDED.glob(f"*/{name}")))
            if dice.random() < 0.5:
                shutil.copytree(capture.with_name("projects"), claude / "projects")
            (claude / "captures").mkdir(parents=True)
            return [Path(shutil.copy(capture, claude / "captures"))]

        return copy

    return {
        "claude": transcripts,
        "codex": rollouts,
        "stream": captures("stream.jsonl", "sdk_messages.jsonl"),
        "otlp": captures("otlp.jsonl"),
    }


@pytest.mark.parametrize("kind", ["claude", "codex", "stream", "otlp"])
def test_a_spoiled_log_stops_no_command_and_costs_no_other_log_its_calls(kind, sound, transcript, pitboard, tmp_path):
    for round in range(ROUNDS):
        dice = random.Random(f"{SEED} {round}")
        for folder in ("claude", "codex", "pitboard"):
            shutil.rmtree(tmp_path / folder, ignore_errors=True)
        for path in sound[kind](dice):
            spoil(path, dice)
        (bystander := transcript()).call(output=4242)
        report = pitboard("report", "--json", "--by", "session")
        rows = report["rows"]
        assert not report["unreadable_files"], (tmp_path / "pitboard" / "pitboard.log").read_text()
        assert [row["output"] for row in rows if row["key"] == bystander.session] == [4242], round
        for command in COMMANDS:
            assert "\x1b" not in pitboard(*command), round
        workspace = Workspace.open()
        with closing(workspace.ledger):
            for session, path in workspace.ledger.execute("SELECT id, path FROM sessions WHERE last_at NOT NULL"):
                detail(workspace, session)
                if path:
                    assert "## Next action" in pitboard("handoff", "--extract", "--", session), round


def test_a_spoiled_status_line_payload_spoils_no_board(transcript, pitboard):
    (log := transcript()).call()
    payload = {
        "session_id": log.session,
        "transcript_path": str(log.path),
        "model": {"display_name": "Opus"},
        "effort": {"level": "high"},
        "prompt_cache": {"ttl": "1h"},
        "context_window": {"context_window_size": 200_000, "total_input_tokens": 9000},
        "rate_limits": {"five_hour": {"used_percentage": 40, "resets_at": int(time.time()) + 3600}},
    }
    dice = random.Random(SEED)
    for _ in range(ROUNDS * 3):
        (given,) = spoiled([payload], dice)
        with suppress(*MALFORMED):  # the process boundary logs these
            statusline.record(Home.find(), DEFAULT, DEFAULT.hooks.status_report(load(json.dumps(given).encode()), 1.0))
        assert "1 of 50" in pitboard("status")
