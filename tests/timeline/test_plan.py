"""The summary's figures for the plan are those of the board and the reports."""

import time

import pytest

from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home


def rotated_agent(transcript, context):
    """Give an agent that was rotated at that context, and then made forty calls."""
    old = transcript(at=time.time() - 3000)
    old.prompt("Go")
    old.call(read=0, write=20_000)
    old.run("Bash", command="make", call={"read": context})
    old.call("## Objective", read=context, output=3000)
    new = transcript(at=old.at + 10)
    spool.leave(Home.find(), str(old.config), "claude", rotations=[(old.session, new.session, old.at + 5, "key", "")])
    new.call(read=0, write=22_000)
    for step in range(40):
        new.run("Bash", command="make", call={"read": 22_000, "at": old.at + 60 * (step + 1)})
    return old


@pytest.mark.parametrize(("context", "words"), [(400_000, ", by rotating"), (21_000, "rotating cost ~$")])
def test_without_a_plan_it_gives_dollars(transcript, timeline, pitboard, totals, context, words):
    rotated_agent(transcript, context)
    summary = timeline()["summary"]
    assert summary["cost_usd"] == pytest.approx(totals()["cost_usd"])
    assert (summary["saved_usd"] > 0) == (context > 100_000)
    assert words in pitboard("timeline")


def test_with_a_plan_it_gives_the_rise_of_the_meter_and_the_saving_on_the_board(transcript, timeline, pitboard):
    old = rotated_agent(transcript, 400_000)
    readings = [Reading(300, int(time.time()) + 3600, 10 + step, old.at + 60 * step + 1) for step in range(1, 41, 3)]
    spool.leave(Home.find(), str(old.config), "claude", readings=readings)
    summary = timeline()["summary"]
    (meter,) = summary["plan"]
    assert meter["used_percent"] == pytest.approx(readings[-1].percent - readings[0].percent)
    assert meter["saved_percent"] == pytest.approx(pitboard("status", "--json")["plan"][0]["saved_percent"], rel=0.01)
    assert meter["saved_percent"] > 0
    assert (summary["cost_usd"], summary["saved_usd"]) == (0, None)
