"""The real Codex, set up, watched, rotated and held. What the model is sent is checked on the mock's side."""

import json
import os
import shutil
import time

import pytest

from tests.e2e.rotating import ASK, HANDOFF, NO_TMUX, WRAPPED, next_request, release, rotation, until
from tests.rig.codex import EMPTY_BOX, PROGRAMS, CodexRig
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import plan_spent, say
from tests.rig.responses_api import function, shell

GATE = "#!/bin/sh\ntouch entered\nuntil [ -e released ]; do sleep 0.1; done\necho OLD-OUTPUT\n"


@pytest.fixture
def rig(tmux):
    if not (PROGRAMS / "codex").exists() or not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Codex is not installed; run scripts/test-codex")
    with CodexRig() as made:
        made.pitboard("setup", "--yes")
        (made.project / "gate").write_text(GATE)
        made.mock.respond = lambda request: say(HANDOFF) if ASK in request.news else None
        yield made
        assert not (made.home / "pitboard.log").exists() or not (made.home / "pitboard.log").read_text()


def agents(rig):
    return {agent["id"]: agent for agent in rig.pitboard("status", "--json")["sessions"]}


def reaches(rig, thread, state, reason=None):
    def reached():
        agent = agents(rig).get(thread, {})
        wants = (agent.get("attention") or {}).get("reason")
        return agent.get("state") == state and reason in (None, wants) and agent

    return wait(reached, explain=lambda: f"{agents(rig)}\n{rig.tmux('capture-pane', '-p')}")


def first_turn(rig, *replies, prompt="OLD-PROMPT fix the parser", arguments=(), prefix=()):
    """Gives the pane and the thread: idle, unless there are replies of the test's own."""
    pane = rig.codex(*arguments, prefix=prefix)
    rig.mock.script(*replies or [say("OLD-ANSWER all done.")])
    thread = next_request(rig, pane, prompt).session
    if not replies:
        reaches(rig, thread, "idle")
    return pane, thread


def gated(first=""):
    """A command that runs until `release`."""
    return say(shell(f"{first}sh gate", yield_time_ms=30_000))


def fresh_request(rig, *old):
    return wait(lambda: [request for request in rig.mock.served() if request.session not in old], 90)[0]


def assert_fresh(request, old):
    """The handoff comes once, and may quote the old conversation. Nothing else holds any of it."""
    items = [json.dumps(item) for item in request.body["input"]]
    assert request.session != old
    assert request.text.count("NEW-MARKER") == 1
    assert not [item for item in items if "NEW-MARKER" not in item and ("OLD-" in item or ASK in item)]


def stays(rig, thread, stage):
    served = len(rig.mock.served())
    time.sleep(2.5)
    assert (rotation(rig, thread)["stage"], len(rig.mock.served())) == (stage, served)


def check(rig, name):
    found = json.loads(rig.run(*PITBOARD, "doctor", "--json").stdout)["checks"]
    return next(each for each in found if each["check"] == name)


def test_an_idle_thread_is_rotated_and_the_next_prompt_gets_the_handoff_once(rig):
    pane, old = first_turn(rig)
    done = rig.pitboard("handoff", old, "--wait", "--json")

    assert done["stage"] == "done"
    assert [ASK in request.news for request in rig.mock.served()] == [False, True]  # and no turn of its own follows
    assert [(key, agent["title"]) for key, agent in agents(rig).items()] == [(done["new_id"], "Mend the parser")]
    first, _, second = next_request(rig, pane), reaches(rig, done["new_id"], "idle"), next_request(rig, pane, "MORE")
    assert first.session == done["new_id"]
    assert_fresh(first, old)
    assert_fresh(second, old)


@pytest.mark.parametrize(("arguments", "prefix"), [((), ()), (("--no-daemon",), WRAPPED)], ids=["daemon", "wrapped"])
def test_a_thread_is_rotated_mid_task_and_carries_on(rig, arguments, prefix):
    _, old = first_turn(rig, gated(), arguments=arguments, prefix=prefix)
    stubborn = [say(shell(": > late"))]
    rig.mock.respond = lambda request: (
        (stubborn.pop() if stubborn else say(HANDOFF)) if request.session == old else None
    )
    wait((rig.project / "entered").exists)
    rig.pitboard("handoff", old)
    release(rig)
    fresh = fresh_request(rig, old)

    asked = rig.mock.served()[1]
    assert "OLD-OUTPUT" in asked.news
    assert ASK in asked.news
    assert not (rig.project / "late").exists()
    assert_fresh(fresh, old)
    assert "Continue the task" in fresh.news
    reaches(rig, fresh.session, "idle")
    assert list(agents(rig)) == [fresh.session]


