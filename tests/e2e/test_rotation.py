"""Rotations that should happen, with the real CLI."""

import re
import shlex
import time
from itertools import pairwise

import pytest

from tests.e2e.rotating import (
    ASK,
    HANDOFF,
    NO_TMUX,
    WRAPPED,
    assert_fresh,
    clear_by_hand,
    command_line,
    first_turn,
    fresh_requests,
    gated,
    next_request,
    rotate_while_busy,
    sessions,
    set_up,
    status,
    stays,
    until,
    until_idle,
)
from tests.logs import iso
from tests.rig.driver import CLI, PITBOARD, wait
from tests.rig.mock_api import bash, plan_spent, say

pytestmark = pytest.mark.usefixtures("tmux")


@pytest.mark.parametrize("prefix", [(), WRAPPED], ids=["tmux", "pitboard run"])
def test_a_busy_agent_is_asked_between_tools_and_resumes_by_itself(rig, prefix):
    set_up(rig)
    _, old = first_turn(rig, say(gated(rig)), say("Finished."), prefix=prefix)
    rotate_while_busy(rig, old, "--goal", "GOAL-MARKER ship it")
    until(rig, old, "done")
    assert_fresh(fresh := wait(lambda: fresh_requests(rig, old))[0], old)
    asked = rig.mock.served()[1]
    assert "OLD-OUTPUT" in asked.news and ASK in asked.news  # the command ran to its end first
    assert "GOAL-MARKER" in asked.news and "GOAL-MARKER" in fresh.text
    assert f"{old}.jsonl" in fresh.text
    (agent,) = sessions(rig)
    assert (agent["id"], agent["title"]) == (fresh.session, "Mock title")
    assert [(link["old"], link["cause"]) for link in agent["rotations"]] == [(old, "key")]


def test_an_idle_agent_is_woken_and_the_fresh_session_waits(rig):
    set_up(rig)
    rig.env["CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"] = "1"  # dim text in the box is no draft
    # The CLI drops a suggestion that arrives before the Stop hooks have finished, as only a mock's can.
    usual, suggestion = rig.mock.reply_to, say("run the tests", delay=3)
    rig.mock.reply_to = lambda request: suggestion if "SUGGESTION MODE" in request.news else usual(request)
    pane, old = first_turn(rig, say("One moment."), say("OLD-ANSWER all done."))
    next_request(rig, pane, "and then")
    pane.wait_for("❯\xa0run the tests")
    assert rig.pitboard("handoff", old[:8], "--wait").endswith("rotated\n")
    pane.wait_for("The last reply was:")
    assert "OLD-ANSWER all done." in pane.screen()
    time.sleep(2)
    assert not fresh_requests(rig, old)
    assert_fresh(next_request(rig, pane), old)


def test_automatic_rotation_three_times_with_the_monitor_closed(rig):
    rig.configure('[budget]\nmodel_calls = 6\naction = "rotate"\n')
    set_up(rig)
    later = HANDOFF.replace("- Never touch the lexer.", "- Use tabs.")

    def respond(request):
        order = list(dict.fromkeys(r.session for r in [*rig.mock.served(), request]))
        calls = sum(r.session == request.session for r in rig.mock.served())
        if ASK in request.news:
            return say(HANDOFF if len(order) == 1 else later)
        if len(order) == 4:
            return say("ALL-FINISHED")
        return say(bash(f"echo OLD-OUTPUT-{len(order)}"), cache_read=20_000 + 80_000 * calls)

    rig.mock.respond = respond
    pane = rig.claude()
    pane.submit("OLD-PROMPT do the long task")
    pane.wait_for("ALL-FINISHED", 240)
    order = list(dict.fromkeys(request.session for request in rig.mock.served()))
    assert len(order) == 4
    for previous, session in pairwise(order):
        assert_fresh(next(r for r in rig.mock.served() if r.session == session), previous)
    assert "Never touch the lexer" in rig.mock.served()[-1].text  # carried through two handoffs that omit it
    (agent,) = sessions(rig)
    assert [link["old"] for link in agent["rotations"]] == order[:3]
    assert {link["cause"] for link in agent["rotations"]} <= {"model_calls", "context_tokens"}


def test_a_finished_task_near_a_budget_rotates_and_shows_the_answer(rig):
    rig.configure('[budget]\nmodel_calls = 10\nwarn_at = 0.3\ncontext_tokens = 0\naction = "rotate"\n')
    set_up(rig)
    steps = [say(bash("echo OLD-OUTPUT"), cache_read=size) for size in (20_000, 200_000, 250_000, 300_000)]
    pane, old = first_turn(rig, *steps, say("THE-ANSWER is 42.", cache_read=300_000))
    assert until(rig, old, "done")["cause"] == "task_end"
    pane.wait_for("The last reply was:")
    assert "THE-ANSWER is 42." in pane.screen()
    fresh = next_request(rig, pane)
    assert_fresh(fresh, old)
    assert "THE-ANSWER" in fresh.text


