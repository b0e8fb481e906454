"""A first command about a period or a session answers as a full ledger would, from fewer logs."""

import json
import os
import queue
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from pitboard.board.alerts import occurrences
from pitboard.board.feed import Feed
from pitboard.board.snapshot import Snapshots
from pitboard.ledger import plan_weights
from pitboard.ledger.intake import ingest
from pitboard.ledger.workspace import Workspace
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.usage.plan import PlanAccount
from tests.logs import Transcript, iso, use
from tests.plans import use_windows

DAY = 86_400
PROJECTS = ("/home/dev/api", "/home/dev/web", "/home/dev/etl")
GROUPINGS = ("day", "session", "model", "project", "branch", "account", "window")


@pytest.fixture(autouse=True)
def every_scan_is_long(monkeypatch):
    monkeypatch.setattr(ingest, "LONG_SCAN", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)


@pytest.fixture
def spawned(monkeypatch):
    """The background commands that were asked for. None is started."""
    commands = []
    monkeypatch.setattr(background, "spawn", lambda home, *command: commands.append(command))
    return commands


def logs_read():
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        return {path for (path,) in ledger.execute("SELECT path FROM logs")}


def records_of(log):
    return [json.loads(line) for line in log.path.read_bytes().splitlines()]


def work(log, dice):
    log.prompt(f"task {dice.random()}")
    for _ in range(dice.randint(1, 3)):
        call = {"output": dice.randint(1, 900), "read": dice.randint(1, 90_000), "gitBranch": dice.choice("ab")}
        log.run(dice.choice(["Read", "Bash", "WebSearch"]), call=call, command="ls")
    log.call(output=dice.randint(1, 900))


def make_history(claude, synced, dice, now):
    """Write sessions over 40 days, and then do to them all that makes an old log matter to a recent period."""

    def some_time():
        return now - dice.uniform(0.1, 40) * DAY

    def new_log(**options):
        return Transcript(claude, cwd=dice.choice(PROJECTS), at=some_time(), **options)

    def fork(log):
        other, is_dated_anew = new_log(), dice.random() < 0.6
        other.at = dice.uniform(min(log.at, now - 1000), now - 1000)
        for record in records_of(log)[: dice.randint(1, 12)]:
            other.at += 1
            other.write(record | {"sessionId": other.session} | ({"timestamp": iso(other.at)} if is_dated_anew else {}))
        work(other, dice)
        logs.append(other)

    def resume(log):
        log.at = some_time()
        work(log, dice)

    def resume_elsewhere(log):
        other = new_log(session=log.session, path=f"{dice.getrandbits(32)}.jsonl")
        work(other, dice)
        logs.append(other)

    def launch_subagent(log):
        child = log.subagent(f"a{dice.getrandbits(32):x}", kind="Explore")
        child.at = dice.choice([log.at, some_time()])
        work(child, dice)
        if dice.random() < 0.5:
            echoed = records_of(child)[1] | {"timestamp": iso(some_time())}
            log.add("progress", data={"type": "agent_progress", "agentId": child.agent, "message": echoed})

    def jump_the_clock(log):
        before = log.at
        log.call(at=now - dice.uniform(0.1, 3) * DAY)
        log.at = before
        work(log, dice)

    def share_a_tool(log):
        tool = use("Agent")
        for each in (log, dice.choice(logs)):
            each.call(tool)
            each.result(tool)

    def reuse_an_id(log):
        key = f"relay{dice.getrandbits(16)}"
        for each in (log, dice.choice(logs)):
            each.prompt("again")
            each.call(id=key, read=dice.randint(1, 90_000))

    logs = [new_log() for _ in range(14)]
    for log in logs:
        work(log, dice)
    changes = [fork, resume, resume_elsewhere, launch_subagent, jump_the_clock, share_a_tool, reuse_an_id]
    for change in dice.choices(changes, [8, 2, 3, 4, 2, 2, 0.5], k=10):
        change(dice.choice(logs))
    for log in dice.sample(logs, 6):
        log.title(f"title {dice.random()}")
    for log in dice.sample(logs, 2):
        spoilt = {"type": "assistant", "message": {"id": "bad", "usage": {"output_tokens": -1}}}
        log.write(dice.choice([b"{not json\n", b"{}{}\n", {"type": "user"}, spoilt]))
    for log in dice.sample(logs, 3):  # A sync that has not caught up has only the start of a log.
        copy = synced / log.path.relative_to(claude)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(b"".join(log.path.read_bytes().splitlines(keepends=True)[: dice.randint(1, 4)]))
    for path in sorted([*claude.rglob("*.json*"), *synced.rglob("*.json*")]):
        os.utime(path, (dice.choice([0, now, now + 9 * DAY, some_time(), now - 50 * DAY]),) * 2)
    return logs


