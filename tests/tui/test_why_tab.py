"""The Why tab's keys."""

import time

from tests.reports.histories import Talk

FILE = '{"theme": "dark"}\n'


async def test_a_key_applies_an_action_after_a_preview_and_another_undoes_it(monitor, transcript, claude):
    Talk(transcript(at=time.time() - 3600)).work(10)
    (settings := claude / "settings.json").write_text(FILE)
    async with monitor(height=40) as user:
        await user.until(lambda: user.app.board.has_history)
        await user.press("w")
        await user.sees("Make Sonnet the default", "press 1")
        await user.press("3", "u", "1")
        await user.sees('+{"theme": "dark", "model": "sonnet"}')
        await user.press("n")
        await user.sees("press 1")
        assert settings.read_text() == FILE
        await user.press("1", "y")
        await user.sees("Last change", "Predicted −50%. Too early to tell")
        assert "sonnet" in settings.read_text() and "press 1" not in user.screen
        await user.press("u")
        await user.sees("Undo: Make Sonnet")
        await user.press("y")
        await user.sees("Undone: Make Sonnet", "press 1")
        assert settings.read_text() == FILE
