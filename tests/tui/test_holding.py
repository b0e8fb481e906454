"""The keys that hold an agent and rank it."""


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
