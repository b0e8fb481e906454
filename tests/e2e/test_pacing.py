"""Holds on the real CLI, through the plugin and through command hooks, judged by what reaches the mock."""

import asyncio
import shutil
import time
from contextlib import suppress

import psutil
import pytest

from pitboard.control.pacing.wording import RESUME
from tests.e2e import hosting, in_place
from tests.e2e.in_place import Host, assert_quiet
from tests.e2e.rotating import ASK, gated, release, sessions, set_up
from tests.rig.driver import CLI, wait
from tests.rig.meter import Meter
from tests.rig.mock_api import bash, plan_spent, say

both_ways = pytest.mark.parametrize("plugin", [True, False], ids=["plugin", "hooks"])
RESERVE = 'plan.reserve = 0.2\nplan.priority."/" = "low"\n'  # At any other priority, the task typed last goes on.


def steps(count, last="FINISHED"):
    return [*(say(bash(f"echo step-{step}."), delay=0.2) for step in range(count)), say(last)]


def view(rig, session):
    return next((each for each in sessions(rig) if each["id"] == session), {})


def wait_until_held(rig, agent):
    wait(lambda: list(rig.home.glob("holds/*.json")), explain=lambda: agent.screen() + hosting.log(rig))


def holders(rig, plugin):
    found = []
    for process in rig.processes():
        with suppress(psutil.Error):
            if ("bridge" if plugin else "--hold") in process.cmdline():
                found.append(process)
    return found


def held_in_a_command(rig, plugin, *later):
    set_up(rig, plugin=plugin)
    first = say(gated(rig))
    pane = in_place.start(rig) if plugin else rig.claude()
    session = in_place.begin(rig, pane, first, *later)
    wait((rig.project / "entered").exists)
    assert "is held" in rig.pitboard("hold", session)
    release(rig)
    wait_until_held(rig, pane)
    return pane, session


@both_ways
def test_hold_and_release(rig, tmux, plugin):
    pane, session = held_in_a_command(rig, plugin, say("FINISHED"))
    pane.wait_for(f"This agent is held by hand, until released. To go on: pitboard release {session[:8]}")
    assert_quiet(rig, 3 if plugin else 17)  # longer than a hook that is not holding may take
    assert view(rig, session)["held"] is True
    assert len(list(rig.home.glob("holds/*.json"))) == 1
    assert bool(holders(rig, plugin=False)) != plugin
    rig.pitboard("release", "--all")
    pane.wait_for("FINISHED")
    assert "OLD-OUTPUT" in rig.mock.served()[1].news
    assert view(rig, session)["held"] is False
    assert hosting.log(rig) == ""


@both_ways
def test_escape_ends_a_held_turn(rig, tmux, plugin):
    pane, session = held_in_a_command(rig, plugin)
    pane.press("Escape")
    pane.wait_for("Interrupted")
    wait(lambda: not holders(rig, plugin=False))
    rig.pitboard("release", session)
    assert_quiet(rig)
    assert len(rig.mock.served()) == 1
    pane.submit("NEXT-PROMPT")
    in_place.served(rig, pane, "NEXT-PROMPT")


@both_ways
def test_a_killed_holder_lets_the_agent_go_on(rig, tmux, plugin):
    pane, session = held_in_a_command(rig, plugin, say("FINISHED"))
    (holder,) = holders(rig, plugin)
    holder.kill()
    pane.wait_for("FINISHED")
    assert "its holder died" in " ".join(view(rig, session)["notes"])


@both_ways
def test_a_held_subagent_outlives_the_stall_timeout(rig, plugin):
    rig.env["CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS"] = "6000"
    set_up(rig, plugin=plugin)
    rig.mock.script(say(gated(rig)), *steps(2, "SUB-FINISHED"), lane="sub")
    rig.mock.script(say(hosting.launch("look around")))
    agent = Host(rig, "--allowedTools", "Agent")
    agent.submit("go")
    wait((rig.project / "entered").exists, explain=agent.screen)
    rig.pitboard("hold", "--all")
    release(rig)
    wait_until_held(rig, agent)
    time.sleep(14)
    # A command hook cannot hold it for long before a call, so it makes one and waits at its next tool.
    assert len(rig.mock.served("sub")) == (1 if plugin else 2)
    rig.pitboard("release", "--all")
    in_place.served(rig, agent, "SUB-FINISHED")
    assert len(rig.mock.served("sub")) == 4


