import time

import pytest

from pitboard.alerts import attention, outbox
from pitboard.board.alerts import occurrences
from pitboard.board.model import Board, Limit
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.usage.plan import PlanMeter


def test_the_plan_alerts_at_each_step_once_and_at_its_reset(agent, status_line, sent, pitboard):
    api, resets_at, told = agent(), time.time() + 7200, {}
    for wobble, percent in enumerate((50, 79, 80, 81, 94, 95, 80, 99, 100, 100)):
        status_line(api, percent, resets_at + wobble)
        told[wobble] = [alert.title.removeprefix("Claude's 5-hour limit ") for alert in sent()]
    assert {step: titles for step, titles in told.items() if titles} == {
        2: ["is at 80%"],
        5: ["is at 95%"],
        8: ["is reached"],
    }
    assert pitboard("status", "--line").startswith("▲ 5h 100% to ")
    assert [[alert.kind for alert in sent(after)] for after in (7000, 7220, 7300)] == [[], ["plan_reset"], []]
    status_line(api, 85, resets_at + 3 * 3600)
    assert [alert.kind for alert in sent()] == ["plan"]


def test_a_jump_past_two_steps_is_one_alert(agent, status_line, sent):
    api, resets_at = agent(), time.time() + 7200
    status_line(api, 96, resets_at)
    status_line(api, 85, resets_at)
    assert [alert.title for alert in sent()] == ["Claude's 5-hour limit is at 96%"]


def test_a_forecast_alerts_the_first_time_and_does_not_silence_later_steps(sent):
    now, told = time.time(), []
    for percent, full_at in ((40, None), (47, now + 600), (48, None), (50, now + 600), (80, now + 600), (81, now + 60)):
        meter = PlanMeter(300, percent, False, now + 7200, 10, 10, 0, full_at, "claude")
        outbox.post(Home.find(), occurrences(Board(now, Config(), meters=(meter,))))
        told.append([alert.message[:26] for alert in sent()])
    assert told == [[], ["47% is used. It will be fu"], [], [], ["80% is used. It will be fu"], []]


def test_a_limit_on_one_model_is_named_and_the_agents_that_it_stops_add_nothing(agent, sent):
    now = time.time()
    limit = Limit("claude", "", "seven_day_opus", now + 86_400)
    outbox.post(Home.find(), occurrences(Board(now, Config(), limits=(limit,))))
    for _ in range(2):
        agent().hook("StopFailure", error="rate_limit")
    assert [alert.title for alert in sent()] == ["Claude's weekly Opus limit is reached"]
    assert limit.words(now).startswith("weekly Opus limit reached")


@pytest.fixture
def costly(agent, configure):
    configure("[budget]\nmodel_calls = 2")

    def start(context=600_000):
        started = agent(at=time.time() - 10)
        started.log.call(read=context)
        return started

    return start


def test_two_agents_of_one_name_each_alert_once_whoever_sees_it(costly, status_line, look, sent):
    first, second = costly(), costly()
    assert "▲" in status_line(first)
    alerts = sent()
    look()
    status_line(second)
    assert [(alert.kind, alert.session) for alert in alerts + sent()] == [
        ("budget", first.session),
        ("budget", second.session),
    ]


def test_a_spent_budget_that_is_worth_little_stays_quiet_and_in_the_json(costly, status_line, look, sent, agents):
    assert "△ model calls budget spent" in status_line(costly(40_000))
    look()
    assert sent() == []
    assert (agents()[0]["severity"], agents()[0]["budgets_near"]) == ("notice", ["model_calls"])


def test_a_new_context_and_the_end_of_a_snooze_each_allow_another_alert(costly, look, sent):
    api = costly()

    def alerts():
        look()
        return len(sent())

    assert (alerts(), alerts()) == (1, 0)
    api.log.compact()
    api.log.call(read=500_000)
    api.log.call(read=510_000)
    attention.snooze(Home.find(), api.session, time.time() + 60)
    assert alerts() == 0
    attention.snooze(Home.find(), api.session, 0)
    assert (alerts(), alerts()) == (1, 0)
    attention.snooze(Home.find(), api.session, time.time())
    assert (alerts(), alerts()) == (1, 0)


def test_a_background_ingest_alerts_with_the_monitor_closed(costly, pitboard, sent):
    costly()
    pitboard("ingest")
    assert [alert.title for alert in sent()] == ["api is worth a handoff"]