def test_two_agents_in_one_folder_keep_their_own_conversations(rig):
    set_up(rig)
    rotated_pane, rotated = first_turn(rig)
    other_pane, other = first_turn(rig, prompt="OTHER-PROMPT")
    rig.pitboard("handoff", rotated, "--review", "--wait")
    clear_by_hand(rig, other_pane, other)  # while the first one's handoff waits
    assert "NEW-MARKER" not in next_request(rig, other_pane).text
    rig.pitboard("handoff", rotated, "--approve", "--wait")
    assert_fresh(next_request(rig, rotated_pane), rotated)


def test_elsewhere_the_user_types_clear_and_gets_the_handoff_once(rig):
    set_up(rig)
    pane, old = first_turn(rig, prefix=NO_TMUX)
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "you to type /clear")
    assert "type /clear" in sessions(rig)[0]["rotation"]["message"]
    pane.submit("/clear")
    until(rig, old, "done")
    assert_fresh(fresh := next_request(rig, pane), old)
    pane.wait_for("● ok")
    until_idle(rig)
    clear_by_hand(rig, pane, fresh.session)
    assert "NEW-MARKER" not in next_request(rig, pane).text


def test_tools_are_refused_until_a_whole_handoff_is_written(rig):
    set_up(rig, handoff=None)
    start, _, end = HANDOFF.partition("## Next action")
    defiant = say(bash("echo RAN > ran.txt"))
    _, old = first_turn(rig, say(gated(rig)), defiant, say(start), say("## Next action" + end))
    rotate_while_busy(rig, old)
    until(rig, old, "done")
    served = rig.mock.served()
    assert "No tools until the handoff is written" in served[2].news
    assert "missing parts" in served[3].news and "## Objective" not in served[3].news
    fresh = wait(lambda: fresh_requests(rig, old))[0]
    assert_fresh(fresh, old)
    assert "Run the tests." in fresh.text
    assert not (rig.project / "ran.txt").exists()


def test_an_agent_that_writes_none_gets_the_extracted_handoff_with_no_call(rig):
    set_up(rig, handoff=None)
    pane, old = first_turn(rig)
    failed = rig.run(*PITBOARD, "handoff", old, "--wait")
    assert failed.returncode == 1
    assert "old conversation is intact" in failed.stdout and "--use extracted" in failed.stdout
    until_idle(rig)
    served = len(rig.mock.served())
    assert "Using the extracted handoff" in rig.pitboard("handoff", old, "--wait")
    assert len(rig.mock.served()) == served
    fresh = next_request(rig, pane)
    assert fresh.session != old
    assert "> OLD-PROMPT fix the parser" in fresh.text


def age(rig, session, seconds):
    """Make the session's calls that much older."""
    wait(lambda: not [process for process in rig.processes() if "ingest" in " ".join(command_line(process))])
    (path,) = rig.config.glob(f"projects/*/{session}.jsonl")
    path.write_text(re.sub(r'(?<="timestamp":")[^"]+', iso(time.time() - seconds), path.read_text()))
    for ledger in rig.home.glob("ledger.sqlite*"):
        ledger.unlink()


def test_a_cold_agent_is_not_woken_unless_the_user_insists(rig):
    set_up(rig)
    pane, old = first_turn(rig)
    age(rig, old, 2 * 3600)
    rig.pitboard("handoff", old, "--use", "agent", "--review", "--wait")
    assert ASK in rig.mock.served()[-1].news
    rig.pitboard("handoff", old, "--cancel")
    until_idle(rig)
    age(rig, old, 2 * 3600)
    served = len(rig.mock.served())
    assert "its cache is cold" in rig.pitboard("handoff", old, "--wait")
    assert len(rig.mock.served()) == served
    assert "> OLD-PROMPT fix the parser" in next_request(rig, pane).text


def test_a_spent_plan_is_not_cleared_since_that_would_cancel_its_continuation(rig):
    rig.subscribe()
    set_up(rig)
    pane, old = first_turn(rig)
    rig.mock.respond = lambda request: plan_spent()
    next_request(rig, pane, "UNANSWERED now add the lexer")
    pane.wait_for("limit")
    wait(lambda: rig.pitboard("status", "--json")["limits_reached"], explain=pane.screen)
    assert "the plan is spent" in rig.pitboard("handoff", old)
    assert until(rig, old, "requested", "the plan to reset")["extracted"]
    stays(rig, old, "requested")
    assert "continue automatically" in pane.screen()


def test_a_dev_server_is_listed_and_holds_nothing_up(rig):
    set_up(rig)
    pane, old = first_turn(rig, say(bash("sleep 600", run_in_background=True)), say("It is up."))
    wait(lambda: status(rig) == "shell")
    rig.pitboard("handoff", old, "--wait")
    assert re.search(r"Sent to the background.{0,60}`sleep 600`", next_request(rig, pane).text)


