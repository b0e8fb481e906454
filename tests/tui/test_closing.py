"""A screen may close at any moment, whatever it is waiting for."""

import asyncio
import threading
import time

import pytest
from textual.widget import Widget
from textual.widgets import Input, OptionList

from pitboard.tui.screens.reports import HistoryTab
from tests.reports.histories import Talk


class LastToLeave(Widget):
    """Lets the screen's work end once its tab has gone, but before the screen has."""

    def __init__(self, tab, may_end):
        super().__init__()
        self.tab, self.may_end = tab, may_end
        self.has_left = False

    async def on_unmount(self):
        while self.tab.parent:
            await asyncio.sleep(0.01)
        self.may_end.set()
        while any(worker.group == self.tab.TITLE and not worker.is_finished for worker in self.workers):
            await asyncio.sleep(0.01)
        self.has_left = True


@pytest.mark.parametrize("fails", [False, True])
async def test_a_page_that_is_ready_as_its_screen_closes_is_dropped(monitor, transcript, monkeypatch, fails):
    may_end = threading.Event()

    def build(tab, workspace, scope):
        may_end.wait(20)
        if fails:
            raise OSError("The disk is full.")
        return "The page"

    monkeypatch.setattr(HistoryTab, "build", build)
    Talk(transcript(at=time.time() - 3600)).work(10)
    async with monitor() as user:
        await user.until(lambda: user.app.board.has_history)
        await user.press("w", "tab")
        await user.sees("[History]", "Working it out")
        last = LastToLeave(user.app.screen.tab, may_end)
        await user.app.screen.mount(last)
        await user.press("escape")
        await user.until(lambda: last.has_left)
        await user.press("w")
        await user.sees("[Why]")
        assert "disk is full" not in user.screen


async def test_a_letter_that_reaches_the_palette_after_esc_starts_no_search(monitor, live, monkeypatch):
    live("Fix the login")
    async with monitor() as user:
        await user.press("ctrl+p")
        await user.sees("key: ")
        palette, searches = user.app.screen, []
        monkeypatch.setattr(palette, "_gather_commands", searches.append)
        await user.press("a")
        await user.until(lambda: searches)
        palette.post_message(Input.Changed(palette.query_one(Input), "ab"))
        palette.dismiss()
        await user.until(lambda: not palette.is_running)
        assert searches == ["a"]


async def test_a_choice_that_reaches_the_palette_after_esc_is_dropped(monitor, live):
    live("Fix the login")
    async with monitor() as user:
        board = user.app.screen
        await user.press("ctrl+p")
        await user.sees("key: ")
        palette = user.app.screen
        choices = palette.query_one(OptionList)
        palette.post_message(OptionList.OptionSelected(choices, choices.get_option_at_index(0), 0))
        palette.dismiss()
        await user.until(lambda: not palette.is_running)
        assert user.app.screen_stack == [board]