def test_of_two_threads_in_one_folder_only_the_chosen_one_is_rotated(rig):
    first_pane, first = first_turn(rig, prompt="BYSTANDER")  # its pane is the one that every hook's variables name
    pane, old = first_turn(rig)
    new = rig.pitboard("handoff", old, "--wait", "--json")["new_id"]

    kept = next_request(rig, first_pane)
    assert (kept.session, "BYSTANDER" in kept.text, "NEW-MARKER" in kept.text) == (first, True, False)
    reaches(rig, first, "idle")
    first_pane.submit("/clear")  # while the handoff still waits for the other pane's next prompt
    wait(lambda: "BYSTANDER" not in first_pane.screen())
    assert "NEW-MARKER" not in next_request(rig, first_pane).text
    fresh = next_request(rig, pane)
    assert fresh.session == new
    assert_fresh(fresh, old)


def test_an_open_dialog_is_reported_and_never_answered(rig, tmp_path):
    rig.configure(f'[alerts]\ndesktop = false\ncommand = "cat >> {tmp_path}/alerts"')
    pane, old = first_turn(rig, gated("touch approved; "))
    pane.wait_for("Would you like to run")
    agent = reaches(rig, old, "needs you", "permission")
    assert agent["attention"]["text"].startswith("allow Bash touch approved")
    assert not agent["state_is_guess"]
    wait(lambda: (tmp_path / "alerts").exists() and "needs_you" in (tmp_path / "alerts").read_text())

    rig.pitboard("handoff", old)
    until(rig, old, "requested", "dialog")
    stays(rig, old, "requested")
    assert not (rig.project / "approved").exists()
    assert "Would you like to run" in pane.screen()
    pane.press("y")
    assert reaches(rig, old, "working")["attention"] is None
    release(rig)
    assert_fresh(fresh_request(rig, old), old)


def test_a_draft_and_a_menu_are_waited_for(rig):
    pane, old = first_turn(rig)
    pane.type("half a thought")
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "draft")
    stays(rig, old, "ready")
    assert "› half a thought\n" in pane.screen()
    assert not any("half a thought" in request.text for request in rig.mock.requests)

    rig.tmux("copy-mode", "-t", pane.id)
    until(rig, old, "ready", "copy mode")
    rig.tmux("send-keys", "-X", "-t", pane.id, "cancel", ";", "send-keys", "-t", pane.id, "C-u", "!")
    until(rig, old, "ready", "prompt box")  # in shell mode /clear would be run as a command
    pane.press("BSpace")
    until(rig, old, "done")
    assert_fresh(next_request(rig, pane), old)


def test_where_no_pane_is_proven_the_user_clears_and_only_that_terminal_gets_the_handoff(rig):
    other_pane, _ = first_turn(rig, prompt="BYSTANDER")
    pane, old = first_turn(rig, prefix=NO_TMUX)
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "you to type /clear")
    assert all("Worked for" in each.screen() and EMPTY_BOX in each.screen() for each in (pane, other_pane))

    for each in (other_pane, pane):
        each.submit("/clear")
        wait(lambda each=each: "Worked for" not in each.screen())
        request = next_request(rig, each)
        assert request.text.count("NEW-MARKER") == (each is pane)
    assert_fresh(request, old)
    assert rotation(rig, old)["new_session"] == request.session


def test_a_subagent_and_a_background_test_are_waited_for_and_a_server_is_warned_of(rig):
    (rig.project / "pytest").write_text("#!/bin/sh\nuntil [ -e tested ]; do sleep 0.1; done\n")
    (rig.project / "pytest").chmod(0o755)
    rig.mock.script(gated(), say("SUB-REPORT"), lane="sub")
    started = [say(shell(command, yield_time_ms=250)) for command in ("./pytest -q", "sleep 600")]
    spawn = function("collaboration.spawn_agent", task_name="scout", message="Count the lines.")
    pane, old = first_turn(rig, *started, say(spawn), say("OLD-ANSWER started."))
    pane.wait_for("OLD-ANSWER")
    wait((rig.project / "entered").exists)

    assert "sleep 600" in rig.pitboard("handoff", old)
    until(rig, old, "requested", "subagents")
    release(rig)
    until(rig, old, "requested", "background test")
    assert not any(ASK in request.news for request in rig.mock.served())
    (rig.project / "tested").touch()
    until(rig, old, "done")
    assert "SUB-REPORT" in rig.mock.served()[-1].text  # the agent had it when it wrote the handoff
    assert "sleep 600" in next_request(rig, pane).text


def test_a_thread_past_its_budget_is_rotated_by_itself(rig):
    rig.configure('[budget]\naction = "rotate"\ncontext_tokens = 150000')
    replies = [say(shell("echo OLD-OUTPUT"), cache_read=size) for size in (10_000, *[200_000] * 5)]
    _, old = first_turn(rig, *replies)
    assert_fresh(fresh_request(rig, old), old)
    assert rotation(rig, old)["cause"] == "context_tokens"


