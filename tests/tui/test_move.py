import shlex
import time

import pytest

from pitboard.handoff import store
from pitboard.support import background


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def install(*programs):
        for program in programs:
            (tmp_path / "bin" / program).touch(0o755)

    return install


def spend(log):
    log.call(f"Claude AI usage limit reached|{int(time.time()) + 900}", model="<synthetic>", isApiErrorMessage=True)


async def test_a_spent_plan_offers_the_other_tools_and_gives_the_command(monitor, live, installed):
    installed("claude", "opencode", "copilot")
    log = live("Mend the parser")
    async with monitor() as user:
        await user.sees("Mend the parser")
        assert "moves it" not in user.screen
        spend(log)
        await user.sees("v moves it to OpenCode or Copilot CLI")
        await user.press("v", "down", "enter")
        await user.sees("Run this in a terminal")
        *command, path = shlex.split(user.app.clipboard)
        assert command == [background.SCRIPT, "resume", "--agent", "copilot"]  # Pitboard is not on this PATH.
        assert store.read(path).about["session"] == log.session


async def test_nothing_is_offered_where_no_other_tool_is_installed(monitor, live, installed):
    installed("claude")
    spend(live("Mend the parser"))
    async with monitor() as user:
        await user.sees("limit reached")
        assert "moves it" not in user.screen
        await user.press("v")
        await user.sees("No other coding tool")
