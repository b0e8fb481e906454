import itertools
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from pitboard.board import actions
from pitboard.control import processes
from pitboard.control.pacing import commands
from pitboard.control.rotation import records, wording
from pitboard.control.rotation.state import Obstacle, Stage
from pitboard.handoff import note
from pitboard.providers.live import Typed
from pitboard.support.errors import PitboardError
from pitboard.support.files import locked

HANDOFF = "\n".join(f"## {name}\nMARK-{number}" for number, name in enumerate(note.REQUIRED))
ASK = "Reply now with a handoff"
SUBAGENT = [{"type": "subagent", "status": "running"}]


def ready(agent, **options):
    agent.request(**options)
    assert ASK in agent.hook("PostToolBatch")
    assert agent.stop(HANDOFF) == ""
    agent.work()


def test_a_busy_agent_gets_its_handoff_and_its_nudge_once(agent):
    ready(agent)
    assert agent.rotation.stage == "ready"
    assert "MARK-5" in agent.begin("clear")
    assert agent.rotation.stage == "done"
    assert agent.rotation.handoff in agent.woken("SessionStart", source="clear")
    assert agent.woken("SessionStart", source="clear") == agent.hook("UserPromptSubmit") == agent.begin("clear") == ""


def test_an_idle_agent_is_woken_and_its_successor_waits(agent):
    agent.request()
    assert agent.woken() == ""
    agent.work()
    assert ASK in agent.woken() and agent.woken() == ""
    agent.stop(HANDOFF)
    agent.work()
    arrived = agent.begin("clear")
    assert "Wait for the user" in arrived and "> Done." in arrived
    assert agent.woken("SessionStart", source="clear") == ""


@pytest.mark.parametrize("insisted", [False, True])
def test_a_cache_that_went_cold_meanwhile_is_not_woken(agent, insisted):
    agent.log.path.unlink()
    agent.log.call("Done.", at=time.time() - 4000)
    agent.request(may_wake_cold=insisted)
    agent.work()
    assert (agent.rotation.extracted, bool(agent.woken())) == (not insisted, insisted)


def test_a_missing_part_is_asked_for_once(agent):
    agent.request()
    agent.hook("PostToolBatch")
    again = agent.stop(HANDOFF.partition("## Next")[0])
    assert "## Next action" in again and "## Objective" not in again
    assert agent.stop("I cannot.") == wording.CARRY_ON
    assert agent.rotation.offers_extracted and "old conversation is intact" in agent.rotation.words


def test_an_answer_given_in_place_of_the_handoff_is_carried_over(agent):
    agent.request()
    agent.hook("PostToolBatch")
    agent.stop("It is 42.")
    agent.stop(HANDOFF)
    agent.work()
    assert "> It is 42." in agent.begin("clear")


def test_an_agent_that_keeps_calling_tools_is_let_go(agent):
    agent.request()
    agent.hook("PostToolBatch")
    assert agent.hook("PreToolUse", agent_id="a subagent") == ""
    assert [agent.hook("PreToolUse") for _ in range(5)] == [wording.REFUSAL] * 5
    assert agent.hook("PostToolBatch") == wording.CARRY_ON
    assert agent.hook("PreToolUse") == ""


def test_the_users_prompt_comes_before_the_request(agent):
    agent.request()
    agent.hook("PostToolBatch")
    agent.hook("UserPromptSubmit", prompt="wait, do this first")
    assert agent.hook("PreToolUse") == ""
    assert agent.stop("Which one do you mean?") == ""
    assert agent.rotation.waiting_for == Obstacle.ANSWER


def test_an_agent_stopped_in_vain_still_resumes_in_the_end(agent):
    agent.request()
    agent.hook("PostToolBatch")
    agent.stop(HANDOFF, background_tasks=SUBAGENT)
    assert (agent.rotation.stage, agent.rotation.waiting_for) == ("requested", Obstacle.SUBAGENTS)
    agent.hook("UserPromptSubmit", prompt="<task-notification>")
    assert ASK in agent.stop("The subagent is back.")
    agent.stop(HANDOFF)
    agent.work()
    assert "Carry on" in agent.begin("clear")


@pytest.mark.parametrize("after_a_subagent", [False, True])
def test_an_agent_that_asked_the_user_is_not_told_to_carry_on(agent, after_a_subagent):
    agent.request()
    agent.hook("PostToolBatch")
    if after_a_subagent:
        agent.stop(HANDOFF, background_tasks=SUBAGENT)
    agent.stop("Shall I drop the table first?")
    agent.change(deadline=time.time() - 1)
    assert agent.woken() == "" and "expired waiting for your answer" in agent.rotation.words


