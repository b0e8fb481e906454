"""What a rotation must never do, with the real CLI."""

import json
import os
import random

import pytest

from pitboard.control.rotation import records
from pitboard.support.home import Home
from tests.e2e.rotating import (
    ASK,
    HANDOFF,
    NO_TMUX,
    WRAPPED,
    assert_fresh,
    clear_by_hand,
    first_turn,
    fresh_requests,
    gated,
    next_request,
    release,
    rotate_while_busy,
    rotation,
    sessions,
    set_up,
    status,
    stays,
    until,
    until_idle,
)
from tests.rig.driver import CLI, PITBOARD, wait
from tests.rig.mock_api import bash, say, tool

pytestmark = pytest.mark.usefixtures("tmux")


def held_for_review(rig, **options):
    set_up(rig)
    pane, old = first_turn(rig, **options)
    rig.pitboard("handoff", old, "--review", "--wait")
    until_idle(rig)
    return pane, old


@pytest.mark.parametrize("prefix", [(), WRAPPED], ids=["tmux", "pitboard run"])
def test_approve_a_permission_dialog(rig, prefix):
    set_up(rig)
    pane, old = first_turn(rig, prefix=prefix)
    rig.mock.script(say(bash("touch approved")))
    next_request(rig, pane)
    wait(lambda: status(rig) == "waiting")
    rig.pitboard("handoff", old, "--use", "extracted")
    until(rig, old, "requested", "answer the dialog")
    stays(rig, old, "requested")
    assert status(rig) == "waiting"
    assert not (rig.project / "approved").exists()


@pytest.mark.parametrize("prefix", [(), WRAPPED], ids=["tmux", "pitboard run"])
def test_approve_a_dialog_that_opens_between_the_paste_and_enter(rig, prefix):
    pasted = rig.inject("worker", pause_after="paste")
    set_up(rig)
    replies = say(gated(rig, run_in_background=True)), say("It is up."), say(bash("touch approved"))
    pane, old = first_turn(rig, *replies, prefix=prefix)
    wait(lambda: status(rig) == "shell")
    rig.pitboard("handoff", old)
    wait(pasted.exists, explain=pane.screen)
    release(rig)  # the command's end starts a turn, which asks for permission
    wait(lambda: status(rig) == "waiting", explain=pane.screen)
    rig.resume_after_fault()
    until(rig, old, "ended", "delete any /clear")
    stays(rig, old, "ended")
    assert status(rig) == "waiting"
    assert not (rig.project / "approved").exists()


def test_submit_what_the_user_types_between_the_paste_and_enter(rig):
    pasted = rig.inject("worker", pause_after="paste")
    set_up(rig)
    pane, old = first_turn(rig)
    rig.pitboard("handoff", old)
    wait(pasted.exists, explain=pane.screen)
    pane.type("TYPED")
    pane.wait_for("/clearTYPED")
    rig.resume_after_fault()
    until(rig, old, "ended", "delete any /clear")
    stays(rig, old, "ended", 1)
    assert "/clearTYPED" in pane.screen()


@pytest.mark.parametrize("editor", ["normal", "vim"])
def test_leave_its_own_text_behind_when_cancelled(rig, editor):
    pasted = rig.inject("worker", pause_after="paste")
    rig.edit_settings(editorMode=editor)
    set_up(rig)
    pane, old = first_turn(rig)
    rig.pitboard("handoff", old)
    wait(pasted.exists, explain=pane.screen)
    pane.wait_for("❯\xa0/clear")
    rig.pitboard("handoff", old, "--cancel")
    rig.resume_after_fault()
    wait(lambda: "/clear" not in pane.screen(), explain=pane.screen)
    stays(rig, old, "ended", 1)
    assert rotation(rig, old)["waiting_for"] == "you cancelled it"


def test_trust_the_registry_over_a_dialog_on_screen(rig):
    pane, old = held_for_review(rig)
    pane.submit("/model")
    wait(lambda: status(rig) == "waiting")
    (entry,) = rig.config.glob("sessions/*.json")
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"status": "idle"}))
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "the prompt box")
    stays(rig, old, "ready")
    pane.press("Escape")
    until(rig, old, "done")


def test_lose_a_draft_in_vim_mode_or_copy_mode(rig):
    rig.edit_settings(editorMode="vim")
    pane, old = held_for_review(rig)
    pane.type("DRAFT-ONE")
    pane.press("C-j")
    pane.type("DRAFT-TWO")
    pane.press("Escape")
    rig.tmux("copy-mode", "-t", pane.id)
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "copy mode")
    stays(rig, old, "ready")
    rig.tmux("send-keys", "-t", pane.id, "-X", "cancel")
    until(rig, old, "ready", "your draft")
    stays(rig, old, "ready")
    pane.wait_for("❯\xa0DRAFT-ONE\n  DRAFT-TWO")
    assert not any("DRAFT-ONE" in request.text for request in rig.mock.requests)


