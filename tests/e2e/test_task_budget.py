"""A budget for one task on the real CLI, with the monitor closed, judged by what reaches the mock."""

import asyncio
import json
import re
import time
from collections import Counter

import pytest

from pitboard.alerts import outbox
from pitboard.support.home import Home
from tests.e2e import hosting, in_place
from tests.e2e.in_place import assert_quiet
from tests.e2e.rotating import ASK, HANDOFF, gated, rotate_while_busy, sessions, set_up
from tests.e2e.test_pacing import Meter, both_ways, wait_until_held
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say, tool

READ = 200_000  # cached tokens in each call


class Job:
    """A task whose subagents each run so many commands, and then report."""

    def __init__(self, rig, config, steps):
        self.rig, self.steps = rig, steps
        self.made = Counter()
        self.alerts_file = rig.root / "alerts"
        self.alerts_file.touch()
        rig.configure(f"[alerts]\ndesktop = false\ncommand = 'cat >> {self.alerts_file}'\n[budget]\n{config}")
        rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(echo *)", "Agent", "Workflow"]})

    def begin(self, *launches):
        self.rig.mock.respond = self.respond
        self.rig.mock.script(say(*launches), say("ALL-FINISHED"))

    def respond(self, request):
        found = re.search(r"TASK (\w+)\.", json.dumps(request.body["messages"][0]))
        if not found:
            return None
        name = found[1]
        self.made[name] += 1
        step = self.made[name]
        reply = bash(f"echo {name}-step-{step}.") if step <= self.steps else f"{name}-REPORT"
        return say(reply, cache_read=READ, delay=0.4)

    def alerts(self):
        sent = map(json.loads, self.alerts_file.read_text().splitlines())
        return [alert for alert in sent if alert["kind"] == "task_budget"]

    def stands_still(self):
        """Wait until no thread makes calls, and return the dollars so far with the cost of one call."""
        while True:
            served = len(self.rig.mock.requests)
            time.sleep(3)
            if served == len(self.rig.mock.requests):
                cost = self.rig.pitboard("report", "--json")["totals"]["cost_usd"]
                return cost, cost / self.made.total()

    def assert_nothing_lost(self, *names):
        assert self.made == dict.fromkeys(names, self.steps + 1)
        # Every 30 seconds a side call sums up a subagent's latest steps.
        calls = [request for request in self.rig.mock.requests if request.lane != "side"]
        for name in names:
            last = [request for request in calls if f"{name}-step-" in request.text][-1]
            assert all(f'"{name}-step-{step}."' in last.text for step in range(1, self.steps + 1))


def release_until(rig, is_done):
    def released():
        rig.pitboard("release", "--all")
        return is_done()

    wait(released, 120)


@both_ways
def test_a_runaway_subagent_is_held_near_the_budget_and_each_release_allows_one_more(rig, tmux, plugin):
    rig.env["CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS"] = "6000"
    job = Job(rig, 'task_usd = 0.3\ntask_action = "hold"', steps=18)
    set_up(rig, plugin=plugin)
    job.begin(hosting.launch("one", subagent_type="general-purpose"))
    pane = in_place.start(rig) if plugin else rig.claude()
    pane.submit("go")
    wait_until_held(rig, pane)
    time.sleep(7)  # This is longer than a subagent may stall. One that was caught before a call has made it by then.
    first, one_call = job.stands_still()
    assert 0.3 <= first <= 0.3 + 3 * one_call
    if plugin:  # Claude Code shows nothing from the command hooks of a subagent in the background.
        pane.wait_for("is held at its budget: the task has used $0.")
    (shown,) = sessions(rig)
    assert shown["held"] and shown["attention"]["reason"] == "task_budget"
    assert rig.pitboard("status", "--line") == "◆ 1\n"
    (alert,) = job.alerts()
    assert "in general-purpose" in alert["message"] and "is held" in alert["title"]
    assert "reached its budget: the task has used $0." in " ".join(rig.pitboard("timeline").split())
    assert "one more budget" in rig.pitboard("release", shown["id"])
    wait(lambda: len(job.alerts()) == 2)
    assert 0.6 <= job.stands_still()[0] <= first + 0.3 + 3 * one_call
    release_until(rig, lambda: "one-REPORT" in rig.mock.served()[-1].news)
    job.assert_nothing_lost("one")
    assert hosting.log(rig) == ""


@both_ways
def test_a_fan_out_of_five_is_held_whole_and_a_new_prompt_lets_it_go_on(rig, tmux, plugin):
    names = ["a", "b", "c", "d", "e"]
    job = Job(rig, 'task_usd = 0.6\ntask_action = "hold"', steps=7)
    set_up(rig, plugin=plugin)
    job.begin(*(hosting.launch(name) for name in names))
    pane = in_place.start(rig) if plugin else rig.claude()
    pane.submit("go")
    wait_until_held(rig, pane)
    cost, one_call = job.stands_still()
    assert 0.6 <= cost <= 0.6 + 2 * len(names) * one_call
    assert max(job.made.values()) < job.steps
    assert sessions(rig)[0]["attention"]["reason"] == "task_budget"
    (alert,) = job.alerts()
    assert re.search(r"in \d general-purpose subagents", alert["message"])
    made = job.made.total()
    pane.submit("Carry on")
    wait(lambda: job.made.total() > made, explain=pane.screen)
    release_until(rig, lambda: all(f"{name}-REPORT" in rig.mock.served()[-1].text for name in names))
    job.assert_nothing_lost(*names)
    assert hosting.log(rig) == ""


