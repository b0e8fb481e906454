import time

import pytest

from pitboard.alerts import outbox, sender
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from pitboard.tui.app import terminal_title
from tests import hooking


def hook(log, event, **fields):
    payload = {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd, "hook_event_name": event}
    hooking.answer(payload | fields, {})


def asks(log, command):
    log.register("waiting", waitingFor="permission prompt")
    hook(log, "PermissionRequest", tool_name="Bash", tool_input={"command": command})


async def test_one_key_steps_through_those_that_wait_and_another_clears_a_mark(monitor, live, monkeypatch):
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *arguments: None)
    _, done, second, first = (live(f"Job {name}", name) for name in ("busy", "done", "second", "first"))
    done.register("idle")
    hook(done, "Stop", last_assistant_message="It is written.")
    asks(first, "npm install")
    asks(second, "make")
    async with monitor(160, 40) as user:
        await user.sees("2 need you", "allow Bash npm install?", "It is written.")
        assert terminal_title("Pitboard", user.app.board) == "(3) Pitboard"
        board, visited = user.app.screen, []
        for _ in range(4):
            await user.press("n")
            visited.append(board.agent.project)
        assert visited == ["first", "second", "done", "first"]
        await user.press("m")
        await user.sees("keeps its mark until it goes on", "2 need you")
        await user.press("n", "n", "enter", "escape")
        await user.until(lambda: terminal_title("Pitboard", user.app.board) == "(2) Pitboard")
        assert board.agent.project == "done"


async def test_a_sent_alert_rings_once(monitor, live):
    log = live("Work")
    async with monitor() as user:
        bells = []
        user.app.bell = lambda: bells.append(1)
        asks(log, "make")
        await user.until(lambda: outbox.load(Home.find()).unsent)
        sender.take_due(Home.find(), time.time())
        await user.until(lambda: bells)
        log.call()
        await user.sees("2 of 50")
        assert bells == [1]


async def test_no_key_acts_on_an_agent_that_is_off_the_screen(monitor, live, transcript):
    old = transcript(at=1_767_225_600)
    old.prompt("Old work")
    old.call()
    async with monitor(44, 14) as user:
        await user.sees("Old work")
        await user.press("down")
        for number in range(12):
            live(f"Job {number:02}")
        await user.sees("12 working")
        board = user.app.screen
        assert "Old work" not in user.screen and board.agent.title in user.screen
        board.query_one("#agents").scroll_end(animate=False)
        await user.until(lambda: "▌" not in user.screen)
        await user.press("h")
        assert user.app.screen is board


async def test_eight_agents_at_44_columns_show_their_figures_under_the_meters(monitor, transcript, claude):
    for number in range(8):
        log = transcript(cwd=f"/home/dev/app{number}", at=time.time() - 20)
        log.prompt("Work", gitBranch=f"fix/{number}")
        log.call(read=100_000 + number * 1000, gitBranch=f"fix/{number}")
        log.register()
    resets_at = time.time() + 7200
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, resets_at, 40, time.time())])
    async with monitor(44, 24) as user:
        await user.sees(f"40% resets {time.strftime('%H:%M', time.gmtime(resets_at))}")
        for number in range(8):
            (line,) = (line for line in user.screen.split("\n") if f"● app{number} · fix/{number}" in line)
            assert line.split()[-2:] == [f"{101 + number}k", "1/50"] and "/h" in line


@pytest.mark.parametrize(("percent", "budget_colour", "plan_colour"), [(60, "red", "green"), (93, "yellow", "red")])
def test_a_nearly_spent_plan_outranks_a_budget(live, claude, workspace, percent, budget_colour, plan_colour):
    from pitboard.board.snapshot import Snapshots
    from pitboard.tui.drawing import agent as pieces
    from pitboard.tui.drawing.header import header

    live("Work", read=600_000)
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, time.time() + 7200, percent, time.time())])
    board = Snapshots(workspace()).board()
    assert pieces.colour(board.agents[0], board) == budget_colour
    assert [str(part.style) for line in header(board, 80) for part in line if "■" in part.text] == [plan_colour]
