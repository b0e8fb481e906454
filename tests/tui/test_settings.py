"""Changing the config from the monitor."""

from tests.reports.histories import Talk


async def test_a_budget_is_checked_shown_and_saved(monitor, live, configure, tmp_path):
    configure("[budget]\nmodel_calls = 50  # mine\n")
    live("Fix it")
    async with monitor(44, 30) as user:
        await user.press("b")
        await user.sees("model_calls", "8_000_000")
        await user.press("x", "enter")
        await user.sees("whole")
        await user.press("backspace", "7", "down", "down", "9", "0", "k", "enter")
        await user.sees("+model_calls = 7", "+context_tokens = 90_000")
        assert user.app.board.config.budget.model_calls == 50
        await user.press("y")
        await user.until(lambda: user.app.board.config.budget.model_calls == 7)
        await user.sees("Fix it")
    assert "model_calls = 7  # mine" in (tmp_path / "pitboard" / "config.toml").read_text()


async def test_one_key_applies_what_replay_recommends(monitor, transcript, tmp_path):
    Talk(transcript()).work(120, result=2500)
    async with monitor() as user:
        await user.until(lambda: user.app.board.has_history)
        await user.press("r")
        await user.sees("Rotating would have changed the cost by −", "apply")
        await user.press("a")
        await user.sees('+action = "rotate"')
        await user.press("n")
        await user.sees("Rotating would have changed the cost by −")
        assert not (tmp_path / "pitboard" / "config.toml").exists()
        await user.press("a", "y")
        await user.until(lambda: user.app.board.config.budget.action == "rotate")
