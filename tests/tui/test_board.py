import json
import shutil

import pytest

from pitboard.control import processes
from pitboard.support.home import Home
from tests.logs import use


async def test_a_pane_appears_moves_with_each_call_and_warns(monitor, live, configure):
    configure("[budget]\nmodel_calls = 10\ncontext_tokens = 0\nwarn_at = 0.3")
    async with monitor() as user:
        log = live("Fix retry backoff")
        await user.sees("api", "Fix retry backoff", "1 of 10", "21k")
        log.call(use("Bash", command="pytest -x"), read=600_000)
        await user.sees("2 of 10", "601k", "Bash pytest -x")
        assert "▲" not in user.screen
        for count in (3, 4):
            log.call(read=600_000)
            await user.sees(f"{count} of 10", "rotating saves ~$")
        await user.press("z")
        await user.sees("snoozed until")


async def test_with_no_transcripts_it_says_where_it_looked_and_offers_the_demo(monitor, tmp_path):
    async with monitor(200) as user:
        await user.sees("No transcripts yet", str(tmp_path / "claude" / "projects"), "d demo")
        await user.press("enter", "h", "g", "a", "z", "x", "down", "d")
    assert user.app.wants_demo


async def test_the_order_holds_under_a_finger_and_the_selection_follows_its_agent(monitor, live):
    first, second = live("First", read=90_000), live("Second", read=50_000)
    async with monitor() as user:
        await user.press("s", "s", "s", "right")
        board = user.app.screen
        assert (board.arrangement.order, board.agent.id) == ("context", second.session)
        second.call(read=150_000)
        await user.sees("151k")
        assert user.screen.index("First") < user.screen.index("Second")
        board.arrangement.touch(float("-inf"))
        first.call(read=91_000)
        await user.until(lambda: user.screen.index("Second") < user.screen.index("First"))
        assert board.agent.id == second.session


async def test_filter(monitor, live):
    live("Checkout form", "web")
    live("Fix retry backoff")
    async with monitor() as user:
        await user.press("slash", *"retry h", "backspace", "backspace", "enter")
        await user.sees("Only “retry”", "Fix retry")
        assert "Checkout" not in user.screen
        await user.press("slash", "z")
        await user.sees("No agent matches")
        await user.press("escape")
        await user.sees("Checkout", "Fix retry")


async def test_ended_sessions_are_listed_and_can_be_hidden(monitor, transcript):
    log = transcript(at=1_767_225_600)
    log.prompt("Old work")
    log.call()
    async with monitor() as user:
        await user.sees("No agent is running", "Old work")
        await user.press("e", "e")
        await user.until(lambda: "Old work" not in user.screen)


async def test_the_mouse_selects_opens_and_presses_keys(monitor, live):
    live("First")
    second = live("Second")
    async with monitor() as user:
        await user.click("Second")
        assert user.app.screen.agent.id == second.session
        await user.click("Second", times=2)
        await user.click("esc back")
        await user.click("? help")
        await user.sees("Snooze the agent's warnings", "Jump to the agent's terminal", "esc back")


async def test_many_agents_become_rows_and_each_can_be_reached_at_40_columns(monitor, live):
    for number in range(25):
        live(f"Job {number:02}")
    async with monitor(40, 20) as user:
        await user.sees("Job 00", "Job 03", "1/50")
        await user.press(*["down"] * 24)
        await user.sees("▌● api · Job 24")


@pytest.mark.parametrize("size", [(40, 10), (24, 6), (20, 4), (250, 70)])
async def test_every_screen_opens_at_any_size_and_shows_others_text_as_text(monitor, live, size):
    log = live("[/tmp/x] [b]\x1b]0;owned\x07 日本語 🎉" + "long" * 50, "[red]")
    log.run("Bash", "[/]", failed=True, command="echo [/oops] \x1b[2J")
    log.subagent("a1", "[/kind]", "[/what]\x1b[2J").call(model="[/model]\x1b[2J")
    log.call(use("[/tool]\x1b[2J"), model="[/model]\x1b[2J", effort="\x1b[2J")
    async with monitor(*size) as user:
        for keys in (["z"], ["enter"], ["enter", "tab"], ["h"], ["w"], ["y"], ["u"], ["i"], ["question_mark"], ["t"]):
            await user.press(*keys)
            await user.app.workers.wait_for_complete()
            await user.pilot.pause()
            assert "\x1b" not in user.screen and "\x07" not in user.screen
            await user.press("escape")
        await user.sees("needs 24×6" if size == (20, 4) else "[red]" if size[0] > 24 else "3/50")


