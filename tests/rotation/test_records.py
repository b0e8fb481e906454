"""Hooks, the bridge, the worker and the monitor all write one record, and none may undo what another wrote."""

import time

from pitboard.control.rotation import records
from pitboard.control.rotation.state import Stage


def test_a_decision_on_a_record_that_has_changed_takes_no_effect(agent):
    agent.request()
    seen = agent.rotation
    records.call_off(agent.home, agent.first, "you cancelled it")
    assert not records.replace(agent.home, seen, seen.moved(Stage.ASKED, time.time(), "the handoff"))
    assert agent.rotation.stage is Stage.ENDED


def test_of_two_first_requests_only_one_is_recorded(agent):
    agent.request(goal="the first")
    assert not records.replace(agent.home, None, agent.rotation._replace(goal="the second"))
    assert agent.rotation.goal == "the first"


def test_an_update_decides_again_on_what_another_process_wrote(agent):
    agent.request(goal="old")

    def extend_goal(rotation, now):
        if rotation.goal == "old":
            agent.change(goal="new")
        return rotation._replace(goal=rotation.goal + ", extended")

    records.update(agent.home, agent.first, extend_goal)
    assert agent.rotation.goal == "new, extended"