def test_overwrite_a_stashed_draft(rig):
    pane, old = held_for_review(rig)
    pane.type("older draft")
    pane.press("C-s")
    pane.type("look at @a")  # the file menu covers the sign of the stash
    rig.pitboard("handoff", old, "--approve")
    stays(rig, old, "ready")
    pane.press("C-u")
    until(rig, old, "ready", "stashed draft")
    stays(rig, old, "ready")
    pane.press("C-s")
    pane.wait_for("❯\xa0older draft")
    pane.press("C-u")
    until(rig, old, "done")


def test_type_where_enter_is_rebound(rig):
    pane, old = held_for_review(rig)
    bindings = {"bindings": [{"context": "Chat", "bindings": {"enter": "chat:newline", "ctrl+s": "chat:submit"}}]}
    (rig.config / "keybindings.json").write_text(json.dumps(bindings))
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "keybindings.json changes Enter")
    stays(rig, old, "ready")
    assert "/clear" not in pane.screen()


def test_clear_without_the_handoff_behind_a_slow_session_end_hook(rig):
    rig.edit_settings(hooks={"SessionEnd": [{"hooks": [{"type": "command", "command": "sleep 25", "timeout": 60}]}]})
    set_up(rig)
    pane, old = first_turn(rig, say(gated(rig)))
    rotate_while_busy(rig, old)
    assert_fresh(wait(lambda: fresh_requests(rig, old), 90, pane.screen)[0], old)


def test_strand_a_task_behind_a_blocking_stop_hook(rig):
    block = """[ -e stopped ] || { touch stopped; echo '{"decision": "block", "reason": "Go on"}'; }"""
    rig.edit_settings(hooks={"Stop": [{"hooks": [{"type": "command", "command": block}]}]})
    set_up(rig)
    pane, old = first_turn(rig, say(gated(rig)))
    rotate_while_busy(rig, old)
    assert_fresh(wait(lambda: fresh_requests(rig, old), explain=pane.screen)[0], old)


def test_type_into_a_pane_that_is_not_the_agents(rig):
    set_up(rig)
    decoy = rig.open("sh", "-c", "printf '────────\\n❯\xa0\\n────────\\n'; cat > typed")
    _, old = first_turn(rig, prefix=("env", f"TMUX_PANE={decoy.id}"))
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "you to type /clear")
    stays(rig, old, "ready")
    assert "/clear" not in decoy.screen()
    assert not (rig.project / "typed").read_text()


def test_type_into_the_shell_of_a_suspended_agent(rig):
    set_up(rig)
    pane = rig.open("bash", "--norc")
    pane.submit(CLI)
    pane.wait_for("❯")
    wait(lambda: status(rig) == "idle")
    old = next_request(rig, pane).session
    wait(lambda: sessions(rig)[0]["calls_since_rotation"])
    rig.pitboard("handoff", old, "--review", "--wait")
    until_idle(rig)
    pane.press("C-z")
    pane.wait_for("Stopped")
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "foreground")
    assert "/clear" not in pane.screen()


def test_inject_a_stale_handoff(rig):
    pane, old = held_for_review(rig)
    next_request(rig, pane, "one more thing")
    assert "went on after the handoff" in until(rig, old, "ended")["waiting_for"]
    until_idle(rig)
    clear_by_hand(rig, pane, old)
    assert "NEW-MARKER" not in next_request(rig, pane).text
    assert "NEW-MARKER" in next((rig.home / "handoffs").iterdir()).read_text()


def test_inject_after_the_request_has_expired(rig):
    set_up(rig)
    pane, old = first_turn(rig, prefix=NO_TMUX)
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "you to type /clear")
    records.update(Home(str(rig.home)), old, lambda waiting, now: waiting._replace(deadline=now - 1))
    until(rig, old, "ended", "expired")
    clear_by_hand(rig, pane, old)
    assert "NEW-MARKER" not in next_request(rig, pane).text


def test_clear_without_the_handoff_on_disk(rig):
    set_up(rig)
    (rig.home / "handoffs").write_text("a file in the folder's place")
    _, old = first_turn(rig)
    assert "old conversation is intact" in rig.run(*PITBOARD, "handoff", old, "--wait").stdout
    stays(rig, old, "ended", 1)


def test_rotate_over_a_question_in_plain_text(rig):
    set_up(rig)
    pane, old = first_turn(rig, say("Should I use Postgres or SQLite?"), say("SQLite it is."))
    rig.pitboard("handoff", old)
    until(rig, old, "requested", "your answer")
    stays(rig, old, "requested")
    assert len(rig.mock.served()) == 1
    pane.submit("SQLite")
    until(rig, old, "done")
    pane.wait_for("SQLite it is.")