@both_ways
def test_the_reserve_stops_an_agent_until_the_reset_while_high_priority_runs(rig, tmux, plugin):
    meter = Meter(rig, 85)
    (urgent := rig.project / "urgent").mkdir()
    rig.configure(f'[plan]\nreserve = 0.2\n[plan.priority]\n"/" = "low"\n"{urgent}" = "high"\n')
    set_up(rig, plugin=plugin)
    pane = in_place.start(rig) if plugin else rig.claude()
    session = in_place.begin(rig, pane, *steps(10)[:10])
    wait_until_held(rig, pane)
    assert len(rig.mock.served()) == 10  # those that follow a typed prompt
    pane.wait_for("the rest of the 5h window is reserved")
    rig.mock.script(*steps(3, "URGENT-FINISHED"))
    assert "URGENT-FINISHED" in rig.run("env", "-C", str(urgent), CLI, "-p", "hurry", "--allowedTools", "Bash").stdout
    assert view(rig, session)["held"]
    other = rig.claude()  # which tells of a nearer reset
    reset = meter.resets_at = int(time.time()) + 15
    rig.mock.script(*steps(3))
    other.submit("go")
    wait(lambda: sum(request.session == session for request in rig.mock.served()) > 10, 90, pane.screen)
    assert time.time() >= reset
    assert hosting.log(rig) == ""


@both_ways
def test_a_typed_prompt_ends_a_hold_by_rule(rig, tmux, plugin):
    Meter(rig, 85)
    rig.configure(RESERVE)
    set_up(rig, plugin=plugin)
    pane = in_place.start(rig) if plugin else rig.claude()
    in_place.begin(rig, pane, *steps(10))
    wait_until_held(rig, pane)
    pane.submit("TYPED-MEANWHILE")
    in_place.served(rig, pane, "TYPED-MEANWHILE")


@both_ways
def test_a_person_at_the_keyboard_does_not_wait_at_the_reserve(rig, tmux, plugin):
    Meter(rig, 85)
    rig.configure("plan.reserve = 0.2")
    set_up(rig, plugin=plugin)
    pane = in_place.start(rig) if plugin else rig.claude()
    in_place.begin(rig, pane, *steps(14))
    pane.wait_for("FINISHED")


def test_a_rotation_comes_before_a_long_hold(rig, tmux):
    meter = Meter(rig, 10)
    rig.configure(RESERVE + 'plan.cache_read_weight = 0.1\nbudget = { action = "rotate", context_tokens = 0 }')
    set_up(rig, plugin=True)
    hosting.long_task(rig, 30)
    pane = in_place.start(rig)
    meter.percent = 85
    pane.submit("OLD-PROMPT fix the parser")
    wait_until_held(rig, pane)
    session = rig.mock.served()[0].session
    assert [link["cause"] for link in view(rig, session)["rotations"]] == ["pacing"]
    assert (len(in_place.calls(rig)), len(in_place.forks(rig))) == (10, 1)
    rig.pitboard("release", session)
    in_place.assert_rotated(in_place.served(rig, pane, "NEW-MARKER"), session)


def test_dollars_a_day_stop_a_headless_run(rig):
    rig.configure("plan.usd_per_day = 0.3")
    set_up(rig, plugin=True)
    hosting.long_task(rig, 9)
    rig.env["CLAUDE_CODE_ENTRYPOINT"] = "sdk-py"
    agent = Host(rig, "--allowedTools", "Bash")
    agent.submit("go")
    wait_until_held(rig, agent)
    assert 0.15 < rig.pitboard("report", "--json")["totals"]["cost_usd"] < 0.45  # The log lags by a call.
    rig.configure("plan.usd_per_day = 100")
    wait(lambda: "FINAL-ANSWER" in str(agent.heard), explain=agent.screen)


def refuse_once(rig, meter, seconds):
    """The second call meets the limit."""

    def respond(request):
        if len(rig.mock.served()) == 1 and ASK not in request.news:
            meter.percent, meter.resets_at = 100, int(time.time()) + seconds
            return plan_spent()
        return None

    rig.mock.respond = respond
    rig.mock.script(say(bash("echo first")), say("FINISHED"))


@pytest.mark.parametrize("wanted", [True, False])
def test_behind_a_host_it_is_resumed_once_and_only_if_wanted(rig, wanted):
    meter = Meter(rig, 50)
    rig.configure(f"plan.resume = {str(wanted).lower()}")
    set_up(rig, plugin=True)
    refuse_once(rig, meter, 5)
    agent = in_place.start(rig, "host")
    agent.submit("go")
    wait(lambda: len(rig.mock.served()) == 2, explain=agent.screen)
    if wanted:
        reset = meter.resets_at
        in_place.served(rig, agent, RESUME)
        assert time.time() >= reset
    assert_quiet(rig, 4 if wanted else 15)
    assert len(rig.mock.served()) == 2 + wanted


