"""A night on the real CLI with the monitor closed: a hold, a rotation, a limit and a death."""

import os
import signal
import time

import pytest

from tests.e2e import hosting, in_place
from tests.e2e.rotating import gated, release, rotate_while_busy, set_up, until, until_idle
from tests.e2e.test_pacing import Meter, both_ways, held_in_a_command, wait_until_held
from tests.rig.driver import wait
from tests.rig.mock_api import bash, plan_spent, say

pytestmark = pytest.mark.usefixtures("tmux")


def close_the_gate(rig):
    for name in ("entered", "released"):
        (rig.project / name).unlink()


def events(rig):
    return rig.pitboard("timeline", "--json")["events"]


@both_ways
def test_a_night(rig, plugin):
    meter = Meter(rig, 50)
    set_up(rig, plugin=plugin)
    step = say(gated(rig))
    pane = in_place.start(rig) if plugin else rig.claude()

    session = in_place.begin(rig, pane, step, say("FIRST-DONE"))
    wait((rig.project / "entered").exists)
    rig.pitboard("hold", session)
    release(rig)
    wait_until_held(rig, pane)
    held_at = time.time()
    time.sleep(4)
    rig.pitboard("release", session)
    released_at = time.time()
    pane.wait_for("FIRST-DONE")
    until_idle(rig)

    close_the_gate(rig)
    rig.mock.script(say(gated(rig)), say("SECOND-DONE"))
    pane.submit("Now the lexer")
    rotate_while_busy(rig, session)
    until(rig, session, "done")
    pane.wait_for("SECOND-DONE")
    until_idle(rig)

    meter.percent, meter.resets_at = 100, int(time.time()) + 8
    reset = meter.resets_at
    rig.mock.script(plan_spent())
    calls = len(rig.mock.served())
    pane.submit("Now the printer")
    wait(lambda: len(rig.mock.served()) > calls, explain=pane.screen)
    refused_at = time.time()
    close_the_gate(rig)
    rig.mock.script(say(gated(rig)))
    wait((rig.project / "entered").exists, 200, pane.screen)  # Claude Code goes on by itself after the reset.

    time.sleep(1)
    os.kill(rig.registry()[0]["pid"], signal.SIGKILL)
    wait(lambda: events(rig)[-1]["kind"] == "died", explain=lambda: str(events(rig)))

    found = rig.pitboard("timeline", "--json")
    kinds = [event["kind"] for event in found["events"]]
    assert kinds == ["held", "released", "finished", "rotated", "finished", "limit_reached", "plan_reset", "died"]
    assert len({event["name"] for event in found["events"] if event["session"]}) == 1
    summary = found["summary"]
    assert (summary["finished"], summary["died"], summary["waiting_seconds"]) == (2, 1, 0)
    assert summary["held_seconds"] == pytest.approx(released_at - held_at, abs=3)
    assert summary["limit_seconds"] == pytest.approx(reset - refused_at, abs=3)
    assert "2 tasks finished · 1 died · 1 rotation" in rig.pitboard("timeline")
    assert hosting.log(rig) == ""

    for log in rig.config.glob("projects/*/*.jsonl"):
        log.unlink()
    assert [event["kind"] for event in events(rig)] == kinds


@both_ways
def test_a_permission_and_a_question_are_each_shown_once(rig, plugin):
    set_up(rig, plugin=plugin)
    gated(rig)
    pane = in_place.start(rig) if plugin else rig.claude()
    in_place.begin(rig, pane, say(bash("touch made")), say("Made. Shall I remove it again?"))
    pane.wait_for("Do you want to proceed?")
    (asked,) = wait(lambda: events(rig))
    assert (asked["reason"], asked["ongoing"]) == ("permission", True)
    pane.press("Enter")
    pane.wait_for("Shall I remove")
    until_idle(rig)
    in_place.turn(rig, pane, "No, leave it", say("Left."))
    found = [(event["kind"], event["reason"], event["ongoing"]) for event in events(rig)]
    assert found == [
        ("needs_you", "permission", False),
        ("needs_you", "question_in_reply", False),
        ("finished", None, False),
    ]


def test_rotating_an_idle_agent_and_undoing_that_finishes_no_task(rig):
    set_up(rig, plugin=True)
    pane = in_place.start(rig)
    session = in_place.begin(rig, pane, say("FIRST-DONE"))
    until_idle(rig)
    rig.pitboard("handoff", session, "--wait")
    rig.pitboard("handoff", session, "--undo", "--wait")
    in_place.turn(rig, pane, "Now the lexer", say("SECOND-DONE"))
    assert [event["kind"] for event in events(rig)] == ["finished", "rotated", "undone", "finished"]


@both_ways
def test_esc_ends_a_hold_without_a_release(rig, plugin):
    pane, _ = held_in_a_command(rig, plugin)
    (held,) = wait(lambda: events(rig))
    assert (held["kind"], held["ongoing"]) == ("held", True)
    pane.press("Escape")
    pane.wait_for("Interrupted")
    until_idle(rig)
    wait(lambda: len(events(rig)) > 1)
    assert [(event["kind"], event["ongoing"]) for event in events(rig)] == [("held", False), ("stopped", False)]