def test_by_default_a_quarter_of_the_window_alerts_once_even_on_a_plans_first_day(rig, tmux):
    job = Job(rig, "", steps=105)
    meter = Meter(rig, 0)
    headers = rig.mock.plan_headers

    def rising(number):
        meter.percent = job.made.total() // 3
        return headers(number)

    rig.mock.plan_headers = rising
    set_up(rig, plugin=True)
    job.begin(hosting.launch("one"))
    pane = in_place.start(rig)
    pane.submit("go")
    (alert,) = wait(job.alerts, 180, pane.screen)
    assert "of the 5h window" in alert["message"]
    assert 20 <= meter.percent < 33
    assert sessions(rig)[0]["attention"]["reason"] == "task_budget"
    pane.wait_for("Over budget: this task has used ~2")
    in_place.served(rig, pane, "one-REPORT")
    assert len(job.alerts()) == 1
    wait(lambda: sessions(rig)[0]["attention"]["reason"] == "finished")


@both_ways
def test_the_budget_lasts_through_a_rotation_and_escape_ends_the_hold(rig, tmux, plugin):
    job = Job(rig, 'task_usd = 0.35\ntask_action = "hold"', steps=0)
    set_up(rig, plugin=plugin)

    def respond(request):
        if ASK in request.news:
            return say(HANDOFF)
        if "NEW-MARKER" not in request.text:
            return None
        job.made["main"] += 1
        return say(bash("echo step"), cache_read=READ, delay=0.4)

    rig.mock.respond = respond
    pane = in_place.start(rig) if plugin else rig.claude()
    rig.mock.script(*[say(bash("echo old"), cache_read=READ, delay=0.4)] * 5, say(gated(rig)))
    session = in_place.begin(rig, pane)
    rotate_while_busy(rig, session)
    wait_until_held(rig, pane)
    pane.wait_for("This agent is held at its budget: the task has used $")
    cost = job.stands_still()[0]
    assert sessions(rig)[0]["rotations"]
    assert 0.35 <= cost <= 0.5
    assert len(job.alerts()) == 1
    pane.press("Escape")
    wait(lambda: not sessions(rig)[0]["held"] and not sessions(rig)[0]["attention"], explain=pane.screen)
    assert_quiet(rig)
    pane.submit("NEXT-PROMPT")
    in_place.served(rig, pane, "NEXT-PROMPT")


def test_a_subagent_that_is_held_through_an_undo_can_still_be_released(rig, tmux):
    job = Job(rig, 'task_usd = 0.3\ntask_action = "hold"', steps=12)
    set_up(rig, plugin=True)
    job.begin(hosting.launch("one"))
    rig.mock.respond = lambda request: say(HANDOFF) if ASK in request.news else job.respond(request)
    pane = in_place.start(rig)
    pane.submit("go")
    wait_until_held(rig, pane)
    job.stands_still()
    made = job.made.total()
    session = sessions(rig)[0]["id"]
    pane.submit("/handoff")
    wait(lambda: sessions(rig)[0]["rotations"], explain=pane.screen)
    pane.submit("/handoff undo")
    wait(lambda: sessions(rig)[0]["id"] != session, explain=pane.screen)
    wait(lambda: sessions(rig)[0]["held"], 15)
    job.stands_still()
    assert job.made.total() == made and len(job.alerts()) == 1
    rig.pitboard("release", sessions(rig)[0]["id"])
    wait(lambda: job.made["one"] > job.steps or len(job.alerts()) == 2, 30, pane.screen)
    release_until(rig, lambda: job.made["one"] > job.steps)
    job.assert_nothing_lost("one")


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
def test_a_teammate_counts_toward_its_leads_task(rig, tmux, mode):
    rig.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    job = Job(rig, 'task_usd = 0.3\ntask_action = "hold"', steps=14)
    rig.edit_settings(teammateMode=mode)
    set_up(rig, plugin=True)
    job.begin(tool("Agent", description="one", prompt="TASK one.", name="mate"))
    pane = rig.claude()
    pane.submit("go")
    lead = in_place.served(rig, pane, "go").session
    wait_until_held(rig, pane)
    cost, one_call = job.stands_still()
    assert 0.3 <= cost <= 0.3 + 3 * one_call
    assert [alert["session"] for alert in job.alerts()] == [lead]
    made = job.made.total()
    rig.pitboard("release", lead)
    wait(lambda: job.made.total() > made)
    release_until(rig, lambda: job.made["one"] > job.steps)


def test_a_workflow_counts_toward_the_task(rig, tmux):
    job = Job(rig, 'task_usd = 0.3\ntask_action = "hold"', steps=12)
    set_up(rig, plugin=True)
    script = "export const meta = {name: 'job', description: 'A job'}\nreturn await agent('TASK one.')"
    job.begin(tool("Workflow", script=script))
    pane = in_place.start(rig)
    pane.submit("go")
    wait_until_held(rig, pane)
    cost, one_call = job.stands_still()
    assert 0.3 <= cost <= 0.3 + 3 * one_call
    release_until(rig, lambda: job.made["one"] > job.steps)
    job.assert_nothing_lost("one")


@hosting.in_a_loop
async def test_the_bounded_client_takes_a_task_budget_in_code(rig):
    job = Job(rig, "", steps=12)
    job.begin(hosting.launch("one"))
    async with hosting.client(rig, budget={"task_usd": 0.3, "task_action": "hold"}) as agent:
        task = asyncio.create_task(hosting.ask(agent, "go"))
        await hosting.until(lambda: list(rig.home.glob("holds/*.json")))
        cost, one_call = await asyncio.to_thread(job.stands_still)
        assert 0.3 <= cost <= 0.3 + 3 * one_call
        assert [alert.kind for alert in outbox.load(Home(str(rig.home))).unsent] == ["task_budget"]
        await asyncio.to_thread(release_until, rig, task.done)
        assert (await task).result == "ALL-FINISHED"
    job.assert_nothing_lost("one")
    assert hosting.log(rig) == ""
