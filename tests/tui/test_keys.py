"""The help, the bottom bar and the tabs of the reports screen."""

from tests.reports.histories import Talk


def bar(user):
    return user.screen.split("\n")[-1]


def snoozed(user):
    return [agent.title for agent in user.app.board.agents if agent.snoozed_until]


async def test_help_starts_with_the_selected_agent_and_enter_runs_a_row(monitor, live):
    live("First")
    live("Second")
    async with monitor(100, 60) as user:
        await user.click("Second")
        await user.press("question_mark")
        headings = ("api · Second", "Rotating", "Pacing", "Where the plan went", "This screen", "Anywhere")
        await user.sees(*headings)
        assert sorted(headings, key=user.screen.index) == list(headings)
        await user.press("down", "down", "down", "enter")
        await user.until(lambda: snoozed(user) == ["Second"])
        await user.press("question_mark")
        await user.click("History: charts")
        await user.sees("[History]")


async def test_help_does_not_run_a_key_on_another_agent_than_it_named(monitor, live, claude):
    live("First")
    async with monitor() as user:
        await user.sees("First")
        await user.press("e", "e", "question_mark", "down", "down", "down")
        for entry in claude.glob("sessions/*.json"):
            entry.unlink()
        live("Second")
        await user.until(lambda: [agent.title for agent in user.app.board.agents] == ["Second"])
        await user.press("enter")
        await user.sees("no longer selected")
        assert not snoozed(user)


async def test_help_with_no_agent_starts_with_what_can_be_done(monitor):
    async with monitor() as user:
        await user.press("question_mark")
        await user.sees("Where the plan went")
        assert "Rotating" not in user.screen


async def test_the_bar_has_the_few_keys_that_suit_the_moment(monitor, live):
    live("Work")
    async with monitor(200) as user:
        await user.until(lambda: "enter open" in bar(user))
        assert bar(user).strip() == "i set up  h handoff  p hold  enter open  w why  ? help"
        await user.press("slash", *"work")
        await user.until(lambda: "enter keep" in bar(user))
        await user.press("enter")
        await user.click("esc clear ")
        await user.until(lambda: "Only" not in user.screen)


async def test_each_key_opens_its_tab_of_one_screen(monitor, live):
    live("Work")
    async with monitor(40) as user:
        for key, title in {"w": "Why", "y": "History", "r": "Replay", "u": "Audit"}.items():
            await user.press(key)
            await user.sees(f"[{title}]", "Why", "History", "Replay", "Audit")
            await user.press("escape")
        await user.sees("Work")


async def test_a_tab_keeps_its_period_and_has_its_own_keys(monitor, transcript):
    Talk(transcript()).work(120, result=2500)
    async with monitor() as user:
        await user.until(lambda: user.app.board.has_history)
        await user.press("y", "p")
        await user.sees("[History]", "[90d]")
        await user.press("tab")
        await user.sees("[Replay]", "[30d]", "a apply")
        await user.press("question_mark")
        await user.sees("Show the recommended change")
        await user.press("escape", "left")
        await user.sees("[History]", "[90d]")
        await user.until(lambda: "a apply" not in bar(user))
        await user.click("Audit")
        await user.sees("[Audit]")
        await user.press("right")
        await user.sees("[Why]")
