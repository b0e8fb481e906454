"""An agent that dies in mid-task alerts with the monitor closed, and one that exits does not."""

import json
import os
import signal
import time

import pytest

from tests.e2e.in_place import begin, start
from tests.e2e.rotating import gated, sessions, set_up, until_idle
from tests.rig.driver import wait
from tests.rig.mock_api import say

pytestmark = pytest.mark.usefixtures("tmux")


@pytest.fixture
def deaths(rig):
    told = rig.root / "told"
    told.touch()
    rig.configure(f'[alerts]\ndesktop = false\ncommand = "cat >> {told}"')
    set_up(rig, plugin=True)
    return lambda: [alert for alert in map(json.loads, told.read_text().splitlines()) if alert["kind"] == "died"]


@pytest.mark.parametrize("how", ["kill -9", "its terminal closes"])
def test_a_death_in_mid_task(rig, deaths, how):
    first = say(gated(rig))
    session = begin(rig, pane := start(rig), first)
    wait((rig.project / "entered").exists)
    if how == "kill -9":
        os.kill(rig.registry()[0]["pid"], signal.SIGKILL)
    else:
        rig.tmux("kill-pane", "-t", pane.id)
    assert [alert["session"] for alert in wait(deaths)] == [session]
    wait(lambda: [agent["state"] for agent in sessions(rig)] == ["ended"])
    assert sessions(rig)[0]["attention"]["reason"] == "died"
    rig.pitboard("ingest")
    time.sleep(2)
    assert len(deaths()) == 1


@pytest.mark.parametrize("how", ["/exit", "Ctrl+C in mid-task", "killed while idle"])
def test_no_death(rig, deaths, how):
    first = say(gated(rig) if "mid-task" in how else "Done.")
    begin(rig, pane := start(rig), first)
    if "mid-task" in how:
        wait((rig.project / "entered").exists)
        pane.press("C-c"), pane.press("C-c"), pane.press("C-c")
    else:
        until_idle(rig)
        pane.submit(how) if how == "/exit" else os.kill(rig.registry()[0]["pid"], signal.SIGKILL)
    wait(lambda: not sessions(rig), explain=lambda: str(sessions(rig)))
    time.sleep(4)
    assert not deaths() and not sessions(rig)
