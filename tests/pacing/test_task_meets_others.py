"""Where a task's budget meets a rule, another thread or the record of who typed."""

from pathlib import Path

from pitboard.control import tasks
from pitboard.control.pacing import commands, fast_path, presence, task_watch
from pitboard.control.pacing.decision import HoldReason
from pitboard.providers.hooks import BackgroundWork
from pitboard.support import config
from tests.pacing.test_task_budget import give_plan, prompt, spend


def test_one_release_ends_a_rules_hold_on_a_task_that_is_over_its_budget(reserved):
    give_plan(reserved, points_per_dollar=10)
    prompt(reserved, environment={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    spend(reserved.log, 4)
    assert reserved.ask() is HoldReason.RESERVE
    assert tasks.load(reserved.home, reserved.log.session).spent_at
    assert commands.release(reserved.home, reserved.log.session) is HoldReason.RESERVE
    assert reserved.again() is None
    assert reserved.ask() is None


def test_only_the_thread_that_finds_the_budget_spent_raises_the_alarm(start, configure, monkeypatch):
    configure("[budget]\ntask_usd = 3\n")
    agent = start()
    prompt(agent)
    process = agent.event("PostToolBatch").process
    allowance = task_watch.allowance_of(agent.home, config.load(agent.home.config_file), process)
    alarms = []
    monkeypatch.setattr(task_watch, "_raise_alarm", lambda *_: alarms.append(1))
    update = tasks.update

    def update_and_be_overtaken(*arguments):
        before = update(*arguments)
        monkeypatch.setattr(tasks, "update", update)
        spend(agent.log, 4)
        agent.ask()
        return before

    monkeypatch.setattr(tasks, "update", update_and_be_overtaken)
    task_watch.judge(agent.home, process, allowance, is_silent=False)
    assert len(alarms) == 1


def test_the_record_of_a_prompt_keeps_none_of_the_agents_commands(start):
    agent = start()
    process = agent.event("UserPromptSubmit").process._replace(background=BackgroundWork(("serve --token hunter2",)))
    presence.note_typed(agent.home, process, at=1)
    stored = Path(agent.home.path("presence", "person.json")).read_text()
    assert agent.log.session in stored and "hunter2" not in stored


def test_the_plans_reserve_does_not_hold_a_session_whose_tasks_count_in_dollars(reserved, start):
    give_plan(reserved, points_per_dollar=1)
    on_plan, on_key = start(), start()
    fast_path.take_payer(on_key.home, on_key.log.session, by_key=True)
    assert (on_plan.ask(), on_key.ask()) == (HoldReason.RESERVE, None)
