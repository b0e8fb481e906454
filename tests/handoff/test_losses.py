"""Kinds of loss that real sessions showed, for Claude Code and Codex."""

import json

import pytest

from pitboard.control.rotation import wording
from pitboard.handoff import note, store
from pitboard.handoff.compose import Origin, compose
from pitboard.handoff.fit import CAP, fit, length
from pitboard.support.home import Home
from tests.logs import use
from tests.rollouts import Rollout


def whole(log, written=""):
    kind = "codex" if isinstance(log, Rollout) else "claude"
    return compose(Origin(log.session, str(log.path), kind, "/home/dev/api", "t"), written)


def text(log):
    return fit(whole(log))


def reply(log, words):
    if isinstance(log, Rollout):
        log.add("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": words}])
        log.add("event_msg", type="task_complete")
    else:
        log.call(words)


@pytest.fixture(params=["claude", "codex"])
def either(request, transcript, rollout):
    return transcript() if request.param == "claude" else rollout()


@pytest.fixture
def log(transcript):
    (log := transcript()).prompt("Mend the parser")
    return log


def test_a_terse_request_comes_with_the_reply_that_it_answers(either):
    either.prompt("直して")
    reply(either, "I see three faults:\n1. a\n2. b\n3. c")
    either.prompt("do them all")
    found = whole(either).parts
    assert "Prompt 1 (answered):\n> 直して" in found[note.CONVERSATION]
    assert "do them all" in found[note.OBJECTIVE]
    assert "> 3. c\n\nPrompt 2:\n> do them all" in found[note.NEXT]


def test_every_prompt_is_kept_and_pasted_bulk_goes_first(either):
    for number in range(30):
        pasted = "\n```\n" + "0x1f 12:00:01 {trace}\n" * 900 + "```\nand the ask comes last" if number == 7 else ""
        either.prompt(f"Request {number} is about this much." + pasted)
        reply(either, "An answer. " * 200)
    fitted = text(either)
    assert all(f"Request {number} is" in fitted for number in range(30)) and "and the ask comes last" in fitted
    assert CAP - 500 < length(fitted) <= CAP and "Shortened" in fitted


def test_what_is_left_out_is_named(log):
    for number in range(300):
        log.prompt(f"Request {number} " + "word " * 40)
    notice = note.parse(text(log)).preface
    assert "prompts, from 2 to" in notice and "transcript" in notice


def test_a_prompt_that_only_the_queue_logged(log):
    log.call(use("Bash", command="make"))
    log.add("queue-operation", operation="enqueue", content="never push")
    assert "never push" not in text(log)
    log.add("queue-operation", operation="remove")
    log.add("attachment", attachment={"type": "queued_command", "prompt": "never push"})
    assert text(log).count("Mid-turn prompt 2:\n> never push") == text(log).count("never push") == 1


def test_a_rewound_turn_leaves_no_trace(log):
    kept = log.call("Done.")
    log.prompt("Delete the tests", parentUuid=kept["uuid"])
    log.run("Edit", file_path="/home/dev/api/gone.py")
    log.prompt("Add docs", parentUuid=kept["uuid"])
    assert "Add docs" in text(log) and "Delete" not in text(log) and "gone.py" not in text(log)


def test_a_rolled_back_turn_leaves_no_trace(rollout):
    log = rollout()
    for words in ("Mend the parser", "Delete the tests"):
        log.prompt(words)
        reply(log, f"Did: {words}")
    log.add("event_msg", type="thread_rolled_back", num_turns=1)
    assert "Did: Mend" in text(log) and "Delete" not in text(log)


def test_a_check_in_the_background_has_no_outcome_until_it_ends(log):
    log.run(
        "Bash", "Command running in background with ID: b1. Output is being written to: /t/b1.output", command="pytest"
    )
    assert "`pytest` went to the background" in text(log) and "`pytest`, id b1, output in /t/b1.output" in text(log)
    log.prompt("<task-notification><task-id>b1</task-id><summary>failed with exit code 1</summary></task-notification>")
    assert "`pytest` FAILED" in text(log) and "the background" not in text(log)


