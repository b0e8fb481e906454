"""One day that uses the features together, on the real CLI. At its end every figure must still add up."""

import json
import time
from collections import Counter

import pytest

from tests.e2e import hosting, in_place
from tests.e2e.rotating import gated, release, sessions, set_up, until_idle
from tests.e2e.test_pacing import Meter, steps, wait_until_held
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import bash, say

pytestmark = pytest.mark.usefixtures("tmux")


def finish(rig, pane, words):
    pane.wait_for(words)
    until_idle(rig)


def rotate_and_undo(rig, pane, session):
    pane.submit("/handoff")
    wait(lambda: sessions(rig)[0]["rotations"], explain=pane.screen)
    assert "OLD-OUTPUT" not in in_place.turn(rig, pane, "AFTER-ROTATION").text
    pane.submit("/handoff undo")
    wait(lambda: sessions(rig)[0]["id"] != session, explain=pane.screen)
    assert "OLD-OUTPUT" in in_place.turn(rig, pane, "AFTER-UNDO").text


def hold_by_hand(rig, pane, command):
    in_place.begin(rig, pane, say(command), say("HAND-DONE"), prompt="BY-HAND")
    rig.pitboard("hold", "project")
    release(rig)
    wait_until_held(rig, pane)
    rig.pitboard("release", "project")
    finish(rig, pane, "HAND-DONE")


def cap(rig, pane):
    rig.configure('[budget]\ntask_percent = 0\ntask_usd = 0.2\ntask_action = "hold"\n')
    costly = [say(bash("echo costly"), cache_read=200_000, delay=0.4)] * 8
    in_place.begin(rig, pane, *costly, say("CAP-DONE"), prompt="CAPPED")
    wait_until_held(rig, pane)
    rig.pitboard("config", "set", "budget.task_usd", "0")
    finish(rig, pane, "CAP-DONE")


def restart_on_a_plan_and_pace(rig, pane):
    session = sessions(rig)[0]["id"]
    pane.submit("/exit")
    wait(lambda: not sessions(rig))
    Meter(rig, 85)
    rig.tmux("kill-server")  # A new server takes the subscriber's environment.
    time.sleep(1)
    pane = in_place.start(rig, "terminal", "--resume", session)
    rig.pitboard("config", "set", "plan.reserve", "0.2")
    rig.pitboard("priority", session, "low")
    in_place.begin(rig, pane, *steps(12, "PACE-DONE"), prompt="PACED")
    wait_until_held(rig, pane)
    rig.pitboard("release", session)
    finish(rig, pane, "PACE-DONE")


def test_a_day(rig):
    set_up(rig, plugin=True)
    command = gated(rig)
    pane = in_place.start(rig)
    session = in_place.begin(rig, pane, say(bash("echo OLD-OUTPUT")), say("FIRST-DONE"))
    finish(rig, pane, "FIRST-DONE")
    rotate_and_undo(rig, pane, session)
    hold_by_hand(rig, pane, command)
    cap(rig, pane)
    action = rig.pitboard("why", "--json")["actions"][0]["id"]
    rig.pitboard("why", "--apply", action, "--yes")
    restart_on_a_plan_and_pace(rig, pane)

    served = rig.mock.totals()
    wait(lambda: rig.pitboard("report", "--json")["totals"]["model_calls"] == served["model_calls"])
    totals = rig.pitboard("report", "--json")["totals"]
    assert {key: totals[key] for key in served} == served
    (agent,) = sessions(rig)
    assert agent["cost_usd"] == pytest.approx(totals["cost_usd"]) and not agent["held"]
    assert rig.pitboard("why", "--json")["totals"]["cost_usd"] == pytest.approx(totals["cost_usd"])
    timeline = rig.pitboard("timeline", "--json")
    kinds = Counter(event["kind"] for event in timeline["events"])
    expected = {
        "finished": 6,
        "rotated": 1,
        "undone": 1,
        "held": 3,
        "released": 3,
        "needs_you": 1,
        "setting_changed": 3,
    }
    assert kinds == expected, json.dumps(timeline["events"], indent=1)
    assert timeline["summary"]["finished"] == 6 and timeline["summary"]["held_seconds"] > 0

    monitor = rig.open(*PITBOARD, width=100, height=36)
    monitor.wait_for(f"${totals['cost_usd']:.2f}")
    for key, words in (("l", "finished"), ("w", "Last change"), ("y", "History")):
        monitor.press(key)
        monitor.wait_for(words)
        monitor.press("Escape")
    assert hosting.log(rig) == ""
