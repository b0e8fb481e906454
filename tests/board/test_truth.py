"""The board's figures add up, and its marks stay until they are no longer true."""

import os
import pty
import random
import subprocess
import time

import pytest

from pitboard.board import actions
from pitboard.board.snapshot import Snapshots
from pitboard.ledger import spool
from pitboard.network.hosts.connection import HostState
from pitboard.network.hosts.joining import JoinedSnapshots
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from pitboard.support.periods import parse_moment
from pitboard.support.processes import ProcessId, terminal_of
from tests.logs import Transcript, use
from tests.rig.driver import wait


def busy_history(dice, config):
    """Agents that rotate both ways, launch subagents, are forked and end, all within the burn's period."""
    for _ in range(dice.randint(1, 4)):
        log, ends = Transcript(config, at=time.time() - 280), dice.random() < 0.3
        for step in dice.choices(["call", "subagent", "in place", "new session", "fork"], k=6):
            log.call(output=dice.randint(1, 5000))
            old = log
            if step == "subagent":
                log.subagent(f"a{dice.getrandbits(32)}").call(output=dice.randint(1, 5000))
            elif step == "fork":
                fork = Transcript(config, at=log.at)
                fork.write(log.path.read_bytes().replace(log.session.encode(), fork.session.encode()))
                fork.call()
                fork.register()
            elif step == "new session":
                log = Transcript(config, at=log.at + 1)
                log.call()
            if step in ("in place", "new session"):
                spool.leave(
                    Home.find(), str(config), "claude", rotations=[(old.session, log.session, old.at, "key", "")]
                )
        if not ends:
            log.register()


@pytest.mark.parametrize("seed", range(12))
def test_the_panes_add_up_to_the_header(seed, claude, workspace, tmp_path, monkeypatch):
    dice, hosts = random.Random(seed), {}
    for name in ("one", "two")[: seed % 3]:
        with monkeypatch.context() as there:
            there.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / name))
            there.setenv("PITBOARD_HOME", str(tmp_path / f"{name}-home"))
            busy_history(dice, tmp_path / name)
            hosts[name] = HostState(board=Snapshots(workspace()).board(ended=-1), heard_at=time.time())
    busy_history(dice, claude)
    board = JoinedSnapshots(workspace(), lambda: hosts).board(ended=-1)
    assert board.burn.dollars > 0
    assert sum(agent.burn.dollars for agent in board.agents) == pytest.approx(board.burn.dollars)
    assert sum(agent.burn.tokens for agent in board.agents) == pytest.approx(board.burn.tokens)
    ended = sum(agent.burn.dollars for agent in board.agents if not agent.is_current)
    assert board.ended_dollars_per_hour == pytest.approx(ended)


def test_a_blocked_agent_counts_whatever_key_was_pressed(transcript, workspace, pitboard):
    (log := transcript()).call(use("Bash", command="make"))
    log.register("waiting", waitingFor="permission prompt")
    actions.mark_seen(Home.find(), Snapshots(workspace()).board().agents[0])
    assert "1 needs you" in pitboard("status") and "◆ 1" in pitboard("status", "--line")


@pytest.mark.parametrize(("status", "reason"), [("busy", "died"), ("idle", None)])
def test_only_a_death_in_mid_task_is_marked(transcript, agents, workspace, status, reason):
    (process := subprocess.Popen(["true"])).wait()
    (log := transcript()).call(use("Bash") if reason else "Done.")
    log.register(status, pid=process.pid)
    assert [agent["attention"]["reason"] for agent in agents()] == ([reason] if reason else [])
    actions.mark_seen(Home.find(), Snapshots(workspace()).board(ended=1).agents[0])
    assert agents() == []


def test_a_reply_that_ends_in_a_question_needs_you_without_hooks(transcript, agents):
    (log := transcript()).prompt("Add a store.")
    log.call("There are two ways. Should I use Postgres or SQLite?")
    assert agents()[0]["attention"]["reason"] == "question"
    log.prompt("SQLite")
    log.call("Done.")
    assert agents()[0]["attention"]["reason"] == "finished"


def test_the_gauge_runs_to_compaction_and_no_saving_goes_beyond_it(transcript, pitboard, agents):
    log = transcript()
    for context in range(335_000, 356_000, 5000):
        log.call(use("Bash"), input=0, write=0, read=context)
    page = pitboard("status")
    assert agents()[0]["compacts_at_tokens"] == 367_000 and "355k of ~367k" in page
    assert "compacts by itself in ~2 calls" in page and "in 50 calls" not in page


@pytest.fixture
def burning(transcript, claude, pitboard):
    """Gives an agent that fills the plan fast, whose meter has reached `percent`."""

    def start(percent):
        pitboard("setup", "--yes")
        log, now = transcript(), time.time()
        for step in range(6):
            log.call(use("Bash"), at=now - 550 + step * 100, input=0, read=0, write=0, output=50_000)
            reading = Reading(300, int(now) + 17_000, percent * (step + 1) / 6, now - 540 + step * 100)
            spool.leave(Home.find(), str(claude), "claude", readings=[reading])
        log.register()
        return log

    return start


def test_a_forecast_allows_for_holds(burning, pitboard):
    log = burning(30)
    assert "full" in pitboard("status")
    pitboard("hold", log.session)
    assert "full" not in pitboard("status") and not pitboard("status", "--json")["plan"][0]["full_at"]


def test_a_window_that_has_just_begun_has_no_forecast(burning, pitboard):
    burning(4.5)
    assert not pitboard("status", "--json")["plan"][0]["full_at"]


def test_the_logs_order_decides_the_context_after_the_clock_is_set_back(transcript, agents):
    (log := transcript()).call(input=0, write=0, read=50_000)
    agents()
    log.at -= 200
    for context in (60_000, 70_000):
        log.call(input=0, write=0, read=context)
        assert agents()[0]["context_tokens"] == context
    log.call(at=time.time(), input=0, write=0, read=80_000)
    assert agents()[0]["context_tokens"] == 80_000


def test_a_step_of_the_clock_ends_no_process():
    with subprocess.Popen(["sleep", "9"]) as process:
        named = ProcessId.of(process.pid, time.time() - 6)
        assert named.is_running()
        process.kill()
    assert not named.is_running()


def test_a_terminal_that_was_opened_after_the_first_look_is_found():
    terminal_of(os.getpid())
    _, terminal = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "sleep", "9"], stdin=terminal) as process:
        wait(lambda: terminal_of(process.pid) == os.ttyname(terminal), 5)
        process.kill()


def test_an_agent_answers_to_its_branch(transcript, pitboard):
    pitboard("setup", "--yes")
    (log := transcript()).call(gitBranch="fix/retry")
    log.register()
    assert "is held" in pitboard("hold", "fix/retry") and "is released" in pitboard("release", "fix/retry")


@pytest.mark.parametrize(("word", "day"), [("week", 28), ("monday", 28), ("Friday", 25), ("month", 1), ("wed", 30)])
def test_days_can_be_named(word, day):
    wednesday = time.mktime((2026, 12, 30, 15, 0, 0, 0, 0, 0))
    assert time.localtime(parse_moment(word, wednesday))[:4] == (2026, 12, day, 0)