def test_a_thread_that_an_undo_brings_back_is_not_rotated_again_at_once(rig):
    rig.configure('[budget]\naction = "rotate"\ncontext_tokens = 150000')
    replies = [say(shell("echo OLD-OUTPUT"), cache_read=size) for size in (10_000, *[200_000] * 5)]
    _, old = first_turn(rig, *replies)
    new = fresh_request(rig, old).session
    reaches(rig, new, "idle")
    assert rig.pitboard("handoff", new, "--undo", "--json")["command"].endswith(f"codex resume {old}")
    pane = rig.codex("resume", old)
    served = len(rig.mock.served())
    rig.mock.script(*replies[-3:], say("ALL-DONE", cache_read=200_000))
    assert "OLD-OUTPUT" in next_request(rig, pane).text
    pane.wait_for("ALL-DONE")
    reaches(rig, old, "idle")
    assert [(each.session, ASK in each.news) for each in rig.mock.served()[served:]] == [(old, False)] * 4


def test_a_thread_that_was_stopped_for_a_rotation_carries_on_when_that_is_cancelled(rig):
    _, old = first_turn(rig, gated())
    wait((rig.project / "entered").exists)
    rig.pitboard("handoff", old, "--review")
    release(rig)
    until(rig, old, "review")
    rig.pitboard("handoff", old, "--cancel")
    resumed = wait(lambda: [request for request in rig.mock.served() if "called off" in request.news])
    assert [request.session for request in resumed] == [old]


def test_a_finished_task_a_question_a_limit_and_an_exit_are_known(rig):
    pane, thread = first_turn(rig, arguments=["--no-daemon"])
    assert reaches(rig, thread, "idle", "finished")["attention"]["text"] == "OLD-ANSWER all done."
    question = function("request_user_input_async", questions=[{"title": "Which one?", "options": ["A", "B"]}])
    rig.mock.script(say(question), say("I have asked."), plan_spent())
    pane.submit("ask me")
    assert reaches(rig, thread, "needs you", "question")["attention"]["text"] == "Which one?"
    pane.submit("A")
    wait(lambda: (agents(rig)[thread]["attention"] or {}).get("reason") == "limit")
    pane.submit("/quit")
    wait(lambda: thread not in agents(rig))


def test_a_held_thread_makes_no_call_until_it_is_released(rig):
    _, thread = first_turn(rig, gated())
    wait((rig.project / "entered").exists)
    rig.pitboard("hold", thread)
    release(rig)
    wait(lambda: agents(rig)[thread]["held"])
    time.sleep(2)
    assert len(rig.mock.served()) == 1
    rig.pitboard("release", thread)
    assert "OLD-OUTPUT" in wait(lambda: rig.mock.served()[1:])[0].news


def test_a_thread_is_paced_on_the_meter_that_codex_reports(rig):
    rig.configure('[plan]\nreserve = 0.2\npriority."/" = "low"')  # or the task typed last would go on
    rig.mock.meter(90)
    _, thread = first_turn(rig, *[say(shell("echo step"))] * 12)  # the first ten after a prompt go free
    wait(lambda: agents(rig).get(thread, {}).get("held"), explain=lambda: str(agents(rig)))
    served = len(rig.mock.served())
    time.sleep(2)
    assert len(rig.mock.served()) == served == 10
    rig.pitboard("priority", thread, "high")
    wait(lambda: len(rig.mock.served()) == 13)


def test_a_task_is_held_at_its_budget_and_its_own_screen_says_why(rig):
    rig.configure('[budget]\ntask_usd = 0.03\ntask_action = "hold"')
    pane, thread = first_turn(rig, *[say(shell("echo step"))] * 12)
    wait(lambda: agents(rig).get(thread, {}).get("held"), explain=lambda: str(agents(rig)))
    pane.wait_for("Pitboard holds this agent at its budget")
    served = len(rig.mock.served())
    time.sleep(2)
    assert len(rig.mock.served()) == served < 10
    assert agents(rig)[thread]["attention"]["reason"] == "task_budget"
    rig.pitboard("release", thread)
    wait(lambda: len(rig.mock.served()) > served)


def test_doctor_agrees_with_codex_on_what_is_trusted(rig):
    assert "untrusted" in check(rig, "Codex hooks")["message"]
    first_turn(rig, arguments=["--no-daemon"])
    assert check(rig, "Codex hooks")["status"] == check(rig, "Codex panes")["status"] == "ok"
    hooks = rig.codex_home / "hooks.json"
    hooks.write_text(hooks.read_text().replace('"timeout": 30', '"timeout": 31', 1))
    assert check(rig, "Codex hooks")["message"].startswith("Modified")
    rig.open("codex", "--no-daemon").wait_for("1 hook is new or changed")
