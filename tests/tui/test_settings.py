"""Changing the config from the monitor."""

from pitboard.ledger.read.happenings import setting_changes
from pitboard.ledger.workspace import Workspace
from tests.reports.histories import Talk


async def test_a_budget_is_checked_shown_and_saved(monitor, live, configure, tmp_path):
    configure("[budget]\nmodel_calls = 50  # mine\n")
    live("Fix it")
    async with monitor(44, 30) as user:
        await user.press("b")
        await user.sees("model_calls", "50 *", "8_000_000", "Calls in one conversation")
        await user.press("enter", "x", "enter")
        await user.sees("model_calls is 'x'")
        await user.press("backspace", "7", "enter")
        await user.sees("+model_calls = 7")
        assert user.app.board.config.budget.model_calls == 50
        await user.press("y")
        await user.sees("7 *")
        await user.press("down", "down", "enter", *"90k", "enter")
        await user.sees("+context_tokens = 90_000")
        await user.press("y", "d")
        await user.sees("-context_tokens = 90_000")
        await user.press("y", "escape")
        await user.sees("Fix it", "1 of 7")
    assert (tmp_path / "pitboard" / "config.toml").read_text() == "[budget]\nmodel_calls = 7  # mine\n"
    assert len(setting_changes(Workspace.open().refresh().ledger)) == 3


async def test_a_switch_and_a_choice_are_found_and_changed(monitor):
    async with monitor() as user:
        await user.press("b", "slash", *"plan.pace", "enter", "enter")
        await user.sees("+pace = true", "so that the plan lasts")
        await user.press("y", "slash", *"THEME", "enter", "enter")
        await user.sees('"dark"', '"light"')
        await user.press("j", "enter", "y")
        await user.until(lambda: user.app.theme == "light" and user.app.board.config.plan.pace)
        await user.press("slash", *"nothing such", "enter", "enter", "d")
        await user.sees("No setting matches")


async def test_a_users_text_stays_text_and_a_broken_file_is_named(monitor, configure):
    configure('alerts.command = "say [/b] 150k"\nplan.priority."~/[red]" = "low"')
    async with monitor(200) as user:
        await user.press("b", "slash", *"red]", "enter")
        await user.sees('"~/[red]"', '"low" *')
        await user.press("slash", *"alerts.command", "enter", "enter")
        await user.sees("say [/b] 150k")
        await user.press(*"true", "enter")
        await user.sees('+alerts.command = "true"')
        await user.press("n")
        configure("[budget]\nmodel_cals = 9")
        await user.sees("Settings", "Did you mean model_calls?")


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
