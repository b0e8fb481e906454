"""The line above an agent's prompt, while the log lags behind the agent."""

import time

import pytest

from pitboard.control.bridge_protocol import Do, RequestKind
from tests.pacing.test_task_budget import spend
from tests.rotation.test_in_place import TYPED, plugin  # noqa: F401


@pytest.mark.parametrize(
    ("dollars", "line"),
    [
        (1, ""),
        (2.5, "This task has used $2.50. It alerts you at $3.00."),
        (4, "This task has used $4.00, which is over its budget."),
    ],
)
def test_it_counts_the_call_that_has_just_returned(plugin, agent, configure, dollars, line):  # noqa: F811
    configure("[budget]\ntask_usd = 3\n")
    plugin.ask(RequestKind.PROMPT, TYPED)
    plugin.step(first=True)
    time.sleep(0.002)  # A log's times are in whole milliseconds.
    spend(agent.log, dollars)
    for _ in range(2):
        assert plugin.ask(RequestKind.HINT, running=True, command="handoff").text == line


def test_it_offers_no_rotation_of_a_history_that_was_just_replaced(plugin, agent, configure):  # noqa: F811
    def line():
        return plugin.ask(RequestKind.HINT, command="handoff").text

    configure("[budget]\nworth_usd = 0.5\n")
    agent.log.at = time.time() - 10
    agent.log.call(read=600_000)
    assert "Type /handoff" in line()
    plugin.ready()
    assert plugin.step().do is Do.REPLACE
    plugin.ask(RequestKind.REPLACED, revision=8, replaced=7)
    assert line() == ""
    agent.log.at = time.time()
    agent.log.call(read=600_000)
    assert "Type /handoff" in line()