def test_a_reviewed_handoff_is_edited_and_a_long_one_is_trimmed(rig):
    set_up(rig)
    pane, old = first_turn(rig)
    rig.pitboard("handoff", old, "--review", "--wait")
    stays(rig, old, "review", 1)
    (path,) = (rig.home / "handoffs").iterdir()
    files = "".join(f"- src/😀_{n}.py\n" for n in range(2000))
    path.write_text(path.read_text().replace("Run the tests.", "EDITED-STEP").replace("- parser.py\n", files))
    rig.pitboard("handoff", old, "--approve", "--wait")
    fresh = next_request(rig, pane).text
    assert "EDITED-STEP" in fresh and str(path) in fresh
    assert re.search(r"Shortened at each[^\\]*Files changed", fresh)
    assert "_1999.py" not in fresh and "_1999.py" in path.read_text()


def test_cancelling_after_the_handoff_lets_the_agent_carry_on(rig):
    set_up(rig)
    _, old = first_turn(rig, say(gated(rig)), say("Carrying on."))
    rotate_while_busy(rig, old, "--review")
    until(rig, old, "review")
    until_idle(rig)
    assert "you cancelled it" in rig.pitboard("handoff", old, "--cancel")
    last = wait(lambda: rig.mock.served()[2:])[0]
    assert last.session == old and "called off" in last.news


def test_a_session_from_before_set_up_says_what_it_needs(rig):
    pane, old = first_turn(rig)
    assert "pitboard setup" in rig.run(*PITBOARD, "handoff", old).stderr
    set_up(rig)
    assert "began before set-up" in rig.run(*PITBOARD, "handoff", old).stderr
    pane.wait_for("1 of 50 calls")  # the status line shows that the CLI has loaded its new settings
    next_request(rig, pane, "one prompt")
    pane.wait_for("2 of 50 calls")
    until_idle(rig)
    assert "cannot be woken" in rig.pitboard("handoff", old, "--wait")
    assert "Next action" in next_request(rig, pane).text


def test_resume_starts_a_fresh_session_from_a_saved_handoff(rig):
    rig.headless("SAVED-PROMPT build the importer for the ledger")
    old = rig.mock.served()[0].session
    rig.pitboard("handoff", old, "--save")
    pane = rig.open(*PITBOARD, "resume")
    fresh = wait(lambda: fresh_requests(rig, old), explain=pane.screen)[0]
    assert "> SAVED-PROMPT" in fresh.text and "## Next action" in fresh.text


def test_an_existing_status_line_still_shows_and_plan_readings_arrive(rig):
    rig.subscribe()
    rig.edit_settings(statusLine={"type": "command", "command": "grep -o 'display_name' | sed 's/.*/MY LINE/' # mine"})
    set_up(rig)
    pane, _ = first_turn(rig)
    pane.wait_for("MY LINE")
    plan = wait(lambda: rig.pitboard("status", "--json")["plan"])
    assert [(meter["window"], meter["source"]) for meter in plan] == [("5h", "reported"), ("7d", "reported")]
    assert plan[0]["resets_at"] == rig.mock.started + 3600
    assert sessions(rig)[0]["context_window_is_guess"] is False


def test_history_is_kept_without_the_monitor(rig):
    set_up(rig)
    rig.headless("hello")
    wait(lambda: (rig.home / "ledger.sqlite").exists() and not rig.processes())
    for path in rig.config.glob("projects/*/*.jsonl"):
        path.unlink()
    assert rig.pitboard("report", "--json")["totals"].items() >= rig.mock.totals("main").items()


def test_pitboard_run_can_be_suspended_and_passes_on_the_exit_status(rig):
    pane = rig.open("bash", "--norc")
    pane.submit(shlex.join([*WRAPPED, CLI]))
    pane.wait_for("❯")
    wait(lambda: status(rig) == "idle")
    pane.press("C-z")
    pane.wait_for("Stopped")
    pane.submit("fg")
    pane.wait_for("❯")
    assert "AWAKE" in next_request(rig, pane, "AWAKE").news
    until_idle(rig)
    pane.submit("/exit")
    wait(lambda: all(process.name() != "claude" for process in rig.processes()))
    pane.submit(shlex.join([*WRAPPED, "sh", "-c", "exit 7"]) + "; echo status $?")
    pane.wait_for("status 7")


def test_doctor_passes_a_real_set_up(rig):
    rig.configure("[alerts]\ndesktop = false\n")  # the rig has no desktop
    set_up(rig, plugin=True)
    first_turn(rig)
    checks = {check["check"]: check for check in rig.pitboard("doctor", "--json")["checks"]}
    assert [check for check in checks.values() if check["status"] != "ok"] == []
    assert "the tested version" in checks["Claude Code"]["message"]
    assert "rotates in place, because its plugin is alive" in checks["sessions"]["message"]
