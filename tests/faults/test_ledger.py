"""Each fault ends with exact totals or a clear message."""

import json
import os
import random
import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress

import pytest

from pitboard.ledger.schema import VERSION

SMALL_STEPS = "from pitboard.ledger.intake import ingest\ningest._COMMIT_SECONDS = 0"


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "pitboard" / "ledger.sqlite"


@pytest.mark.parametrize("seed", range(2))
def test_killed_at_random_points_of_a_scan(history, start, totals, seed):
    dice, kills = random.Random(seed), 0
    while True:
        with start("ingest", "--progress", first=SMALL_STEPS, start_new_session=True) as scan:
            for _ in range(dice.randint(1, 7)):
                scan.stdout.readline()
            time.sleep(dice.uniform(0, 0.01))
            with suppress(ProcessLookupError):
                os.killpg(scan.pid, signal.SIGKILL)
        if scan.returncode == 0:
            break
        assert scan.returncode == -signal.SIGKILL
        kills += 1
    assert kills >= 2 and totals().items() >= history.items()


def test_a_full_disk(history, start, totals):
    report = start("report", first="resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))")
    _, error = report.communicate()
    assert report.returncode == 1 and "disk is full" in error and "Traceback" not in error
    assert totals().items() >= history.items()


def _newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {VERSION + 1}")


def _overwrite(offset, data):
    def spoil(path):
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (_newer, "from a newer Pitboard"),
        (_overwrite(18, b"\x03"), "is read-only"),  # SQLite's own write protection, which also stops root
        (_overwrite(68, b"ELSE"), "not a Pitboard ledger"),
    ],
    ids=["newer", "read-only", "someone else's"],
)
def test_a_ledger_that_cannot_be_used_is_named_and_left_alone(transcript, start, ledger, spoil, said):
    log = transcript()
    log.call()
    start("ingest").communicate()
    spoil(ledger)
    before = ledger.read_bytes()
    log.call()
    report = start("report")
    _, error = report.communicate()
    assert report.returncode == 1 and said in error and str(ledger) in error
    assert ledger.read_bytes() == before


def test_no_hook_waits_for_a_writer_and_what_they_leave_is_taken_up(transcript, start, ledger, pitboard):
    log = transcript()
    log.call()
    pitboard("ingest")
    log.call()
    payload = {"session_id": log.session, "transcript_path": str(log.path), "hook_event_name": "PostToolBatch"}
    with closing(sqlite3.connect(ledger, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")  # held until every one of them has finished
        running = [start("hook" if n % 2 else "statusline", env=os.environ | {"CLAUDE_PID": "1"}) for n in range(20)]
        for n, process in enumerate(running):
            # They arrive in any order, so they lie too close together for one to be a fall of the meter.
            limits = {"five_hour": {"used_percentage": 40 + n / 10, "resets_at": int(time.time()) + 600}}
            process.stdin.write(json.dumps(payload | {"rate_limits": limits}))
            process.stdin.close()
        assert all("2 of 50 calls" in process.stdout.read() for process in running[::2])
        assert [process.wait() for process in running] == [0] * 20
    assert not ledger.with_name("pitboard.log").exists()
    assert pitboard("status", "--json")["plan"][0]["used_percent"] == 41.8
    with closing(sqlite3.connect(ledger)) as reader:
        assert reader.execute("SELECT count(*) FROM readings").fetchone() == (10,)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_a_500_mb_line_and_deep_nesting_under_a_memory_cap(transcript, start):
    log = transcript()
    log.call()
    os.truncate(log.path, 500 << 20)
    log.write(b"\n" + b"[" * (30 << 20) + b"\n" + b'{"a":' * 500_000 + b"1" + b"}" * 500_000 + b"\n")
    log.call()
    report = start("report", "--json", first="resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))")
    printed, error = report.communicate()
    assert report.returncode == 0, error
    assert (json.loads(printed)["totals"]["model_calls"], json.loads(printed)["skipped_lines"]) == (2, 3)
