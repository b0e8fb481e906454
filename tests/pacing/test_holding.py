"""Holds as hooks, the status line and commands make them, with real transcripts and state files."""

import json
import os
import subprocess
import sys
import time

import pytest

from pitboard.control.pacing import accounts, commands, fast_path, limits, records
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.pacing.gate import Gate
from pitboard.control.rotation import records as rotations
from pitboard.control.rotation import wording
from pitboard.control.rotation.state import Obstacle, Rotation, Stage
from pitboard.providers.registry import DEFAULT
from pitboard.support.home import Home
from tests.pacing.agent import RESET, Agent
from tests.rig.driver import PITBOARD, wait


def test_by_hand(start, pitboard, agents):
    agent, other = start(), start(cwd="/home/dev/web")
    assert agent.ask() is None
    assert "is held" in pitboard("hold", "api")
    assert (agent.ask("UserPromptSubmit", prompt="hello"), other.ask()) == (HoldReason.HAND, None)
    assert agent.ask("PreToolUse", tool_name="Bash") is None  # the call has been paid for, so its command runs
    assert agent.ask("PreToolUse", tool_name="Agent") is agent.ask(agent_id="a1") is HoldReason.HAND
    assert {each["project"]: each["held"] for each in agents()} == {"api": True, "web": False}
    assert "by hand" in pitboard("status")
    assert pitboard("release", "--all").count("released") == 1
    assert agent.again() is None
    assert "was not held" in pitboard("release", "api")


def test_commands_say_what_is_wrong(start, transcript, pitboard):
    start(), start()
    (over := transcript(cwd="/home/dev/old", at=time.time() - 86_400)).call()
    assert "fits 2 running agents" in pitboard("hold", "api", status=1)
    assert "is not running" in pitboard("hold", over.session, status=1)
    assert "No session" in pitboard("priority", "nothing", "low", status=1)
    pitboard("setup", "--remove", "--yes")
    assert "pitboard setup" in pitboard("hold", "--all", status=1)


def test_priority_comes_from_the_innermost_folder_or_the_user(start, configure, pitboard, agents):
    configure('[plan.priority]\n"/home/dev" = "low"\n"/home/dev/api/" = "high"\n')
    start(cwd="/home/dev/api/src"), start(cwd="/home/dev/api2"), start(cwd="/srv/web")
    assert {each["project"]: each["priority"] for each in agents()} == {"src": "high", "api2": "low", "web": "normal"}
    pitboard("priority", "src", "normal")
    assert [each["priority"] for each in agents() if each["project"] == "src"] == ["normal"]


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("plan.reserve = 20", "such as 0.2"),
        ('plan.priority = "high"', "must be a table"),
        ('[plan.priority]\napi = "high"', "whole path"),
        ('[plan.priority]\n"~/api" = "urgent"', '"high", "normal" or "low"'),
    ],
)
def test_a_bad_config_is_explained_and_ends_a_hold(reserved, configure, pitboard, toml, words):
    assert reserved.ask() is HoldReason.RESERVE
    configure(toml)
    assert reserved.again() is None
    assert words in pitboard("status", status=1)


def test_ten_calls_follow_a_typed_prompt_even_at_low_priority(reserved, pitboard):
    pitboard("priority", "api", "low")
    waits = [reserved.ask("UserPromptSubmit", prompt="go on"), *(reserved.ask() for _ in range(10))]
    assert waits == [None] * 10 + [HoldReason.RESERVE]


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "<task-notification>done"},
        {"prompt": "The pitboard plugin sent a message:\n[Pitboard] Continue"},
        {"prompt": "Your claude.ai usage limit has reset. Continue"},
        {"prompt": "tick", "source": "loop_wakeup"},
        {"prompt": "go", "environment": {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli", "CLAUDE_CODE_SESSION_ATTENDED": "0"}},
    ],
)
def test_other_prompts_are_not_typed(reserved, fields):
    assert reserved.ask("UserPromptSubmit", **fields) is HoldReason.RESERVE


def test_a_schedule_shows_only_in_the_log(reserved):
    reserved.log.add("system", at=time.time(), subtype="scheduled_task_fire")
    assert reserved.ask("UserPromptSubmit", prompt="tick") is HoldReason.RESERVE


def test_a_release_from_a_rule_lasts_for_the_task(reserved, pitboard):
    assert reserved.ask()
    assert "rest of its task" in pitboard("release", "api")
    assert reserved.again() is reserved.ask() is reserved.ask("UserPromptSubmit", prompt="<task-notification>") is None
    assert reserved.ask("UserPromptSubmit", prompt="tick", source="schedule_wakeup")


def rotation_of(agent, **fields):
    rotation = Rotation(agent.log.session, os.getpid(), "key", time.time() + 600, resumes=True, **fields)
    rotations.replace(agent.home, rotations.load(agent.home, agent.log.session), rotation)


