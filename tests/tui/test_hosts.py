"""The keys and screens, on an agent of another host."""

import json
import os
import time
from pathlib import Path

import pytest

from pitboard.alerts import attention, outbox, sender
from pitboard.board.summary import summary
from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.providers.hooks import AgentProcess
from pitboard.support.home import Home
from tests.network.conftest import devbox, machine, server  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def there(devbox):  # noqa: F811
    log = devbox.transcript(cwd="/srv/web", at=time.time() - 10)
    log.prompt("Mend the [/b] checkout")
    log.run("Bash", output="41 passed, 1 failed", command="make test")
    log.call("One test still fails.", read=200_000), log.register("idle")
    log.home = Home(str(devbox.home))
    return log


async def test_its_session_opens_follows_searches_and_copies(monitor, there, server):  # noqa: F811
    async with monitor() as user:
        await user.sees("devbox:web")
        await user.press("enter")
        await user.sees("Tasks", "Mend the [/b] checkout")
        there.prompt("Now the basket", at=time.time()), there.call(at=time.time())
        await user.sees("Now the basket")
        await user.press("slash", *"passed", "enter")
        await user.sees("1 match")
        await user.press("enter")
        await user.sees("Tasks", "41 passed, 1 failed")
        await user.press("c")
        await user.until(lambda: "make test" in user.app.clipboard)
        await user.pilot.resize_terminal(130, 30)
        await user.sees("Context")
        await user.press("escape")
        await user.sees("devbox:web")
        await user.press("enter")
        await user.sees("Tasks")
        server.cut_connections()
        await user.sees("connection to devbox ended", "devbox:web")


async def test_a_handoff_that_is_being_edited_is_saved_there_when_the_connection_ends(monitor, there, server):  # noqa: F811
    async with monitor() as user:
        await user.sees("devbox:web")
        await user.press("h")
        await user.sees("No live rotation", "checkout")
        await user.press("e")
        await user.sees("Editing")
        await user.press(*"KEEP")
        await user.sees("KEEP")
        server.cut_connections()
        folder = Path(there.home.handoffs)
        await user.until(lambda: any("KEEP" in path.read_text() for path in folder.rglob("*.md")))
    assert not os.path.exists(Home.find().handoffs)


async def test_keys_act_on_its_host_and_not_here(monitor, there):
    process = AgentProcess("claude", os.getpid(), there.session, str(there.path), str(there.config), there.cwd)
    processes.save(there.home, process._replace(wakeable=True))
    async with monitor() as user:
        await user.sees("devbox:web")
        await user.press("h", "r", "g", *"why?", "enter")
        await user.sees("rotating", "x cancel")
        asked = records.load(there.home, there.session)
        assert (asked.goal, asked.review) == ("why?", True)
        await user.press("x")
        await user.sees("you cancelled it")
        await user.press("a")
        await user.sees("rotates by itself")
        await user.press("z")
        await user.sees("quiet until")
        await user.press("g")
        await user.sees("It runs on devbox")
    assert (
        processes.choices(there.home, there.session).automatic
        and attention.load(there.home, there.session).snoozed_until
    )
    assert not records.load(Home.find(), there.session) and not processes.choices(Home.find(), there.session).automatic


@pytest.mark.parametrize("in_its_view", [False, True])
async def test_it_is_held_and_ranked_on_its_host(monitor, there, devbox, in_its_view):  # noqa: F811
    def on_host():
        (agent,) = json.loads(devbox.run("status", "--json"))["sessions"]
        return agent["held"], agent["priority"]

    async def press(key, words, held, priority):
        await user.press(key)
        await user.sees(words)
        await user.until(lambda: (bool((agent := user.app.board.agents[0]).held), agent.priority) == (held, priority))

    devbox.run("setup", "--yes")
    async with monitor() as user:
        await user.sees("devbox:web")
        if in_its_view:
            await user.press("enter")
            await user.sees("Tasks")
        await press("p", "is held", True, "normal")
        await press("minus", "low priority", True, "low")
        assert on_host() == (True, "low")
        await press("p", "is released", False, "low")
        await press("plus", "normal priority", False, "normal")
        await press("plus", "high priority", False, "high")
        await press("v", f"pitboard resume {there.session[:8]}", False, "high")
    assert on_host() == (False, "high")
    assert processes.choices(Home.find(), there.session) == processes.AgentChoices()


async def test_its_wait_joins_the_queue_and_alerts_once(monitor, there, devbox, configure, tmp_path):  # noqa: F811
    told = tmp_path / "told"
    configure(f'{devbox.config}[alerts]\ndesktop = false\ncommand = "cat >> {told}"')
    devbox.home.mkdir(exist_ok=True)
    (devbox.home / "config.toml").write_text("[alerts]\ndesktop = false")
    there.register("busy")
    async with monitor() as user:
        await user.sees("devbox:web", "working")
        there.register("waiting", waitingFor="permission prompt", updatedAt=time.time() * 1000)
        await user.sees("1 needs you")
        await user.until(lambda: outbox.load(Home.find()).unsent)
        sender.run(Home.find())
        assert "◆ 1" in summary(Home.find(), user.app.board.config, time.time())
        there.register("busy")
        await user.until(lambda: not user.app.board.agents[0].attention)
    (alert,) = map(json.loads, told.read_text().splitlines())
    assert (alert["kind"], alert["session"], alert["title"]) == ("needs_you", there.session, "devbox:web needs you")