def test_in_a_terminal_it_resumes_by_itself_and_only_so(rig, tmux):
    meter = Meter(rig, 50)
    rig.configure("plan.pace = true")
    set_up(rig, plugin=True)
    refuse_once(rig, meter, 5)
    pane = in_place.start(rig)
    pane.submit("go")
    pane.wait_for("FINISHED", 200)
    assert_quiet(rig)
    assert len(rig.mock.served()) == 3 and RESUME not in rig.mock.served()[-1].text


def test_a_single_headless_run_still_ends_at_the_limit(rig):
    meter = Meter(rig, 50)
    rig.configure("plan.resume = true")
    set_up(rig, plugin=True)
    refuse_once(rig, meter, 3600)
    assert rig.run(CLI, "-p", "go", timeout=60).returncode == 1


@hosting.in_a_loop
async def test_the_bounded_client_is_held_by_hand_and_can_be_interrupted(rig):
    rig.pitboard("setup", "--yes")  # whose plugin and hooks must leave it to the client
    rig.mock.script(say(gated(rig)), say("FINISHED"))
    async with hosting.client(rig) as agent:
        task = asyncio.create_task(hosting.ask(agent, "go"))
        await hosting.until((rig.project / "entered").exists)
        await asyncio.to_thread(rig.pitboard, "hold", "--all")
        release(rig)
        await hosting.until(lambda: list(rig.home.glob("holds/*.json")))
        await asyncio.to_thread(assert_quiet, rig, 2)
        await asyncio.to_thread(rig.pitboard, "release", "--all")
        assert (await task).result == "FINISHED"
        await asyncio.to_thread(rig.pitboard, "hold", "--all")
        task = asyncio.create_task(hosting.ask(agent, "again"))
        await hosting.until(lambda: list(rig.home.glob("holds/*.json")))
        await agent.interrupt()
        await task
        await hosting.until(lambda: not list(rig.home.glob("holds/*.json")))
    assert len(rig.mock.served()) == 2 and hosting.log(rig) == ""


@hosting.in_a_loop
async def test_the_bounded_client_waits_at_the_reserve_and_resumes_after_the_limit(rig):
    meter = Meter(rig, 50)
    rig.configure("plan.reserve = 0.2")
    refuse_once(rig, meter, 4)
    async with hosting.client(rig) as agent:
        assert (await hosting.ask(agent, "go")).result == "FINISHED"
        assert [RESUME in request.news for request in rig.mock.served()] == [False, False, True]
        meter.percent = 85
        rig.mock.script(*steps(5))
        task = asyncio.create_task(hosting.ask(agent, "more"))
        await hosting.until(lambda: list(rig.home.glob("holds/*.json")))
        assert len(rig.mock.served()) <= 5
        await asyncio.to_thread(rig.pitboard, "priority", rig.mock.served()[-1].session, "high")
        assert (await task).result == "FINISHED"
    assert hosting.log(rig) == ""


@both_ways
@pytest.mark.parametrize("way", ["a bad config and ledger", "set-up is removed", "the data is deleted"])
def test_a_hold_can_always_be_ended(rig, tmux, plugin, way):
    pane, session = held_in_a_command(rig, plugin, say("FINISHED"))
    if way == "set-up is removed":
        rig.pitboard("setup", "--remove", "--yes")
    elif way == "the data is deleted":
        shutil.rmtree(rig.home, ignore_errors=True)
    else:
        rig.configure("[budget")
        (rig.home / "ledger.sqlite").write_bytes(b"rubbish" * 99)
        assert "is released" in rig.pitboard("release", session[:8])
    pane.wait_for("FINISHED")


@both_ways
def test_a_hold_outlives_its_agent_on_the_list_but_blocks_no_headless_run(rig, tmux, plugin):
    pane, session = held_in_a_command(rig, plugin)
    pane.press("Escape")
    pane.submit("/exit")
    wait(lambda: "not running" in rig.pitboard("hold", "--list"), explain=pane.screen)
    assert view(rig, session)["held"]
    rig.mock.script(say(bash("echo one")), say("FINISHED"))
    assert "FINISHED" in rig.headless("Go on", "--continue")