def rounded(answer):
    """Dollars are added up in the order of the ledger's rows, so their last digits may differ."""
    found = json.loads(json.dumps(answer), parse_float=lambda number: round(float(number), 6))
    if "rows" in found:
        found["rows"].sort(key=lambda row: (row["key"], row["label"]))
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 16))))
def test_the_answer_is_that_of_a_full_ledger(seed, claude, tmp_path, monkeypatch, pitboard, spawned):
    dice, now = random.Random(seed), time.time()
    logs = make_history(claude, tmp_path / "synced", dice, now)

    def use_new_ledger(name):
        monkeypatch.setenv("PITBOARD_HOME", str(tmp_path / name))
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.toml").write_text(f"[sources]\nfolders = ['{tmp_path / 'synced'}']")

    questions = [("show", dice.choice(logs).session), ("show", dice.choice(logs).session)]
    for by in ("day", "session", "project", dice.choice(GROUPINGS)):
        since = now - dice.uniform(0.5, 20) * DAY
        until = ("--until", iso(dice.uniform(since + 1, now))) if dice.random() < 0.3 else ()
        questions.append(("report", "--by", by, "--since", iso(since), *until))
    use_new_ledger("full")
    everything = rounded(pitboard("report", "--json", "--by", "session"))
    expected = [rounded(pitboard(*question, "--json")) for question in questions]
    for number, question in enumerate(questions):
        use_new_ledger(f"first{number}")
        assert rounded(pitboard(*question, "--json")) == expected[number], question
        if number % 2:  # The next question finds a ledger that is partial already.
            assert rounded(pitboard(*questions[number - 1], "--json")) == expected[number - 1]
    pitboard("ingest")
    assert rounded(pitboard("report", "--json", "--by", "session")) == everything


@pytest.fixture
def old_and_new(transcript):
    old, new = transcript(at=time.time() - 20 * DAY), transcript()
    for log in (old, new):
        log.prompt("mend the parser")
        log.call()
    return old, new


@pytest.mark.parametrize("processes", [1, 2])
def test_old_logs_are_left_to_the_background(old_and_new, totals, spawned, monkeypatch, processes):
    monkeypatch.setattr(os, "cpu_count", lambda: processes)
    assert totals("--since", "7d")["model_calls"] == 1
    assert logs_read() == {str(old_and_new[1].path)}
    assert spawned == [("pitboard", "ingest", "--unattended")]


def test_the_background_keeps_the_rest_of_the_history(old_and_new, totals):
    totals("--since", "7d")
    deadline = time.monotonic() + 60
    while os.path.exists(Home.find().path("logs-unread")) and time.monotonic() < deadline:
        time.sleep(0.05)
    old_and_new[0].path.unlink()
    assert totals()["model_calls"] == 2


def test_a_session_is_found_early_by_its_id_and_after_everything_by_a_name(old_and_new, transcript, pitboard, spawned):
    (other := transcript(at=time.time() - 30 * DAY)).prompt("write the manual")
    assert pitboard("show", old_and_new[0].session, "--json")["model_calls"] == 1
    assert str(other.path) not in logs_read()
    assert pitboard("show", "manual", "--json")["id"] == other.session


def test_a_partial_ledger_gives_no_fit_and_no_alert(claude, transcript, totals, pitboard, spawned):
    now = time.time()
    use_windows(claude, now - 2 * DAY, read_weight=0.1)
    transcript().call(model="<synthetic>", error="rate_limit", quotaLimits={"resetsAt": now + 3600})
    totals("--since", "1h")
    workspace = Workspace.open()
    snapshots = Snapshots(workspace)

    def saved():
        return plan_weights.load(workspace.home, workspace.config, PlanAccount("claude", ""), now)

    with closing(workspace.ledger):
        assert occurrences(snapshots.board()) == []
        assert saved() is None
        workspace.refresh()
        assert occurrences(snapshots.board())
        assert saved().scales


def test_a_moved_log_that_is_still_unread_keeps_its_title(old_and_new, claude, pitboard, totals, spawned, tmp_path):
    old, _ = old_and_new
    pitboard("ingest")
    moved = claude / "projects" / "archive" / "last-year" / old.path.name
    moved.parent.mkdir(parents=True)
    shutil.move(old.path, moved)
    totals("--since", "7d")
    assert str(moved) not in logs_read()
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        assert ledger.execute("SELECT count(title) FROM sessions").fetchone() == (2,)


def test_the_monitor_finishes_what_a_killed_scan_left(old_and_new, totals, spawned, monkeypatch):
    totals("--since", "7d")
    monkeypatch.setattr(ingest, "LONG_SCAN", 1 << 30)
    boards = queue.Queue()
    feed = Feed(Workspace.open(), boards.put)
    feed.start()
    try:
        assert boards.get(timeout=60).scan is not None
        while boards.get(timeout=60).scan is not None:
            pass
    finally:
        feed.stop()
        feed.workspace.ledger.close()
    assert logs_read() == {str(log.path) for log in old_and_new}
