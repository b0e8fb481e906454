"""A budget for one task, as hooks count it from real transcripts."""

import json
import subprocess
import time

import pytest

from pitboard.alerts import outbox
from pitboard.control import processes, tasks
from pitboard.control.pacing import commands
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.processes import OwnTaskBudget
from pitboard.ledger import plan_weights
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import PlanWeights, ReadWeight, Scale
from tests.rig.driver import PITBOARD

HOLD = '[budget]\ntask_usd = 3\ntask_action = "hold"\n'
TASK = HoldReason.TASK


def spend(log, dollars, **options):
    """Log a call that costs and weighs that much, at $4 for a million fresh tokens."""
    log.at = time.time() - 1  # Each line moves the log's clock on by a second.
    log.call(input=round(dollars * 250_000), output=0, read=0, write=0, **options)


def prompt(agent, words="go", **fields):
    waits = agent.ask("UserPromptSubmit", prompt=words, **fields)
    time.sleep(0.002)  # A log's times are in whole milliseconds.
    return waits


def alerts(agent):
    return [alert for alert in outbox.load(agent.home).unsent if alert.kind == "task_budget"]


def give_plan(agent, points_per_dollar):
    scales = (Scale(300, points_per_dollar), Scale(10_080, 1))
    weights = PlanWeights(ReadWeight.assumed("claude"), scales, time.time())
    plan_weights.save(agent.home, PlanAccount("claude", ""), weights)


@pytest.fixture
def capped(start, configure):
    configure(HOLD)
    agent = start()
    prompt(agent)
    return agent


def test_all_threads_count_and_all_wait(capped, agents, pitboard):
    first, second = capped.log.subagent("a1", "Explore"), capped.log.subagent("a2", "Explore")
    spend(capped.log, 0.5), spend(first, 1), spend(second, 1)
    assert capped.ask() is capped.ask() is None
    spend(first, 2)
    assert capped.ask() is capped.ask(agent_id="a2") is capped.ask("PreToolUse", tool_name="Agent") is TASK
    words = "task has used $4.50, 89% of it in 2 Explore subagents (3 calls)"
    assert [alert.message for alert in alerts(capped)] == [f"The {words}."]
    (shown,) = agents()
    assert shown["held"] and (shown["attention"]["reason"], shown["attention"]["text"]) == ("task_budget", words)
    assert words in pitboard("hold", "--list")


def test_a_release_allows_one_more_budget_from_then(capped, pitboard, agents):
    spend(capped.log, 4)
    assert capped.ask() is TASK
    assert "one more budget" in pitboard("release", "api")
    assert capped.again() is None and not agents()[0]["attention"]
    spend(capped.log, 2.9)
    assert capped.ask() is None
    spend(capped.log, 0.2)
    assert capped.ask() is TASK
    assert "$7.10, 100% of it in the main thread" in alerts(capped)[-1].message


def test_a_lower_scale_takes_no_verdict_back_but_a_higher_budget_does(start, configure):
    configure('[budget]\ntask_percent = 20\ntask_action = "hold"\n')
    agent = start()
    give_plan(agent, 10)
    prompt(agent)
    spend(agent.log, 2.1)
    assert agent.ask() is TASK
    (alert,) = alerts(agent)
    give_plan(agent, 9)
    assert agent.ask() is TASK
    give_plan(agent, 10)
    assert agent.ask() is TASK and alerts(agent) == [alert]
    configure('[budget]\ntask_percent = 22\ntask_action = "hold"\n')
    assert agent.ask() is None


def test_a_new_prompt_begins_a_new_task(capped):
    spend(capped.log, 4)
    assert capped.ask() is TASK
    assert prompt(capped, "carry on") is None
    spend(capped.log, 2)
    assert capped.ask() is None


@pytest.mark.parametrize(
    "fields",
    [
        {"words": "<task-notification>done"},
        {"words": '<teammate-message teammate_id="a">done'},
        {"words": "[Pitboard] Continue the task"},
        {"words": "Your claude.ai usage limit has reset. Continue"},
        {"words": "tick", "source": "loop_wakeup"},
    ],
)
def test_no_other_prompt_does(capped, fields):
    spend(capped.log, 2)
    assert prompt(capped, **fields) is None
    spend(capped.log, 2)
    assert capped.ask() is TASK


