import asyncio
import re
import time

import pytest
from rich.cells import cell_len

from pitboard.ledger.workspace import Workspace
from pitboard.tui.app import Monitor
from tests.reports.histories import Talk
from tests.tui.conftest import User

ODD = "[/x] [bold]名前 \x1b]0;title\x07 " + "long " * 30


@pytest.fixture(autouse=True)
def history(talk):
    agent = talk(cwd="/dev/[red]api", at=time.time() - 20_000).task(90, ODD).call(wait=4000)
    agent.skill(ODD, 100)
    agent.hook(ODD, 100)
    agent.tool("Agent", subagent_type=ODD)
    Talk(agent.log.subagent("a1", ODD)).work(2, model=ODD)
    agent.rotate().task(2)


@pytest.mark.parametrize("width", [40, 80, 160])
@pytest.mark.parametrize(
    "command",
    [["why"], ["why", "--all"], ["replay"], ["compare"], ["report"], ["report", "--by", "session"]],
    ids=" ".join,
)
def test_pages_fit_and_cut_no_figure(pitboard, monkeypatch, command, width):
    monkeypatch.setenv("COLUMNS", str(width))
    page = pitboard(*command)
    assert "$" in page and "\x1b" not in page
    for line in page.splitlines():
        assert cell_len(line) <= width and not line.endswith(" ")
        assert not re.search(r"\$[\d,.]*…", line)


def test_users_words_stay_text(pitboard):
    assert "[red]api · [/x] [bold]名前" in pitboard("why")


@pytest.mark.parametrize("width", [40, 160])
def test_the_monitors_screens(width):
    async def look():
        async with Monitor(Workspace.open().refresh()).run_test(size=(width, 60)) as pilot:
            user = User(pilot)
            await user.press("w")
            await user.sees("[week]", "The last 7 days", "What to change")
            await user.press("e")
            await user.sees("Heaviest sessions", "■")
            await user.press("p")
            await user.sees("[5h]", "Since ")
            await user.press("escape", "y")
            await user.sees("Cost by day", "█", "Cost by model", "Cost by project", "[red]api")

    asyncio.run(look())
