"""What a meter says while the plan is paced."""

import time

import pytest

from pitboard.control import processes
from pitboard.control.pacing import records
from pitboard.control.pacing.model import AccountUse
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support import text
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import Scale
from tests.logs import use

RULES = "[plan]\npace = true\nreserve = 0.1"
SCALES = (Scale(300, 8),)


@pytest.fixture
def busy(transcript, claude, pitboard):
    """Start an agent that has taken 32 points in the last half hour, of a window that has three hours left."""

    def start(percent=60, rules_read_ago=0, scales=SCALES, elsewhere=0):
        pitboard("setup", "--yes")
        now, log = time.time(), transcript()
        readings = [Reading(300, now + 10_800, percent - 32 - elsewhere, now - 1500)]
        for step in range(1, 5):
            log.call(use("Grep"), at=now - 1510 + step * 300, input=0, read=0, write=0, output=50_000)
            readings.append(readings[-1]._replace(percent=readings[-1].percent + 8, at=log.at + 10))
        if elsewhere:
            readings.append(readings[-1]._replace(percent=percent, at=now - 10))
        log.register("busy")
        spool.leave(Home.find(), str(claude), "claude", readings=readings)
        account = AccountUse().after_reading(readings[-1]._replace(at=now - rules_read_ago)).with_scales(scales)
        records.ACCOUNTS.save(Home.find(), PlanAccount("claude").key, account)
        return log

    return start


@pytest.fixture
def meter(pitboard):
    return lambda: pitboard("status", "--json")["plan"][0]


@pytest.mark.parametrize("columns", [40, 44, 80, 160])
def test_a_paced_meter_marks_the_reserve_and_lasts_to_its_reset(busy, meter, configure, pitboard, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    busy()
    assert meter()["full_at"] and meter()["pacing"] is None
    assert "┊" not in pitboard("status")
    configure(RULES)
    assert (meter()["full_at"], meter()["pacing"]) == (None, "lasts")
    line = pitboard("status").splitlines()[1]
    assert "┊" in line and f"paced, lasts to {text.clock(meter()['resets_at'], time.time())}" in line
    assert len(line.rstrip()) < columns


@pytest.mark.parametrize(
    ("case", "outlook", "words"),
    [
        ({"rules_read_ago": 2400}, "stale", "pacing waits for a reading"),
        ({"scales": ()}, "learning", "pacing is still measuring"),
        ({"percent": 92}, "in_reserve", "in reserve to"),
        ({"elsewhere": 15}, "runs_out", "by use that is not paced"),
    ],
)
def test_it_promises_nothing_that_the_rules_cannot_keep(busy, meter, configure, pitboard, case, outlook, words):
    busy(**case)
    configure(RULES)
    assert meter()["pacing"] == outlook and meter()["full_at"]
    assert words in pitboard("status") and "lasts" not in pitboard("status")


def test_an_agent_of_high_priority_is_not_paced(busy, meter, configure):
    log = busy()
    configure(RULES)
    processes.choose(Home.find(), log.session, processes.AgentChoices(priority=Priority.HIGH))
    assert meter()["pacing"] == "runs_out"
