"""The real Claude Code behind a host, with no shell and no terminal, so that this also runs on Windows."""

import json
import time

import psutil
import pytest

from tests.e2e.in_place import RESUME, Host, assert_rotated, begin, bridges, calls, served, start, turn
from tests.e2e.rotating import sessions, set_up, until_idle
from tests.rig.driver import PITBOARD, Rig, wait
from tests.rig.meter import Meter
from tests.rig.mock_api import plan_spent, say, tool

pytestmark = pytest.mark.slow


@pytest.fixture
def rig():
    with Rig() as made:
        (made.project / "notes.txt").write_text("OLD-OUTPUT\n")
        yield made
        faults = made.home / "pitboard.log"
        assert not faults.exists() or faults.read_text() == ""


def read_notes(rig, **options):
    return say(tool("Read", file_path=str(rig.project / "notes.txt")), **options)


def test_an_idle_agent_is_rotated_in_place_and_its_bridge_ends_with_it(rig):
    set_up(rig, plugin=True)
    agent = start(rig, "host")
    session = begin(rig, agent, read_notes(rig), say("OLD-ANSWER all done."))
    until_idle(rig)
    assert "OLD-OUTPUT" in calls(rig)[-1].text
    rig.pitboard("handoff", session)
    wait(lambda: sessions(rig)[0]["rotations"], explain=agent.screen)
    request = turn(rig, agent, "NEXT-PROMPT go on", say("Done."))
    assert_rotated(request, session)
    assert "OLD-OUTPUT" not in request.text

    bridge = [each for each in psutil.Process(agent.process.pid).children() if "bridge" in each.cmdline()]
    agent.process.stdin.close()
    assert bridge and not psutil.wait_procs(bridge, 30)[1]


def test_a_working_agent_is_rotated_past_its_budget_and_carries_on(rig):
    rig.configure('budget.action = "rotate"')
    set_up(rig, plugin=True)
    agent = start(rig, "host")
    large = [read_notes(rig, cache_read=340_000, delay=0.5) for _ in range(12)]
    session = begin(rig, agent, read_notes(rig, cache_read=1000), *large)
    assert_rotated(served(rig, agent, RESUME), session)


@pytest.mark.parametrize("plugin", [True, False], ids=["by the plugin", "by a hook"])
def test_a_held_agent_makes_no_call_until_it_is_released(rig, plugin):
    set_up(rig, plugin=plugin)
    agent = start(rig, "host") if plugin else Host(rig)
    session = begin(rig, agent, say("OLD-ANSWER all done."))
    assert bool(bridges(rig)) == plugin
    until_idle(rig)
    rig.pitboard("hold", session)
    agent.submit("HELD-PROMPT go on")
    wait(lambda: list(rig.home.glob("holds/*.json")), explain=agent.screen)
    time.sleep(3)
    assert len(calls(rig)) == 1
    rig.pitboard("release", session)
    served(rig, agent, "HELD-PROMPT")


def test_doctor_finds_a_fresh_set_up_sound(rig):
    set_up(rig, plugin=True)
    verdicts = {each["check"]: each for each in json.loads(rig.run(*PITBOARD, "doctor", "--json").stdout)["checks"]}
    assert [verdicts[check]["status"] for check in ("hooks", "plugin", "status line")] == ["ok"] * 3, verdicts


def test_an_agent_that_met_the_limit_is_resumed_at_the_reset(rig):
    rig.configure("plan.resume = true")
    set_up(rig, plugin=True)
    meter, resets = Meter(rig, 50), []

    def respond(request):
        if len(rig.mock.served()) == 1:
            meter.percent, meter.resets_at = 100, int(time.time()) + 5
            resets.append(meter.resets_at)
            return plan_spent()
        return None

    rig.mock.respond = respond
    rig.mock.script(read_notes(rig), say("FINISHED"))
    agent = start(rig, "host")
    agent.submit("go")
    wait(lambda: "FINISHED" in agent.screen(), explain=agent.screen)
    assert time.time() >= resets[0]