def rotated(agent, into):
    rotation_of(agent, stage=Stage.DONE, new_session=into.log.session, written_at=time.time())


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("exemption", ["released", "typed"])
def test_a_task_stays_exempt_through_a_rotation(reserved, start, configure, exemption, in_place):
    configure('[plan]\nreserve = 0.2\npriority = {"/" = "low"}')
    if exemption == "typed":
        reserved.ask("UserPromptSubmit", prompt="go on")
    else:
        assert reserved.ask()
        assert commands.release(reserved.home, reserved.log.session)
    rotated(reserved, fresh := reserved if in_place else start())
    assert fresh.ask("UserPromptSubmit", prompt=wording.RESUME) is None
    assert [fresh.ask() for _ in range(9)] == [None] * 8 + [HoldReason.RESERVE if exemption == "typed" else None]


def test_a_rotation_in_place_leaves_no_old_cache_to_pay_for(start, configure):
    configure("plan.pace = true")
    agent = start()
    agent.log.call(read=400_000)

    def rebuild_usd():
        agent.ask()
        return records.session_use(agent.home, agent.log.session).caches[""].rebuild_usd

    assert rebuild_usd() > 1
    rotated(agent, agent)
    assert rebuild_usd() == 0


@pytest.mark.parametrize(
    ("fields", "waits"), [({}, False), ({"extracted": True}, True), ({"obstacle": Obstacle.SUBAGENTS}, True)]
)
def test_a_hold_gives_way_only_to_a_rotation_that_comes_next(reserved, fields, waits):
    rotation_of(reserved, **fields)
    assert bool(reserved.ask()) == waits


def test_a_meter_that_falls_ends_a_hold_but_an_idle_session_cannot_lower_it(reserved, start):
    idle = start()
    assert reserved.ask()
    idle.report(20)
    idle.report(20)
    assert reserved.again()
    idle.report(20, context=21_000)
    assert reserved.again() is None


@pytest.mark.parametrize("clock", ["time", "monotonic"])
def test_either_clock_ends_a_hold(reserved, monkeypatch, clock):
    """Sleep moves only the first. When that is set back, only the second shows the time that has passed."""
    assert reserved.ask()
    real = getattr(time, clock)
    monkeypatch.setattr(time, clock, lambda: real() + 3 * 3600 + 1)
    assert reserved.again() is None


def test_a_subagent_goes_on_before_it_would_count_as_stalled(reserved, monkeypatch):
    assert reserved.ask(agent_id="a1")
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 301)
    assert reserved.again() is None


def test_after_a_limit_an_agent_waits_its_turn(start, configure):
    configure("plan.resume = true")
    agents = start(), start()
    for agent in agents:
        limits.note_stop(agent.home, agent.event("PostToolBatch").process, time.time() - 60, time.time() - 1)
    assert [agent.ask() for agent in agents] == [None, HoldReason.QUEUE]


def test_a_stale_meter_holds_nobody_and_the_board_says_so(reserved, monkeypatch, pitboard):
    account = accounts.load(reserved.home, key := records.ACCOUNTS.keys(reserved.home)[0])
    old = account.windows[0]._replace(read_at=time.time() - 1900)
    records.ACCOUNTS.save(reserved.home, key, account._replace(windows=(old,)))
    assert reserved.ask() is None
    assert "its meter is stale" in pitboard("status", "--json")["notices"][0]


def test_a_missing_meter_holds_nobody_and_the_board_says_so(start, configure, pitboard):
    configure("plan.pace = true")
    assert start().ask() is None
    assert "no plan meter" in pitboard("status", "--json")["notices"][0]


def test_each_account_has_its_own_meters(reserved, configure, tmp_path):
    from tests.logs import Transcript

    configure(f'plan.reserve = 0.2\naccounts.work.folders = ["{tmp_path / "work"}"]')
    other = Agent(Transcript(tmp_path / "work"))
    other.report(10)
    assert (other.ask(), reserved.ask()) == (None, HoldReason.RESERVE)


def test_an_api_key_beside_a_plan_answers_to_dollars_alone(reserved, start, configure):
    configure("plan = { reserve = 0.2, usd_per_day = 10 }")
    reserved.log.call(output=1_000_000)  # which the plan paid for
    keyed = start()
    keyed.report(None)
    assert (reserved.ask(), keyed.ask()) == (HoldReason.RESERVE, None)
    keyed.log.call(output=450_000)
    assert keyed.ask() is HoldReason.BUDGET


