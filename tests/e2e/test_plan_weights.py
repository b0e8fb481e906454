"""One session on the real CLI, under two meters."""

import time

import pytest

from pitboard.support.home import Home
from tests.e2e.in_place import forks, start
from tests.e2e.rotating import ASK, HANDOFF, sessions, set_up, until_idle
from tests.plans import use_windows
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say

pytestmark = pytest.mark.usefixtures("tmux")


@pytest.mark.parametrize(("read_weight", "rotates"), [(0.1, True), (0, False)])
def test_it_is_rotated_where_the_meter_counts_reads_and_left_alone_where_it_does_not(rig, read_weight, rotates):
    rig.configure('[budget]\naction = "rotate"\ncontext_tokens = 150_000\n')
    rig.subscribe()
    set_up(rig, plugin=True)
    use_windows(rig.config, time.time(), read_weight, home=Home(str(rig.home)))
    rig.pitboard("ingest")
    steps = [bash(f"echo step {number}") for number in range(8)]

    def respond(request):
        if ASK in request.news:
            return say(HANDOFF)
        has_grown = "tool_result" in request.text and not forks(rig)
        return say(steps.pop() if steps else "ALL-DONE", cache_read=190_000 if has_grown else 10_000, delay=0.3)

    rig.mock.respond = respond
    pane = start(rig)
    pane.submit("Do it all")
    pane.wait_for("ALL-DONE", 60)
    until_idle(rig)
    assert len(forks(rig)) == rotates
    if rotates:
        wait(lambda: [link["cause"] for link in sessions(rig)[0]["rotations"]] == ["context_tokens"])
    else:
        (shown,) = sessions(rig)
        assert shown["handoff_saves_usd"] > 0 > shown["handoff_saves_percent"]
        assert "rotating would not clearly save the plan yet" in " ".join(shown["notes"])
