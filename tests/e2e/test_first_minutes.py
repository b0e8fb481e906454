"""The README's first five minutes, in a terminal and on the real CLI, with only the keys that it names."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e.in_place import begin, start, turn
from tests.e2e.rotating import ASK, HANDOFF, until_idle
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import bash, say

pytestmark = pytest.mark.usefixtures("tmux")

README = (Path(__file__).parents[2] / "README.md").read_text()


def keys_to(aim):
    """Return the keys that the README gives for an aim."""
    (cell,) = re.findall(rf"(?m)^\| {aim}[^|]*\|(.*)\|$", README)
    return [key.strip("`") for key in re.findall(r"`.`|Enter", cell)]


def test_from_nothing_to_an_undone_rotation_and_an_applied_action(rig):
    rig.mock.respond = lambda request: say(HANDOFF) if ASK in request.news else None
    shell = rig.open("bash", "--norc", width=80, height=24)
    shell.submit(f"{' '.join(PITBOARD)} setup")
    shell.wait_for("Make this change?")
    assert "Add the hooks" in shell.screen()
    shell.submit("y")
    shell.wait_for("beside your agents")
    monitor = rig.open(*PITBOARD, width=100, height=36)
    agent = start(rig)
    begin(rig, agent, say(bash("echo OLD-OUTPUT")), say(bash("echo two")), say("Done."))
    until_idle(rig)

    rotate, confirm = keys_to("Rotate the agent")
    monitor.wait_for(f"{rotate} rotate")
    monitor.press(rotate)
    monitor.wait_for("enter rotate")
    monitor.press(confirm)
    monitor.wait_for("rotated")

    undo, confirm = keys_to("Undo that")
    monitor.wait_for(f"{undo} undo")
    monitor.press(undo)
    monitor.wait_for("enter undo")
    monitor.press(confirm)
    monitor.wait_for("undone")
    request = turn(rig, agent, "NEXT")
    assert "OLD-OUTPUT" in request.text and "NEW-MARKER" not in request.text

    settings = rig.config / "settings.json"
    before = settings.read_bytes()
    first, yes, take_back = keys_to("Apply the first action")
    monitor.press(*keys_to("See where the plan went"))
    monitor.wait_for(f"press {first}")
    monitor.press(first)
    monitor.wait_for("yes, change it")
    monitor.press(yes)
    monitor.wait_for("Last change")
    assert json.loads(settings.read_bytes())["model"] == "sonnet"
    monitor.press(take_back)
    monitor.wait_for("yes, change it")
    monitor.press(yes)
    wait(lambda: settings.read_bytes() == before, explain=monitor.screen)