def test_rotate_while_a_background_subagent_runs(rig):
    set_up(rig)
    launch = tool("Agent", description="dig", prompt="dig", subagent_type="general-purpose", run_in_background=True)
    rig.mock.script(say(gated(rig)), say("SUBAGENT-DONE"), lane="sub")
    step = bash("./step")
    (rig.project / "step").write_text("#!/bin/sh\nuntil [ -e stepped ]; do sleep 0.1; done\n")
    (rig.project / "step").chmod(0o755)
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(./gate)", "Bash(./step)"]})
    pane, old = first_turn(rig, say(launch), say(step), say("Waiting for it."), say("It is back."))
    wait((rig.project / "entered").exists)
    rig.pitboard("handoff", old)
    (rig.project / "stepped").touch()
    pane.wait_for("Waiting for it.")
    until(rig, old, "requested", "subagents")
    stays(rig, old, "requested")
    release(rig)
    until(rig, old, "done")
    assert "SUBAGENT-DONE" in next(request for request in rig.mock.served() if ASK in request.news).text


def kill_points():
    """A process, a function of its work, and a seeded line from there on."""
    reach = {
        ("worker", "save"): 25,
        ("worker", "_when_clearable"): 40,
        ("worker", "_clear"): 30,
        ("worker", "paste"): 14,
        ("hook", "_after_tools"): 25,
        ("hook", "_at_turn_end"): 25,
        ("hook", "_once_saved"): 60,
    }
    seeded = random.Random(int(os.environ.get("KILL_SEED", 3)))
    return [(*where, seeded.randint(1, lines)) for where, lines in reach.items()]


@pytest.mark.parametrize(("process", "beneath", "line"), kill_points())
def test_be_lost_when_killed(rig, process, beneath, line):
    fired = rig.inject(process, beneath=beneath, line=line)
    set_up(rig)
    rig.mock.respond = lambda request: say(HANDOFF) if ASK in request.news or "missing parts" in request.news else None
    pane, old = first_turn(rig, say(gated(rig)))
    rotate_while_busy(rig, old)
    wait(fired.exists, explain=lambda: rotation(rig, old))
    # Looking at a rotation is what replaces a dead worker.
    wait(lambda: sessions(rig) and rotation(rig, old)["stage"] in ("done", "undelivered", "ended"), 120, pane.screen)
    stage = rotation(rig, old)["stage"]
    if process == "worker":
        assert stage == "done"
        assert_fresh(wait(lambda: fresh_requests(rig, old))[0], old)
    elif stage != "done":
        said = sessions(rig)[0]["rotation"]["message"]
        assert ("old conversation is intact" if stage == "ended" else "the next prompt brings it") in said
    until_idle(rig)
    pane.submit("MY-DRAFT SENT")
    sent = wait(lambda: [request for request in rig.mock.served() if "MY-DRAFT SENT" in request.text], 60, pane.screen)
    if stage == "ended":
        assert sent[0].session == old and "OLD-PROMPT" in sent[0].text
    else:
        assert_fresh(sent[0], old)


@pytest.mark.parametrize("plugin", [False, True], ids=["typed", "in place"])
def test_loop_when_a_fresh_session_is_born_over_budget(rig, plugin):
    rig.configure('[budget]\ncontext_tokens = 100_000\naction = "rotate"\n')
    set_up(rig, plugin=plugin)
    (rig.home / "ledger.sqlite").write_bytes(b"damaged, so it cannot tell us of the first rotation" * 100)

    def respond(request):
        if ASK in request.news:
            return say(HANDOFF)
        return say("ALL-FINISHED" if len(rig.mock.served()) > 12 else bash("echo step"), cache_read=200_000)

    rig.mock.respond = respond
    pane = rig.claude()
    pane.submit("go")
    pane.wait_for("ALL-FINISHED", 240)
    until_idle(rig)
    assert sum(ASK in request.news for request in rig.mock.served()) == 1


def test_block_the_agent_through_a_fault_of_ours(rig):
    set_up(rig, plugin=True)
    rig.configure('[budget\naction = "rotate"')
    (rig.home / "ledger.sqlite").write_bytes(b"not a database" * 100)
    hooks = json.loads((rig.config / "settings.json").read_text())["hooks"]
    hook = hooks["UserPromptSubmit"][0]["hooks"][0]
    hook["command"] = hook["command"].replace("PITBOARD_SERVED", "NEVER_SET") + " --from-the-future"
    rig.edit_settings(hooks=hooks)
    rig.mock.script(say(bash("echo STILL-WORKS")), say("THE-END"))
    pane = rig.claude()
    pane.submit("go")
    pane.wait_for("THE-END")
    assert "STILL-WORKS" in rig.mock.served()[1].news
    assert "hook error" not in pane.screen()
    log = (rig.home / "pitboard.log").read_text()
    assert "not valid TOML" in log and "unknown arguments" in log
