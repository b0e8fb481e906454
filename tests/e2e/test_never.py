"""What a rotation must never do, with the real CLI."""

import json
import os
import signal
import time

import pytest

from tests.e2e.rotating import (
    ASK,
    HANDOFF,
    NO_TMUX,
    WRAPPED,
    assert_fresh,
    first_turn,
    next_request,
    rotation,
    sessions,
    set_up,
    status,
    stays,
    until,
    until_idle,
    workers,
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
    pane.type("first line")
    pane.press("C-j")
    pane.type("second line")
    pane.press("Escape")
    rig.tmux("copy-mode", "-t", pane.id)
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "copy mode")
    stays(rig, old, "ready")
    rig.tmux("send-keys", "-t", pane.id, "-X", "cancel")
    until(rig, old, "done")
    pane.wait_for("❯\xa0first line\n  second line")
    assert not any("first line" in request.text for request in rig.mock.requests)


def test_overwrite_a_stashed_draft(rig):
    pane, old = held_for_review(rig)
    pane.type("older draft")
    pane.press("C-s")
    pane.type("x")
    rig.pitboard("handoff", old, "--approve")
    until(rig, old, "ready", "already stashed")
    pane.press("BSpace")
    until(rig, old, "done")
    pane.wait_for("❯\xa0older draft")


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
    wait(rig.registry)
    time.sleep(0.5)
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
    pane.submit("/clear")
    wait(lambda: rig.registry()[0]["sessionId"] != old)
    assert "NEW-MARKER" not in next_request(rig, pane).text
    assert "NEW-MARKER" in next((rig.home / "handoffs").iterdir()).read_text()


def test_inject_after_the_request_has_expired(rig):
    rig.configure("[rotation]\nexpire_minutes = 0.15\n")
    set_up(rig)
    pane, old = first_turn(rig, prefix=NO_TMUX)
    rig.pitboard("handoff", old)
    until(rig, old, "ended", "expired")
    pane.submit("/clear")
    wait(lambda: rig.registry()[0]["sessionId"] != old)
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
    rig.mock.script(say(bash("sleep 10")), say("SUBAGENT-DONE"), lane="sub")
    _, old = first_turn(rig, say(launch), say(bash("sleep 4")), say("Waiting for it."), say("It is back."))
    rig.pitboard("handoff", old)
    until(rig, old, "requested", "subagents")
    until(rig, old, "done")
    assert "SUBAGENT-DONE" in next(request for request in rig.mock.served() if ASK in request.news).text


@pytest.mark.parametrize("stage", ["requested", "asked", "ready", "clearing"])
def test_be_lost_when_its_worker_is_killed(rig, stage):
    set_up(rig)
    rig.mock.respond = lambda request: say(HANDOFF, delay=1) if ASK in request.news else None
    pane, old = first_turn(rig, say(bash("sleep 5; echo OLD-OUTPUT")))
    pane.type("my draft")
    rig.pitboard("handoff", old)
    (worker,) = wait(lambda: workers(rig))
    deadline = time.monotonic() + 40
    while (now := rotation(rig, old))["stage"] != stage or (stage == "clearing" and "paste" not in now["typed"]):
        assert time.monotonic() < deadline, now
        time.sleep(0.005)
    os.kill(worker.pid, signal.SIGKILL)
    wait(lambda: sessions(rig) and rotation(rig, old)["stage"] == "done", 45, lambda: rotation(rig, old))
    assert_fresh(wait(lambda: [r for r in rig.mock.served() if r.session != old])[0], old)
    pane.wait_for("❯\xa0my draft")


def test_block_the_agent_through_a_fault_of_ours(rig):
    set_up(rig)
    rig.configure("[budget\nnot toml")
    (rig.home / "ledger.sqlite").write_bytes(b"not a database" * 100)
    settings = rig.config / "settings.json"
    settings.write_text(settings.read_text().replace("hook --wake", "hook --from-the-future"))
    rig.mock.script(say(bash("echo STILL-WORKS")), say("THE-END"))
    pane = rig.claude()
    pane.submit("go")
    pane.wait_for("THE-END")
    assert "STILL-WORKS" in rig.mock.served()[1].news
    assert "hook error" not in pane.screen()
    log = (rig.home / "pitboard.log").read_text()
    assert "not valid TOML" in log and "unknown arguments" in log