def test_a_ledger_that_cannot_be_queried_costs_only_the_title(agent, pitboard):
    pitboard("ingest")
    with closing(sqlite3.connect(agent.home.ledger)) as ledger:
        ledger.execute("DROP TABLE rotations")
    ready(agent)
    assert "MARK-5" in agent.begin("clear")


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PreToolUse", "Stop", None])
def test_any_later_turn_makes_the_handoff_stale(agent, event):
    ready(agent)
    if event:
        assert "Reply now" not in agent.hook(event)
    else:  # every hook failed
        agent.log.prompt("one more thing", at=time.time())
    assert agent.begin("clear") == ""
    assert "went on after" in agent.rotation.words and os.path.exists(agent.rotation.handoff)


@pytest.mark.parametrize("source", ["startup", "resume", "compact", "fork"])
def test_only_a_clear_brings_the_handoff(agent, source):
    ready(agent)
    assert agent.begin(source) == agent.hook("UserPromptSubmit") == ""


def test_our_clear_gets_its_handoff_even_if_the_rotation_ended_meanwhile(agent):
    ready(agent)
    agent.change(stage=Stage.ENDED, typed=Typed.ENTER)
    assert "MARK-5" in agent.begin("clear")


def test_a_request_expires(agent):
    ready(agent)
    assert not agent.request()
    agent.change(deadline=time.time() - 1)
    assert agent.begin("clear") == ""
    assert "expired" in agent.rotation.words


def test_review_and_cancelling(agent):
    ready(agent, review=True)
    assert agent.rotation.stage == "review"
    actions.cancel(agent.home, agent.first)
    assert agent.woken() == wording.CARRY_ON
    with pytest.raises(PitboardError, match="you cancelled it"):
        actions.approve(agent.home, agent.first, HANDOFF + " EDITED")
    with open(agent.rotation.handoff) as file:
        assert "EDITED" in file.read()


def test_an_agent_that_falls_silent_ends_the_rotation(agent):
    agent.request()
    agent.hook("PostToolBatch")
    agent.change(changed_at=time.time() - 60)
    agent.work()
    assert agent.rotation.offers_extracted
    assert [agent.hook("UserPromptSubmit", prompt="try again") for _ in range(2)] == [wording.WITHDRAWN, ""]


def test_a_hook_replaces_a_dead_worker_but_not_for_ever(agent, workers):
    agent.request()
    agent.change(worker_started_at=0)
    with locked(records.lease_file(agent.home, agent.first), 0):
        agent.hook("PostToolBatch")
    assert len(workers) == 1
    agent.stop(HANDOFF)
    assert len(workers) == 2
    for _ in range(10):
        agent.change(worker_started_at=0)
        records.ensure_worker(agent.home, agent.rotation)
    assert len(workers) == 6 and "keeps dying" in agent.rotation.words


class Killed(BaseException):
    pass


def die_at(line, action):
    """Whether `action` reached its nth line of an arrival, at which it was stopped."""
    lines = itertools.count(1)

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise Killed
        return trace if frame.f_code.co_filename.endswith(("arrival.py", "rotation/hooks.py")) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except Killed:
        return True
    finally:
        sys.settrace(before)
    return False


def test_wherever_the_injecting_hook_dies_the_next_prompt_brings_the_handoff_once(agent):
    ready(agent)
    agent.change(stage=Stage.CLEARING)
    process, clearing = processes.load(agent.home, agent.pid), agent.rotation._asdict()
    for line in itertools.count(1):
        processes.save(agent.home, process)
        agent.change(**clearing)
        if not die_at(line, lambda: agent.begin("clear")):
            break
        assert ["MARK-5" in agent.hook("UserPromptSubmit") for _ in range(2)] == [True, False]
    assert line > 20


def test_a_handoff_that_arrived_is_not_repeated_when_the_seat_was_not_saved(agent):
    ready(agent)
    process = processes.load(agent.home, agent.pid)
    injected = agent.begin("clear")
    agent.log.add("attachment", attachment={"type": "hook_additional_context", "content": [injected]})
    processes.save(agent.home, process)
    assert agent.hook("UserPromptSubmit") == ""


@pytest.mark.parametrize(
    "data", ["", "[]", '{"session": 1}', '{"session":"a","pid":1,"cause":"","deadline":0,"stage":"x"}']
)
def test_a_damaged_record_is_no_rotation(agent, data):
    agent.request()
    with open(agent.home.path("rotations", agent.first + ".json"), "w") as file:
        file.write(data)
    assert agent.hook("PreToolUse") == "" and records.every(agent.home) == []
    assert agent.request()


def grow(agent, *sizes):
    for size in sizes:
        agent.log.call(read=size)


@pytest.mark.parametrize(
    ("sizes", "mid_task", "at_end"),
    [
        ([400_000] * 3, None, None),
        ([400_000] * 7, None, "task_end"),
        ([400_000] * 9, "model_calls", "model_calls"),
        ([25_000] * 20, None, None),  # it would not pay
    ],
)
@pytest.mark.parametrize("event", ["PostToolBatch", "Stop"])
def test_when_rotation_is_automatic(agent, configure, sizes, mid_task, at_end, event):
    configure('[budget]\nmodel_calls = 10\ncontext_tokens = 0\naction = "rotate"')
    grow(agent, *sizes)
    cause = at_end if event == "Stop" else mid_task
    assert (ASK in agent.hook(event)) == bool(cause)
    assert (agent.rotation and agent.rotation.cause) == cause


