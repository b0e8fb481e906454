"""Alerts from the real CLI, with the monitor closed."""

import json
import shutil
import subprocess
import time

import pytest

from tests.e2e.rotating import set_up
from tests.rig.driver import wait
from tests.rig.mock_api import bash, plan_spent, say, tool

pytestmark = pytest.mark.usefixtures("tmux")


@pytest.fixture
def received(rig):
    path = rig.root / "received"
    path.touch()
    set_up(rig)
    rig.configure(f"[alerts]\ndesktop = false\ncommand = 'cat >> {path}'")

    def alerts(count):
        wait(lambda: path.read_text().count("\n") >= count)
        return [(each["kind"], each["message"]) for each in map(json.loads, path.read_text().splitlines())]

    return alerts


def attention(rig):
    return rig.pitboard("status", "--json")["sessions"][0]["attention"]


def test_a_permission_a_question_and_a_finished_task_each_arrive_once(rig, received):
    options = [{"label": name, "description": name} for name in ("Disk", "Memory")]
    question = {"question": "Which store?", "header": "Store", "multiSelect": False, "options": options}
    rig.mock.script(say(bash("touch it")), say(tool("AskUserQuestion", questions=[question])), say("All done."))
    agent = rig.claude()
    agent.submit("Go")
    assert received(1) == [("needs_you", "allow Bash touch it?")]
    assert attention(rig)["reason"] == "permission" and rig.pitboard("status", "--line") == "◆ 1\n"
    agent.press("Enter")
    assert received(2)[1:] == [("needs_you", "Which store?")]
    agent.wait_for("Memory")
    agent.press("Enter")
    assert received(3)[2:] == [("finished", "All done.")]
    assert attention(rig)["reason"] == "finished"
    rig.mock.script(say(bash("touch more")))
    agent.submit("Again")
    assert len(received(4)) == 4
    agent.press("Escape")
    wait(lambda: attention(rig) is None)


def test_a_spent_plan_arrives_once(rig, received):
    rig.subscribe()
    rig.mock.script(plan_spent())
    rig.claude().submit("Go")
    received(1)
    rig.pitboard("ingest")
    time.sleep(2)  # for a repeat, which must not come
    assert [kind for kind, _ in received(1)] == ["limit_reached"]
    assert attention(rig)["reason"] == "limit"


def test_an_alert_reaches_a_real_notification_daemon(rig, program):
    for name in ("Xvfb", "dbus-daemon", "dunst"):
        program(name)

    def start(*command):
        return subprocess.Popen(command, env=rig.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    with start("dbus-daemon", "--session", "--print-address", f"--address=unix:path={rig.root}/bus") as bus:
        rig.env["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()
        with start("Xvfb", "-displayfd", "1", "-nolisten", "tcp") as screen:
            try:
                rig.env["DISPLAY"] = f":{screen.stdout.readline().strip()}"
                daemon = rig.open(shutil.which("dunst"), "-print", "-config", "/dev/null", width=200, height=60)
                wait(lambda: any(process.name() == "dunst" for process in rig.processes()))
                set_up(rig)
                rig.mock.script(say(bash("touch '<b>it'")))
                rig.claude().submit("Go")
                daemon.wait_for("summary: 'project needs you'")
                daemon.wait_for("allow Bash touch '&lt;b&gt;it'?")
            finally:
                screen.terminate()
                bus.terminate()
