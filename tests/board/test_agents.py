"""What a pane says of its agent."""

import subprocess
import time

import pytest

from pitboard.ledger import spool
from pitboard.parsers.events import Session
from pitboard.support.home import Home
from tests.logs import Transcript, use


def dead_pid():
    (process := subprocess.Popen(["true"])).wait()
    return process.pid


def test_the_title_is_the_best_there_is_and_never_an_id(transcript, agents):
    log = transcript()
    log.call()
    assert (agents()[0]["project"], agents()[0]["title"]) == ("api", "untitled")
    log.prompt("<command-name>/model</command-name>")
    log.prompt("Fix the\nretry")
    assert agents()[0]["title"] == "Fix the retry"
    log.write({"type": "custom-title", "customTitle": "Mine"})
    log.title("Generated")
    assert agents()[0]["title"] == "Mine"


@pytest.mark.parametrize(
    ("status", "state"), [("busy", "working"), ("waiting", "needs you"), ("idle", "idle"), ("shell", "idle")]
)
def test_the_registry_gives_the_state(transcript, agents, status, state):
    log = transcript(at=time.time() - 86_400)
    log.call()
    log.register(status)
    assert [(agent["state"], agent["state_is_guess"]) for agent in agents()] == [(state, False)]


@pytest.mark.parametrize(
    ("block", "state"),
    [(use("Bash", command="make"), "working"), (use("AskUserQuestion"), "needs you"), ("ok", "idle")],
)
def test_without_a_registry_the_state_is_a_guess(transcript, agents, block, state):
    transcript(at=time.time() - 5).call(block)
    assert [(agent["state"], agent["state_is_guess"]) for agent in agents()] == [(state, True)]


@pytest.mark.parametrize(
    "entry", [{"pid": dead_pid()}, {"startedAt": 1000, "procStart": "1"}], ids=["killed", "reused"]
)
def test_a_registry_entry_without_its_process_has_ended(transcript, agents, entry):
    log = transcript()
    log.call(use("Bash"))
    log.register(**entry)
    assert [(agent["state"], agent["attention"]["reason"]) for agent in agents()] == [("ended", "died")]


def test_a_pid_from_another_machine_is_not_taken_for_a_local_one(transcript, agents, pitboard):
    elsewhere = {"pidDomain": "linux:another-machine:pid:[1]"}
    stale, fresh = transcript(at=time.time() - 86_400), transcript()
    for log in (stale, fresh):
        log.call()
    stale.register(**elsewhere, statusUpdatedAt=stale.at * 1000)  # its pid is alive here
    fresh.register(**elsewhere, statusUpdatedAt=time.time() * 1000, pid=dead_pid())
    assert [agent["id"] for agent in agents()] == [fresh.session]
    assert "another machine" in pitboard("handoff", fresh.session, status=1)


def test_after_clear_the_new_session_is_followed(transcript, agents):
    old = transcript()
    old.call()
    entry = old.register("idle")
    assert agents()[0]["id"] == old.session
    entry.unlink()
    (new := transcript()).register("idle")
    assert [(agent["id"], agent["context_tokens"]) for agent in agents()] == [(new.session, None)]


def test_an_inferred_window_is_marked_and_gives_way(transcript, agents, configure, claude, pitboard):
    def window():
        return agents()[0]["context_window"], agents()[0]["context_window_is_guess"]

    log = transcript()
    log.call(model="claude-opus-4-6")
    assert window() == (200_000, True)
    assert "21k of ~167k" in pitboard("status")
    log.call(model="claude-opus-4-6", read=300_000)
    assert window() == (1_000_000, True)
    configure("[display]\ncontext_window = 500_000")
    assert window() == (500_000, False)
    spool.leave(Home.find(), str(claude), "claude", sessions=[Session(log.session, window=400_000)])
    assert window() == (400_000, False)


def test_a_compaction_voids_the_size_and_restarts_the_count(transcript, agents, pitboard):
    log = transcript()
    for _ in range(45):
        log.call(read=160_000)
    assert "model_calls" in agents()[0]["budgets_near"]
    log.compact()
    assert agents()[0].items() >= {"context_tokens": None, "calls_since_rotation": 0, "warnings": []}.items()
    assert "compacted" in pitboard("status")
    log.call(input=0, read=0, write=19_000)
    assert agents()[0].items() >= {"context_tokens": 19_000, "calls_since_rotation": 1}.items()


def test_tool_subagents_effort_and_cache(transcript, agents):
    log = transcript(at=time.time() - 60)
    log.subagent("done", "Explore").call()
    log.subagent("busy", "Explore").call(use("Grep"))
    log.call(use("Bash", command="pytest -x /home/dev/api/tests"), effort="xhigh", hour=False)
    log.register()
    (agent,) = agents()
    assert agent.items() >= {"tool": "Bash pytest -x tests", "running_subagents": 1, "effort": "xhigh"}.items()
    assert agent["cache_cold_at"] == pytest.approx(log.at + 300, abs=0.01)


def test_status_prints_others_text_as_text(transcript, pitboard):
    log = transcript()
    log.prompt("[bold]x[/] \x1b]0;owned\x07 :smile:")
    log.call()
    printed = pitboard("status")
    assert "[bold]x[/]" in printed and ":smile:" in printed and "\x1b" not in printed and "\x07" not in printed


def test_a_pane_keeps_its_place_through_a_rotation(transcript, agents, claude):
    old, other, new = (transcript(at=time.time() - age) for age in (300, 200, 100))
    for log in (old, other, new):
        log.call()
    spool.leave(Home.find(), str(claude), "claude", rotations=[(old.session, new.session, new.at, "key", "", "")])
    assert [agent["id"] for agent in agents()] == [new.session, other.session]


def test_a_second_account_is_told_which_folder_to_set_up(tmp_path, configure, pitboard):
    configure(f'accounts.work.folders = ["{tmp_path}/work"]')
    (log := Transcript(tmp_path / "work")).call()
    log.register()
    assert f"CLAUDE_CONFIG_DIR={tmp_path}/work pitboard setup" in pitboard("handoff", log.session, status=1)


def test_an_agent_whose_subagent_still_works_is_working(transcript, agents, pitboard):
    (log := transcript(at=time.time() - 60)).call("It runs in the background.")
    (child := log.subagent("a1")).call(use("Bash"))
    assert [(agent["state"], agent["attention"]) for agent in agents()] == [("working", None)]
    assert pitboard("status", "--line").strip() == "● 1"
    child.call("Done.")
    assert agents()[0]["attention"]["reason"] == "finished"


def test_replies_without_counts_are_never_a_silent_zero(transcript, agents, pitboard):
    (log := transcript()).prompt("Go")
    log.call(input=0, output=0, read=0, write=0)
    assert (agents()[0]["cost_usd"], agents()[0]["uncounted_calls"]) == (None, 1)
    for command in (["status"], ["report"], ["why"], ["show", log.session]):
        assert "no counts for 1 call" in " ".join(pitboard(*command).split()), command
    assert "no counts for 1 call" in pitboard("doctor", status=1)