async def test_set_up_is_offered_shown_and_made(monitor, live, claude):
    live("Work")
    async with monitor() as user:
        await user.sees("press i to set up")
        await user.press("i")
        await user.sees("They tell Pitboard which agent needs you", "d diff")
        assert '"SessionStart"' not in user.screen
        await user.press("d")
        await user.sees('"SessionStart"', "d summary")
        assert not (claude / "settings.json").exists()
        await user.press("y")
        await user.sees("No plan reading")
    assert "statusLine" in json.loads((claude / "settings.json").read_text())


async def test_automatic_rotation_is_refused_with_the_reason(monitor, live):
    log = live("Work")
    async with monitor() as user:
        await user.press("a")
        await user.sees("cannot be rotated")
    assert processes.choices(Home.find(), log.session).automatic is None


async def test_an_edit_of_the_config_applies_at_once_and_a_bad_one_keeps_the_last(monitor, live, configure):
    live("Work")
    async with monitor(200) as user:
        configure("[budget]\nmodel_calls = 70")
        await user.sees("1 of 70")
        configure("[budget]\nmodel_cals = 9")
        await user.sees("Did you mean model_calls?", "1 of 70")


async def test_skipped_lines_show_and_a_deleted_transcript_stops_nothing(monitor, live, claude):
    log = live("Work")
    async with monitor() as user:
        log.write(b"{broken\n")
        await user.sees("1 malformed")
        shutil.rmtree(claude / "projects")
        await user.press("h")
        await user.sees("cannot be read")
        await user.press("e", "s", "escape")
        await user.sees("1 of 50")


async def test_the_filter_finds_a_session_older_than_those_listed(monitor, transcript):
    for number in range(105):
        log = transcript(at=1_767_225_600 + number * 60)
        log.prompt("Routine" if number else "Ancient ÉTUDE")
        log.call()
    async with monitor() as user:
        await user.sees("Routine")
        await user.press("slash", *"étude")
        await user.sees("Ancient")


async def test_help_lists_a_key_only_for_what_it_does_on_that_screen(monitor, live):
    live("Work")
    async with monitor() as user:
        await user.press("w", "question_mark")
        await user.sees("Back; so does q")
        assert "Quit" not in user.screen


async def test_the_command_palette_runs_keys_and_opens_agents(monitor, live):
    live("First")
    live("Second [/x]")
    async with monitor() as user:
        await user.sees("Second")
        await user.press("ctrl+p", *"second")
        await user.sees("Open api · Second")
        await user.until(lambda: "Light or dark" not in user.screen)
        await user.press("enter")
        await user.sees("Costliest", "Second [/x]")
        await user.press("ctrl+p", *"light or")
        await user.until(lambda: "Light or dark" in user.screen and "Sort by" not in user.screen)
        await user.press("enter")
        await user.until(lambda: user.app.theme == "light")


async def test_text_on_a_page_can_be_selected_and_copied(monitor, live):
    live("Work")
    async with monitor() as user:
        await user.press("enter")
        await user.sees("Costliest")
        y = next(y for y, line in enumerate(user.screen.split("\n")) if "Costliest" in line)
        await user.pilot.mouse_down(offset=(1, y))
        await user.pilot.hover(offset=(10, y))
        await user.pilot.mouse_up(offset=(10, y))
        await user.press("ctrl+c")
        assert user.app.clipboard.startswith("Costliest") and user.app.return_code is None
