"""A person at the keyboard does not wait."""

import time

import pytest

from pitboard.alerts import outbox
from pitboard.control import processes
from pitboard.control.pacing import presence
from pitboard.control.pacing.decision import HoldReason
from tests.pacing.test_task_budget import spend

RESERVE = HoldReason.RESERVE


def after_ten_calls(agent):
    assert agent.ask("UserPromptSubmit", prompt="go on") is None
    return [agent.ask() for _ in range(12)][-1]


@pytest.fixture
def later(monkeypatch):
    real = time.time
    return lambda minutes: monkeypatch.setattr(time, "time", lambda: real() + minutes * 60)


def test_the_task_typed_last_goes_on_and_an_earlier_one_waits(reserved, start):
    other = start()
    assert after_ten_calls(reserved) is None
    assert after_ten_calls(other) is None
    assert reserved.ask() is RESERVE


def test_it_waits_after_fifteen_minutes_and_goes_on_at_a_key(reserved, later):
    assert after_ten_calls(reserved) is None
    later(14)
    assert reserved.ask() is None
    later(16)
    assert reserved.ask() is RESERVE
    presence.note_key(reserved.home)
    assert reserved.again() is None


def test_low_priority_waits(reserved, pitboard):
    pitboard("priority", "api", "low")
    assert after_ten_calls(reserved) is RESERVE


def test_it_lasts_through_a_rotation(reserved, start):
    assert after_ten_calls(reserved) is None
    fresh = start()
    assert fresh.ask() is RESERVE
    processes.pass_on(reserved.home, reserved.log.session, fresh.log.session)
    assert fresh.again() is None


def test_a_schedule_neither_is_a_person_nor_displaces_one(reserved, start):
    assert after_ten_calls(reserved) is None
    looping = start()
    looping.log.add("system", at=time.time(), subtype="scheduled_task_fire")
    assert looping.ask("UserPromptSubmit", prompt="tick") is RESERVE
    assert reserved.ask() is None


def test_the_days_dollars_still_hold_it_but_not_their_reserve(start, configure):
    configure("[plan]\nusd_per_day = 10\nreserve = 0.5\n")
    agent = start()
    assert after_ten_calls(agent) is None
    spend(agent.log, 3), agent.ask(), spend(agent.log, 2), agent.ask(), spend(agent.log, 0.5)
    assert agent.ask() is None
    spend(agent.log, 5)
    assert agent.ask() is HoldReason.BUDGET


def test_a_long_hold_alerts_once_and_only_if_they_are_there(reserved, start):
    def alerts():
        return [alert for alert in outbox.load(reserved.home).unsent if alert.kind == "held"]

    assert reserved.ask() is RESERVE and not alerts()
    presence.note_key(reserved.home)
    assert reserved.ask() is RESERVE
    (alert,) = alerts()
    assert "the rest of the 5h window is reserved" in alert.message
    outbox.update(reserved.home, lambda box: box._replace(unsent=()))
    assert reserved.ask(agent_id="a1") is RESERVE and not alerts()