def test_a_codex_subagent_is_in_the_background_until_its_final_answer(rollout):
    (log := rollout()).prompt("Review both")
    for name in ("/root/first", "/root/second"):
        log.add("event_msg", type="sub_agent_activity", agent_path=name, kind="started")
    answer = [{"type": "input_text", "text": "Message Type: FINAL_ANSWER\nPayload:\nIt is sound."}]
    log.add("response_item", type="agent_message", author="/root/first", content=answer)
    assert "`subagent: /root/second`" in text(log) and "subagent: /root/first" not in text(log)


def test_codexs_checks_have_outcomes_and_a_mended_failure_goes(rollout):
    (log := rollout()).prompt("Mend it")
    log.run("mise exec -- go test ./...", status=1)
    assert "FAILED" in whole(log).parts[note.FAILURES]
    log.run("mise exec -- go test ./...")
    assert "`mise exec -- go test ./...` passed" in text(log) and "FAILED" not in text(log)


def test_a_codex_script_holds_commands_and_patches(rollout):
    (log := rollout()).prompt("Mend it")
    patch = json.dumps("*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch")
    script = f'await tools.apply_patch({patch}); text(await tools.exec_command({{cmd: "pytest -q"}}))'
    log.add("response_item", type="custom_tool_call", name="exec", call_id="c", input=script)
    output = [{"text": "Script completed"}, {"text": '{"exit_code": 1, "output": "2 failed"}'}]
    log.add("response_item", type="custom_tool_call_output", call_id="c", output=output)
    assert "cart.py`" in whole(log).parts[note.FILES] and "`pytest -q` FAILED: 2 failed" in text(log)


def test_findings_and_what_was_published(log):
    log.run("Agent", "The fault is in lex.py:12", description="Survey")
    log.run("Bash", "https://example.com/pull/7", command="gh pr create --fill")
    log.run("Bash", command="sed -i s/a/b/ lex.py && cat grammar.txt")
    for fact in ("> The fault is in lex.py:12", "gave https://example.com/pull/7", "- `lex.py`", "- `grammar.txt`"):
        assert fact in text(log)


def test_another_agents_order_is_the_objective(transcript):
    (log := transcript()).prompt('<teammate-message teammate_id="team-lead">\nPort the lexer\n</teammate-message>')
    assert "(sent by the agent team-lead):\n> Port the lexer" in whole(log).parts[note.OBJECTIVE]


def rotate_in_place(log, injected):
    log.add("system", subtype="compact_boundary", parentUuid=None)
    log.prompt(injected, rowSource="hook", origin={"kind": "plugin"})
    log.prompt(f"The pitboard plugin sent a message:\n{wording.RESUME}", origin={"kind": "plugin"})
    return log


def rotate_to_new_session(log, injected):
    fresh = type(log)(log.config, at=log.at)
    fresh.add("attachment", attachment={"type": "hook_additional_context", "content": [injected]})
    fresh.prompt(wording.RESUME)
    return fresh


@pytest.mark.parametrize("rotate", [rotate_in_place, rotate_to_new_session])
@pytest.mark.parametrize(
    "writes", [lambda n: False, lambda n: True, lambda n: n % 2], ids=["extracted", "agent", "mixed"]
)
def test_ten_rotations_keep_the_first_request_each_order_and_the_state(log, rotate, writes):
    log.add("attachment", attachment={"type": "goal_status", "condition": "GOAL-TEXT"})
    log.run("ExitPlanMode", plan="PLAN-TEXT")
    log.run("TaskCreate", "Task #1 created successfully", subject="TASK-TEXT")
    log.run("Skill", skill="SKILL-NAME")
    sizes = []
    for number in range(10):
        log.prompt(f"Standing order {number}: never touch module {number}.")
        for part in range(30):
            log.run("Edit", file_path=f"/home/dev/api/src/module_{number}_{part}.py")
            log.call(f"Progress {number} {part}. " * 100, use("Bash", command=f"pytest tests/test_{number}_{part}.py"))
        forgetful = "\n".join(f"## {name}\n- Said at rotation {number}. {'More. ' * 30}" for name in note.REQUIRED)
        path = store.save(Home.find(), handoff := whole(log, forgetful * writes(number)))
        injected = wording.injected(handoff, resumes=True)
        orders = (f"> Standing order {n}: never touch module {n}." for n in range(number + 1))
        for fact in ("Prompt 1:\n> Mend the parser", *orders, "GOAL-TEXT", "PLAN-TEXT", "TASK-TEXT", "SKILL-NAME"):
            assert injected.count(fact) == 1, (number, fact)
        sizes.append(len(store.read(path).render()))
        log = rotate(log, injected)
    assert length(injected) <= CAP and sizes[-1] < 60_000