def test_a_schedule_that_shows_only_in_the_log_ends_no_hold(capped):
    spend(capped.log, 4)
    assert capped.ask() is TASK
    capped.log.add("system", at=time.time(), subtype="scheduled_task_fire")
    assert prompt(capped, "tick") is TASK


def test_a_call_counts_once_through_an_ingest_and_more_lines_of_it(capped, pitboard):
    spend(capped.log, 2, id="twice")
    assert capped.ask() is None
    pitboard("ingest")
    spend(capped.log, 2, id="twice")
    assert capped.ask() is capped.ask() is None
    assert tasks.load(capped.home, capped.log.session).total.usd == pytest.approx(2)


def test_it_lasts_through_a_rotation_with_the_old_sessions_last_call(capped, start):
    spend(capped.log, 1)
    assert capped.ask() is None
    spend(capped.log, 1.5)
    fresh = start()
    processes.pass_on(capped.home, capped.log.session, fresh.log.session)
    assert prompt(fresh, "[Pitboard] Continue the task") is None
    spend(fresh.log, 1)
    assert fresh.ask() is TASK


def test_neither_high_priority_nor_a_release_from_a_rule_exempts_it(start, configure, pitboard):
    configure(HOLD + "[plan]\nreserve = 0.2\n")
    agent = start()
    agent.report(85)
    prompt(agent, environment={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    assert "rest of its task" in pitboard("release", "api")
    pitboard("priority", "api", "high")
    spend(agent.log, 4)
    assert agent.ask() is TASK


@pytest.mark.parametrize("edit", [HOLD.replace("3", "30"), HOLD.replace("3", "0"), "[budget", ""])
def test_an_edit_or_a_broken_config_ends_the_hold_and_its_mark(capped, configure, edit):
    spend(capped.log, 4)
    assert capped.ask() is TASK
    configure(edit)
    assert capped.again() is None
    assert not tasks.load(capped.home, capped.log.session).spent_at


def test_by_default_a_quarter_of_the_window_alerts_once_and_holds_nothing(start, agents, pitboard):
    agent = start()
    give_plan(agent, points_per_dollar=5)
    prompt(agent)
    spend(agent.log, 4.9)
    assert agent.ask() is None and not alerts(agent)
    spend(agent.log, 0.3)
    assert agent.ask() is None
    spend(agent.log, 1)
    assert agent.ask() is None
    assert [alert.message[:42] for alert in alerts(agent)] == ["The task has used ~26% of the 5h window, 1"]
    (shown,) = agents()
    assert not shown["held"] and "~31% of the 5h window" in shown["attention"]["text"]
    assert pitboard("status", "--line") == "◆ 1\n"
    payload = json.dumps(agent.payload(hook_event_name="PostToolBatch"))
    said = [subprocess.run([*PITBOARD, "hook"], input=payload, capture_output=True, text=True).stdout for _ in "12"]
    assert "Over budget: this task has used ~26%" in said[0] and not said[1]
    agent.log.register(status="idle")
    agent.log.at = time.time()
    agent.log.call("Done.")
    assert (agents()[0]["attention"] or {}).get("reason") != "task_budget"


@pytest.mark.parametrize(("by_key", "waits"), [(True, TASK), (False, None)])
def test_dollars_apply_only_where_no_plan_pays(capped, by_key, waits):
    give_plan(capped, points_per_dollar=1)
    plan_weights.note_payer(capped.home, capped.log.session, by_key)
    spend(capped.log, 4)
    assert capped.ask() is waits


def test_an_agents_own_budget_covers_the_task_at_hand_and_no_other_agent(start):
    agent, other = start(), start()
    for each in (agent, other):
        prompt(each)
        spend(each.log, 2)
    commands.set_task_budget(agent.home, agent.log.session, OwnTaskBudget(task_usd=1, task_action="hold"))
    assert (agent.ask(), other.ask()) == (TASK, None)
    commands.set_task_budget(agent.home, agent.log.session, OwnTaskBudget())
    assert agent.again() is None
