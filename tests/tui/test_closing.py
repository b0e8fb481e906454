"""A screen may close at any moment, whatever it is waiting for."""

import asyncio
import threading
import time
from functools import partial

import pytest
from textual import events
from textual.widget import Widget
from textual.widgets import Input, OptionList, TextArea

from pitboard.tui.screens.reports import HistoryTab
from tests.reports.histories import Talk


def mouse(kind, x, y):
    return kind(None, x, y, delta_x=0, delta_y=0, button=1, shift=False, meta=False, ctrl=False)


async def open_palette(user):
    await user.press("ctrl+p")
    await user.sees("key: ")
    return user.app.screen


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
        palette = await open_palette(user)
        searches = []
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
        palette = await open_palette(user)
        choices = palette.query_one(OptionList)
        palette.post_message(OptionList.OptionSelected(choices, choices.get_option_at_index(0), 0))
        palette.dismiss()
        await user.until(lambda: not palette.is_running)
        assert user.app.screen_stack == [board]


async def test_a_double_click_beside_the_palette_closes_only_the_palette(monitor, live):
    live("Fix the login")
    async with monitor() as user:
        board = user.app.screen
        palette = await open_palette(user)
        for kind in [events.MouseDown, events.MouseUp] * 2:
            await user.app.on_event(mouse(kind, 0, 0))
        await user.until(lambda: not palette.is_running)
        assert user.app.screen_stack == [board]


async def test_a_click_on_an_editor_that_has_just_gone_does_nothing(monitor, live):
    live("Fix the login")
    async with monitor() as user:
        await user.app.screen.mount(editor := TextArea("Next steps"), before=0)
        await user.sees("Next steps")
        place = editor.content_region.offset
        with user.app.batch_update():  # The next frame waits.
            await editor.remove()
            await user.app.on_event(mouse(events.MouseDown, *place))
        await user.press("w")
        await user.sees("[Why]")


@pytest.mark.parametrize("opener", ["question_mark", "ctrl+p"])
async def test_a_key_chosen_from_a_list_is_not_run_once_its_screen_has_gone(monitor, transcript, monkeypatch, opener):
    Talk(transcript(at=time.time() - 3600)).work(10)
    async with monitor() as user:
        await user.until(lambda: user.app.board.has_history)
        await user.press("w")
        await user.sees("[Why]")
        reports, put_off = user.app.screen, []
        await user.press(opener)
        await user.sees("Look at another stretch of time")
        with monkeypatch.context() as patch:
            patch.setattr(user.app, "call_later", lambda *call: put_off.append(partial(*call)))
            await user.click("Look at another stretch of time")
            await user.until(lambda: put_off)
        period = reports.tab.period
        await user.press("escape")
        await user.until(lambda: not reports.is_attached)
        for call in put_off:
            user.app.call_later(call)
        await user.press("w")
        await user.sees("[Why]")
        assert reports.tab.period == period