def test_a_day_counts_each_call_once_with_subagents_and_sessions_that_ran_no_hook(
    start, transcript, configure, pitboard, zone
):
    zone(f"UTC{time.gmtime().tm_hour - 12:+d}")  # about noon
    configure("plan.usd_per_day = 100")
    transcript(at=time.time() - 3600).call(output=100_000)
    transcript(at=time.time() - 86_400).call(output=5_000_000)
    pitboard("ingest")
    agent = start()
    for turn in range(4):
        agent.log.call(output=50_000)
        agent.log.subagent("a1").call(output=50_000)
        agent.ask(), agent.ask()
        if turn == 1:
            pitboard("ingest")
    account = accounts.load(agent.home, accounts.BUDGET)
    today = pitboard("report", "--json", "--since", "today")["totals"]["cost_usd"]
    assert account.windows[0].percent == pytest.approx(today)
    assert account.usd == pytest.approx(today - 2, abs=0.01)


def test_only_a_hook_that_was_installed_to_wait_does(start, pitboard, agents):
    agent = start()
    pitboard("hold", "api")
    payload = json.dumps(agent.payload(hook_event_name="PostToolBatch")).encode()
    subprocess.run([*PITBOARD, "hook"], input=payload, timeout=60, check=True)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as cli:
        environment = os.environ | {"CLAUDE_PID": str(cli.pid)}
        with subprocess.Popen([*PITBOARD, "hook", "--hold"], stdin=subprocess.PIPE, env=environment) as hook:
            try:
                hook.stdin.write(payload)
                hook.stdin.close()
                wait(lambda: list(records.holds(agent.home)))
                cli.kill()
                cli.wait()
                assert hook.wait(60) == 0  # it does not outlive its agent
            finally:
                hook.kill()  # Otherwise a failure here would wait for the hold, which lasts for days.
    assert not list(records.holds(agent.home))


def test_a_hold_ends_when_its_agent_dies(start, pitboard):
    agent = start()
    pitboard("hold", "api")
    event = agent.event("PostToolBatch")
    point = fast_path.point_to_hold(agent.home, DEFAULT.hooks, event)
    cli = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with cli, Gate(agent.home, event.process._replace(pid=cli.pid), point) as gate:
        assert gate.check().reason is HoldReason.HAND
        cli.kill()
        cli.wait()
        assert gate.check() is None
    assert not list(records.holds(agent.home))


@pytest.fixture
def stopped(start, configure, monkeypatch):
    """Gives what the hook for a limit says, with `meanwhile` done while it waits for the reset."""
    configure("plan.resume = true")
    agent = start()
    limit = {"status": "rejected", "resetsAt": RESET, "rateLimitType": "five_hour"}
    agent.log.call(model="<synthetic>", at=time.time(), error="rate_limit", isApiErrorMessage=True, quotaLimits=limit)

    def run(entrypoint, meanwhile=lambda agent: None):
        def sleep(_):
            meanwhile(agent)
            monkeypatch.setattr(limits, "is_due", lambda *_: True)

        monkeypatch.setattr(time, "sleep", sleep)
        event = agent.event("StopFailure", {"CLAUDE_CODE_ENTRYPOINT": entrypoint}, error="rate_limit")
        return limits.resume_message(agent.home, DEFAULT.hooks, event)

    return run


def test_a_resume_is_sent_only_where_none_would_come(stopped):
    assert stopped("cli") == ""
    assert stopped("claude-vscode").startswith(wording.TAG)  # so that nothing takes it for the user's prompt


def test_an_earlier_resume_is_forgotten_at_the_next_limit(stopped, monkeypatch):
    assert stopped("claude-vscode")
    monkeypatch.setattr(limits, "_reset_in_log", lambda *_: 0)
    assert stopped("cli") == ""
    assert not any(stop.woken for stop in records.STOPS.every(Home.find()))


def test_no_resume_follows_a_prompt(stopped):
    assert stopped("claude-vscode", lambda agent: agent.ask("UserPromptSubmit", prompt="go on")) == ""


def test_no_resume_follows_once_pacing_is_off(stopped, configure):
    assert stopped("claude-vscode", lambda _: configure("")) == ""


def test_release_needs_no_room_on_the_disk(start):
    agent = start()
    commands.hold(agent.home, agent.log.session, os.getpid())
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    code = f"{no_room}\nfrom pitboard.cli.main import run\nrun()"
    done = subprocess.run([sys.executable, "-c", code, "release", "--all"], capture_output=True, text=True)
    assert (done.returncode, agent.ask()) == (0, None), done.stderr


def test_a_hold_ends_when_pitboards_files_go(start, monkeypatch, tmp_path):
    agent = start()
    (tmp_path / "python").touch()
    monkeypatch.setattr("pitboard.support.background._OWN_FILES", [str(tmp_path / "python")])
    commands.hold(agent.home, agent.log.session, os.getpid())
    assert agent.ask() is HoldReason.HAND
    (tmp_path / "python").unlink()
    assert agent.again() is None


def test_the_hold_of_an_agent_that_has_ended_is_released_with_the_rest(pitboard):
    commands.hold(Home.find(), "0123abcd-gone")
    assert "not running" in pitboard("hold", "--list")
    assert "0123abcd is released" in pitboard("release", "--all")
    assert "No agent is held" in pitboard("hold", "--list")
