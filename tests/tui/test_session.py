import os
import time

import pytest

from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.handoff.note import REQUIRED
from pitboard.providers.hooks import AgentProcess
from pitboard.session import detail
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.tui.drawing.calls import chart
from tests.logs import use


async def test_the_session_view_shows_its_parts_and_stays_live(monitor, live):
    log = live("Work")
    log.run("Read", "x" * 27_000, file_path="/home/dev/api/big.py")
    launch = log.run("Agent", subagent_type="Explore")
    outer = log.subagent("a1", "Explore", "outer job", launch["id"])
    log.subagent("a2", "Plan", "inner job", outer.run("Agent")["id"]).call()
    log.call(at=log.at + 4000, read=0, write=22_000)
    log.compact()
    log.call(read=0, write=9000)
    async with monitor(160, 90) as user:
        await user.press("enter")
        await user.sees("Context now", "fixed start", "Costliest task", "Heaviest items", "Read big.py", "~10k")
        await user.sees("Explore outer job", "▼ 1 compaction", "× 1 cache miss", "idle past the 1-hour", "cached input")
        log.call(use("Bash", command="make lint"))
        await user.sees("Bash make lint")
        await user.press("tab", "tab")
        await user.sees("6, latest first", "Bash make lint", "└─ ○ Plan inner job")


async def test_only_the_calls_on_screen_are_read_from_the_transcript(monitor, live, monkeypatch):
    log = live("Long")
    for number in range(2000):
        log.call(use("Bash", command=f"step {number}."))
    described, describe = set(), detail.describe_tool
    monkeypatch.setattr(detail, "describe_tool", lambda *facts: described.add(facts) or describe(*facts))
    async with monitor(60, 20) as user:
        await user.press("enter", "tab", "tab")
        await user.sees("step 1999.")
        await user.press("end")
        await user.sees("step 0.")
    assert len(described) < 100


@pytest.mark.parametrize("calls", [1, 7, 34, 35, 10_000])
def test_the_chart_keeps_its_spike_and_its_marks(calls):
    contexts = [1000] * (calls - 1) + [900_000]
    rows = ["".join(part.text for part in line) for line in chart(contexts, {calls - 1}, set(), 40, 4)]
    assert rows[0].startswith("900k") and rows[0].index("█") == rows[4].index("▼")
    assert max(map(len, rows)) <= 40


async def test_h_gives_a_handoff_to_read_edit_copy_and_save(monitor, live, tmp_path):
    live("Build the importer with token=hunter2hunter2")
    async with monitor(100, 60) as user:
        await user.press("h")
        await user.sees(*REQUIRED, "No live rotation", "pitboard setup")
        await user.press("e", *"note", "enter", "escape", "c")
        assert "\nnote\n" in user.app.clipboard and "hunter2" not in user.app.clipboard
        await user.press("s", "s")
        (saved,) = (tmp_path / "pitboard" / "handoffs").iterdir()
        assert saved.read_text() == user.app.clipboard


@pytest.mark.parametrize("leave", [("escape", "escape"), ("ctrl+q",)], ids=["back", "quit"])
async def test_leaving_keeps_edits(monitor, live, tmp_path, leave):
    live("Build the importer")
    async with monitor() as user:
        await user.press("h")
        await user.sees("Objective")
        await user.press("e", *"mine", *leave)
    assert "\nmine\n" in next((tmp_path / "pitboard" / "handoffs").iterdir()).read_text()


async def test_h_previews_and_asks_before_it_requests_a_rotation(monitor, live, monkeypatch):
    monkeypatch.setattr(background, "spawn", lambda *_: None)
    log, home = live("Work", read=200_000), Home.find()
    processes.save(
        home, AgentProcess("claude", os.getpid(), log.session, str(log.path), str(log.config), log.cwd, wakeable=True)
    )
    async with monitor() as user:
        await user.press("h")
        await user.sees("Context 201k → ~45k", "pays back in", "type /clear")
        await user.press("escape")
        assert records.load(home, log.session) is None
        await user.press("h", "r", "g", *"why?", "enter")
        await user.sees("rotating 1/4", "x cancel")
        asked = records.load(home, log.session)
        assert (asked.goal, asked.review, asked.extracted, asked.cause) == ("why?", True, False, "key")
        await user.press("x")
        await user.sees("you cancelled it")
        await user.press("a")
        await user.sees("rotates by itself")
    assert processes.choices(home, log.session).automatic is True


async def test_a_long_handoff_is_copied_trimmed_and_saved_whole(monitor, live, tmp_path):
    log = live("Work")
    for number in range(10):
        log.prompt(f"Request {number} " + f"Never break part {number}. " + "word " * 600)
        for part in range(40):
            log.run("Edit", file_path=f"/home/dev/api/some/deep/folder/module_{number}_{part}.py")
    async with monitor() as user:
        await user.sees("Work")
        await user.press("h")
        await user.sees("Objective")
        await user.press("c", "s")
        (saved,) = (tmp_path / "pitboard" / "handoffs").iterdir()
        assert len(user.app.clipboard) <= 10_000 < len(saved.read_text())


async def test_quitting_warns_once_of_edits_that_cannot_be_saved(monitor, live, tmp_path):
    live("Work")
    async with monitor() as user:
        (tmp_path / "pitboard" / "handoffs").touch()
        await user.press("h")
        await user.sees("Objective")
        await user.press("e", *"mine", "ctrl+q")
        await user.sees("Your edits are not saved")
        assert user.app.return_code is None
        await user.press("ctrl+q")
        assert user.app.return_code == 0


async def test_an_edited_handoff_comes_back_until_the_session_moves_on(monitor, live):
    log = live("Work")
    async with monitor() as user:
        await user.until(lambda: time.time() > log.at)
        await user.press("h")
        await user.sees("Objective")
        await user.press("e", *"mine", "escape", "escape", "h")
        await user.sees("mine", "Saved.")
        await user.press("escape")
        log.call(at=time.time() + 1)
        await user.sees("2 of 50")
        await user.press("h")
        await user.sees("Objective", "Save this")
        assert "mine" not in user.screen
