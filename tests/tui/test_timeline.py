"""The timeline's screen, and the board's offer of it."""

import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from pitboard.control.pacing import presence
from pitboard.ledger.workspace import Workspace
from pitboard.support.home import Home
from pitboard.tui.app import Monitor
from tests.network.conftest import devbox, machine, server  # noqa: F401
from tests.tui.conftest import User

HOUR = 3600


def three_tasks(log, began):
    for number, word in enumerate(("FIRST", "SECOND", "THIRD")):
        log.prompt(f"Do the [/b] {word.lower()} thing", at=began + 600 * number)
        for step in range(40):
            log.run("Bash", command=f"make {step}")
        log.call(f"{word}-REPLY")


def selected(user):
    return " ".join(line for line in user.screen.split("\n") if line.startswith("▌"))


class Clock:
    def __init__(self, ahead=0):
        self.ahead = ahead

    def __call__(self):
        return time.time() + self.ahead


@asynccontextmanager
async def opened(clock):
    async with Monitor(replace(Workspace.open(), clock=clock)).run_test(size=(100, 30)) as pilot:
        user = User(pilot)
        await user.until(lambda: user.app.board.looked_in)
        yield user


async def later(user, clock, seconds):
    """Move the clock on, and wait until the board has looked at what happened, if it means to."""
    clock.ahead += seconds
    user.app.feed.refresh()
    await user.until(lambda: user.app.board.now > clock() - 30)
    await user.pilot.pause(0.1)
    await user.app.workers.wait_for_complete()
    await user.pilot.pause()


@pytest.mark.parametrize("width", [40, 100])
async def test_a_row_opens_its_session_at_that_place(monitor, transcript, width):
    three_tasks(transcript(), time.time() - 3 * HOUR)
    async with monitor(width) as user:
        await user.press("l")
        await user.sees("Timeline", "3 tasks finished", "api · Do the [/b] first")
        await user.press("down", "down", "down", "up", "enter")
        await user.until(lambda: "SECOND-REPLY" in selected(user))
        await user.press("escape")
        await user.sees("Timeline")
        await user.press("up", "up", "enter")
        await user.until(lambda: "FIRST-REPLY" in selected(user))


async def test_a_row_opens_its_task_after_the_log_has_gone(monitor, transcript, pitboard):
    three_tasks(log := transcript(), time.time() - 3 * HOUR)
    pitboard("ingest")
    log.path.unlink()
    async with monitor() as user:
        await user.press("l")
        await user.sees("3 tasks finished")
        await user.press("down", "enter")
        await user.sees("Tasks")
        await user.until(lambda: "▾ 2" in selected(user))


async def test_the_period_changes(monitor, transcript):
    three_tasks(transcript(), time.time() - 50 * HOUR)
    async with monitor() as user:
        await user.press("l")
        await user.sees("[24h]", "Nothing happened")
        await user.press("enter", "down", "p")
        await user.sees("[7d]", "3 tasks finished")


async def test_the_board_offers_it_after_an_hour_until_it_is_opened(transcript):
    three_tasks(transcript(), time.time() - 5 * HOUR)
    clock = Clock(-2 * HOUR)
    async with opened(clock) as user:
        await user.press("down")
        three_tasks(transcript(cwd="/home/dev/web"), clock() + 60)
        await user.sees("web")
        await later(user, clock, 0.9 * HOUR)
        assert "While you were away" not in user.screen
        await later(user, clock, 0.2 * HOUR)
        await user.sees("While you were away: 3 finished  l timeline")
        await user.press("down")
        await user.sees("While you were away")
        await user.press("l")
        await user.sees("[away]", "3 tasks finished", "web · ")
        assert "api · " not in user.screen
        await user.press("escape")
        await user.until(lambda: "Timeline" not in user.screen)
        assert "While you were away" not in user.screen


async def test_there_is_no_offer_if_nothing_happened(transcript):
    three_tasks(transcript(), time.time() - 5 * HOUR)
    clock = Clock(-2 * HOUR)
    async with opened(clock) as user:
        await later(user, clock, 2 * HOUR)
        assert "While you were away" not in user.screen


async def test_the_offer_covers_the_time_when_the_monitor_was_closed_and_ends_after_the_return(transcript):
    async with opened(Clock()) as user:
        await user.press("down")
        await user.until(lambda: presence.last_key_at(Home.find()))
    three_tasks(transcript(), time.time() + HOUR)
    clock = Clock(8 * HOUR)
    async with opened(clock) as user:
        await user.sees("While you were away: 3 finished")
        await user.press("down")
        await later(user, clock, 601)
        assert "While you were away" not in user.screen


async def test_a_row_of_another_host_opens_there(monitor, devbox):  # noqa: F811
    three_tasks(devbox.transcript(cwd="/srv/web"), time.time() - 9 * HOUR)
    for _ in range(6):  # These push it off the board.
        devbox.transcript(cwd="/srv/other", at=time.time() - 5 * HOUR).call()
    async with monitor() as user:
        await user.sees("devbox:other")
        await user.press("l")
        await user.sees("Timeline", "devbox:web")
        await user.press("down", "enter")
        await user.until(lambda: "SECOND-REPLY" in selected(user))
        await user.press("escape")
        await user.sees("Timeline")