def test_an_agent_held_by_hand_is_not_asked_for_a_handoff(agent, configure):
    configure('[budget]\naction = "rotate"')
    grow(agent, *[300_000] * 5)
    commands.hold(agent.home, agent.first)
    assert agent.stop("Done.") == "" and not agent.rotation
    commands.release(agent.home, agent.first)
    assert ASK in agent.stop("Done.")


def test_a_config_that_breaks_meanwhile_does_not_lose_the_handoff(agent, configure):
    agent.request()
    assert ASK in agent.hook("PostToolBatch")
    configure('[budget]\naction = "rotate')
    agent.stop(HANDOFF)
    assert agent.rotation.stage is Stage.WRITTEN


def test_an_agent_that_only_inherited_a_panes_name_is_not_stopped_mid_task(agent, configure, monkeypatch):
    monkeypatch.setattr("pitboard.terminals.tmux.TmuxPane.holds_agent", lambda _: False)
    configure('[budget]\naction = "rotate"')
    grow(agent, *[300_000] * 5)
    assert agent.hook("PostToolBatch") == ""
    assert ASK in agent.stop("Done.")


def test_the_toggle_overrides_the_config_and_follows_the_agent(agent):
    grow(agent, *[300_000] * 5)
    assert agent.hook("PostToolBatch") == ""
    processes.set_automatic(agent.home, agent.first, True)
    assert agent.stop("Shall I go on?") == agent.stop("Waiting.", background_tasks=SUBAGENT) == ""
    assert ASK in agent.stop("Done.")
    agent.stop(HANDOFF)
    agent.work()
    agent.begin("clear")
    assert os.listdir(agent.home.path("choices")) == [f"{agent.log.session}.json"]
    grow(agent, *[300_000] * 5)  # born over the budget: another rotation would change nothing
    assert agent.hook("PostToolBatch") == ""
    grow(agent, 900_000)
    assert ASK in agent.hook("PostToolBatch")


def test_a_failed_automatic_rotation_is_not_tried_again_at_once(agent, configure):
    configure('[budget]\naction = "rotate"')
    grow(agent, *[300_000] * 5)
    agent.hook("PostToolBatch")
    actions.cancel(agent.home, agent.first)
    agent.hook("PostToolBatch")
    grow(agent, *[300_000] * 24)
    assert agent.hook("PostToolBatch") == ""
    grow(agent, 300_000)
    assert ASK in agent.hook("PostToolBatch")


def test_dead_processes_are_forgotten_when_the_next_one_starts(agent):
    home, process = agent.home, processes.load(agent.home, agent.pid)
    with subprocess.Popen(["true"]) as dead:
        pass
    processes.save(home, process._replace(pid=dead.pid, session="dead"))
    processes.wake(home, dead.pid)
    for session in ("dead", "lately-dead", agent.first):
        processes.set_automatic(home, session, True)
        os.utime(home.path("choices", f"{session}.json"), None if session == "lately-dead" else (0, 0))
    processes.forget(home, agent.pid)
    agent.hook("SessionStart", source="resume")
    assert os.listdir(home.path("seats")) == [f"{agent.pid}.json"]
    assert os.listdir(home.path("wake")) == []
    assert set(os.listdir(home.path("choices"))) == {"lately-dead.json", f"{agent.first}.json"}


@pytest.mark.parametrize("state", ["busy", "waiting"])
def test_nothing_is_typed_unless_the_agent_is_idle(agent, monkeypatch, state):
    typed = []
    keyboard = SimpleNamespace(obstacle=lambda _: "", command_shows=bool, clear=lambda *_: typed.append(True))
    monkeypatch.setattr("pitboard.providers.claude.live.LiveClaude.keyboard", lambda *_: keyboard)
    ready(agent)
    agent.register(state)
    agent.work()
    assert not typed and agent.rotation.stage is Stage.READY
    agent.register("idle")
    agent.work()
    assert typed


def test_a_turn_that_no_hook_told_of_is_not_cleared_away(agent, monkeypatch):
    typed = []
    keyboard = SimpleNamespace(obstacle=lambda _: "", command_shows=bool, clear=lambda *_: typed.append(True))
    monkeypatch.setattr("pitboard.providers.claude.live.LiveClaude.keyboard", lambda *_: keyboard)
    ready(agent)
    agent.log.prompt("One more thing.", at=time.time())
    agent.log.call("Done too.", at=time.time())
    agent.work()
    assert not typed
    assert agent.rotation.stage is Stage.ENDED
    assert "went on after" in agent.rotation.words
