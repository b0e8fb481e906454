"""The keys that hold an agent, rank it, cap its task and turn pacing on."""

import time

from pitboard.control.pacing import presence
from pitboard.support.home import Home


async def test_a_key_holds_the_selected_agent_and_releases_it(monitor, live, pitboard):
    pitboard("setup", "--yes")
    live("Mend the retry")
    async with monitor() as user:
        await user.sees("Mend the retry")
        await user.press("p")
        await user.sees("‖ held")
        assert user.app.board.agents[0].held
        await user.press("p")
        await user.until(lambda: "‖ held" not in user.screen)
        assert not user.app.board.agents[0].held


async def test_without_the_hooks_the_key_says_why_it_cannot_hold(monitor, live):
    live("Mend the retry")
    async with monitor(width=160) as user:
        await user.sees("Mend the retry")
        await user.press("p")
        await user.sees("cannot be held")
        assert not user.app.board.agents[0].held


async def test_keys_step_through_the_priorities_and_stop_at_the_ends(monitor, live):
    live("Mend the retry")
    async with monitor() as user:
        await user.sees("Mend the retry")
        for key, priority in (("plus", "high"), ("plus", "high"), ("minus", "normal"), ("minus", "low")):
            await user.press(key)
            await user.until(lambda priority=priority: user.app.board.agents[0].priority == priority)
        await user.sees("low")


async def test_a_key_turns_pacing_on_and_off(monitor, live):
    live("Mend the retry")
    async with monitor() as user:
        await user.press("P")
        await user.sees("Pacing is on")
        await user.until(lambda: user.app.board.config.plan.pace)
        await user.press("P")
        await user.until(lambda: not user.app.board.config.plan.pace)


async def test_any_key_tells_pacing_that_the_person_is_there(monitor):
    async with monitor() as user:
        assert not presence.is_there(Home.find(), time.time())
        await user.press("j")
        await user.until(lambda: presence.is_there(Home.find(), time.time()))


async def test_a_key_gives_the_agent_a_task_budget_of_its_own(monitor, live, pitboard):
    pitboard("setup", "--yes")
    live("Mend the retry")
    async with monitor(width=40) as user:
        await user.sees("Mend the retry")
        await user.press("B", *"ten", "enter")
        await user.sees("budget.task_percent is")
        await user.press(*["backspace"] * 3, *"10%", "down", "down", *"hold", "enter")
        await user.until(lambda: user.app.board.agents[0].task_budget == (10, None, "hold"))
        await user.press("B", "delete", "enter")
        await user.until(lambda: user.app.board.agents[0].task_budget == (None, None, "hold"))