def test_a_task_from_before_a_new_session_keeps_its_text_when_it_changes(log):
    log.run("TaskCreate", "Task #1 created successfully", subject="Port the lexer")
    log.run("TaskCreate", "Task #2 created successfully", subject="Write docs")
    store.save(Home.find(), handoff := whole(log))
    fresh = rotate_to_new_session(log, fit(handoff))
    fresh.run("TaskUpdate", taskId="1", status="in_progress")
    assert "- [>] #1 Port the lexer\n- [ ] #2 Write docs" in text(fresh)


def test_a_stopped_edit_is_no_standing_refusal_once_another_went_through(log):
    log.run("Edit", "The user doesn't want to proceed with this tool use.", True, file_path="/home/dev/api/a.py")
    assert "Stopped or refused, after prompt 1: Edit `a.py`" in text(log)
    log.run("Edit", file_path="/home/dev/api/a.py")
    assert "refused" not in whole(log).parts[note.DECISIONS]


def test_a_failure_names_its_cause_and_what_passed_since(log):
    log.run("Bash", "FAILED tests/a.py::test_cap - boom\n== 1 failed, 5 passed ==", True, command="pytest")
    log.run("Bash", command="make test")
    failures = whole(log).parts[note.FAILURES]
    assert (
        "1 failed, 5 passed; FAILED tests/a.py::test_cap - boom [tool output] (other checks have passed since"
        in failures
    )


@pytest.mark.parametrize(
    ("failed", "passed", "is_cleared"),
    [
        ("pytest -m unit", "pytest --collect-only", False),
        ("pytest -m unit", "pytest --markers", False),
        ("pytest -k lexer", "pytest -k parser", False),
        ("go test ./e2e -run TestOpenTwice", "go test ./e2e -run TestClose", False),
        ("go test ./e2e -run TestOpenTwice", "go test ./e2e -run TestOpen", True),
        ("pytest -k lexer", "python -m pytest", True),
        ("pytest --collect-only -m unit", "pytest --collect-only", True),
    ],
)
def test_only_a_run_of_the_same_tests_clears_a_failure(log, failed, passed, is_cleared):
    log.run("Bash", "1 failed", failed=True, command=failed)
    log.run("Bash", "ok", command=passed)
    assert (failed not in whole(log).parts[note.FAILURES]) == is_cleared


def test_a_command_keeps_its_paths_once_the_agent_has_moved(log):
    log.cwd = "/home/dev/api/tests"
    log.run("Read", file_path="/home/dev/api/lex.py")
    log.run("Bash", command="wc /home/dev/api/tests/a.py")
    calls = whole(log).parts[note.NEXT]
    assert "Read `lex.py`" in calls and "`wc /home/dev/api/tests/a.py`" in calls


def test_a_request_for_a_plan_is_not_taken_up_again_once_the_plan_is_approved(log):
    log.run("ExitPlanMode", "User has approved your plan.", plan="1. Split the lexer")
    log.run("Edit", file_path="/home/dev/api/lex.py")
    assert "The planning is over" in whole(log).parts[note.NEXT]
    log.call("Done")
    log.prompt("Now plan the docs")
    assert "The planning is over" not in whole(log).parts[note.NEXT]


def test_a_command_that_the_user_ran_before_the_first_prompt_says_so(transcript):
    (log := transcript()).prompt("<bash-input>make test</bash-input>")
    log.prompt("Mend those")
    assert "The user ran (before the first prompt):\n> $ make test" in text(log)


def test_a_check_in_the_background_is_forgotten_once_it_has_been_run_again(log):
    log.run("Bash", "Command running in background with ID: b1", command="go test ./cart", run_in_background=True)
    assert "go test ./cart" in whole(log).parts[note.RECORDED]
    log.run("Bash", "ok", command="env GOCACHE=/tmp/gc go test ./cart")
    assert "go test" not in whole(log).parts[note.RECORDED]
