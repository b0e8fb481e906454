import pytest

from pitboard.parsers import lines
from tests.logs import use


@pytest.fixture
def log(live):
    """Three tasks, of which the second is the dearest and has a subagent."""
    log = live("Mend the [/tmp/x] parser")
    log.prompt("Survey the lexer")
    log.run("Edit", file_path="/home/dev/api/lex.py", old_string="old_rule", new_string="new_rule")
    launch = log.run("Agent", "found it", subagent_type="Explore", description="outer job")
    child = log.subagent("a1", "Explore", "outer job", launch["id"])
    child.run("Grep", "a line\n" * 90 + "the quokka line\n", pattern="token_re", call={"output": 90_000})
    log.at = child.at
    log.call("Shall I write the docs?")
    log.prompt("yes")
    log.run("Bash", "x\n" * 3000 + "LAST token=hunter2hunter2", command="make docs")
    log.call("All done")
    return log


def at_cursor(user):
    return " ".join(line for line in user.screen.split("\n") if line.startswith("▌"))


@pytest.mark.parametrize("width", [40, 80, 160])
async def test_the_first_screen_says_what_was_asked_what_cost_most_and_what_fills_the_context(monitor, log, width):
    async with monitor(width, 40) as user:
        await user.press("enter")
        await user.sees("Mend the [/tmp/x]", "yes ← Shall I", "Costliest", "#2: Survey", "1 subagent", "fixed start")


async def test_a_task_opens_to_diffs_and_to_a_subagents_own_steps(monitor, log):
    async with monitor(100, 50) as user:
        await user.press("enter")
        await user.sees("Survey the lexer")
        await user.press("dollar_sign")
        await user.click("Edit lex.py", times=2)
        await user.sees("-old_rule", "+new_rule", "result")
        await user.click("Explore outer job", times=2)
        await user.sees("Grep token_re")
        await user.press("left", "left")
        await user.until(lambda: "lex.py" not in user.screen and "Survey" in at_cursor(user))


async def test_it_follows_the_end_until_the_user_moves_away(monitor, log):
    async with monitor(100, 24) as user:
        await user.press("enter")
        await user.until(lambda: "All done" in at_cursor(user))
        log.prompt("One more thing")
        log.call("Here it is")
        await user.until(lambda: "Here it is" in at_cursor(user))
        await user.press("home")
        log.prompt("And another")
        log.call()
        await user.sees("5 tasks")
        assert "Mend the" in at_cursor(user)


async def test_the_biggest_result_is_a_key_away_and_is_copied_masked(monitor, log):
    async with monitor() as user:
        await user.press("enter")
        await user.sees("All done")
        await user.press("b")
        await user.until(lambda: "Bash make docs" in at_cursor(user))
        await user.press("c")
        assert user.app.clipboard.startswith("make docs\n\nx\n") and user.app.clipboard.endswith("LAST token=[masked]")


@pytest.mark.parametrize("keys", [("enter", "slash"), ("f",)], ids=["in the session", "from the board"])
async def test_a_match_opens_at_its_place(monitor, log, keys):
    async with monitor() as user:
        await user.press(*keys, *"quokka", "enter")
        await user.sees("1 match", "the quokka line")
        await user.press("enter")
        await user.until(lambda: "│ the quokka line" in at_cursor(user))


async def test_n_goes_through_the_matches(monitor, log):
    async with monitor() as user:
        await user.press("enter", "slash", *"docs", "enter")
        await user.sees("2 matches")
        await user.press("enter")
        await user.until(lambda: "make docs" in at_cursor(user))
        await user.press("n")
        await user.until(lambda: "Shall I write the docs?" in at_cursor(user))


async def test_the_figures_stay_when_the_log_has_gone(monitor, log, pitboard):
    pitboard("ingest")
    log.path.unlink()
    async with monitor(160, 40) as user:
        await user.press("enter")
        await user.sees("3 tasks", "its text has gone with the log", "Costliest task", "fixed start")
        await user.press("b", "c", "dollar_sign", "enter", "enter")
        await user.sees("1 subagent")


async def test_a_result_too_long_to_read_says_where_it_is(monitor, live, monkeypatch):
    log = live("Dump it")
    log.call(dump := use("Bash", command="cat dump"))
    log.result(dump, "x" * (3 << 20))
    log.call("That was long")
    monkeypatch.setattr(lines, "LONGEST_LINE", 2 << 20)
    async with monitor() as user:
        await user.press("enter")
        await user.sees("That was long")
        await user.press("b")
        await user.sees("3 MB is too long to show")


async def test_a_long_session_still_shows_its_first_request_and_what_a_terse_prompt_led_to(monitor, live):
    log = live("Port the lexer to Rust")
    log.title("rust-port")
    log.prompt("1")
    log.call("## Ported **every** rule", output=90_000)
    for number in range(40):
        log.prompt(f"Aside {number}")
        log.call()
    async with monitor(80, 24) as user:
        await user.press("enter")
        await user.sees("Aside 39", "Asked Port the lexer to Rust", "● Ported every rule")
        await user.press("tab")
        await user.sees("Context now")
        assert "growth" not in user.screen


async def test_tools_have_everyday_names_and_a_run_of_one_shows_once(monitor, live):
    log = live("Look it up")
    for _ in range(3):
        log.run("mcp__docs__lookup")
    log.run("exec_command", command="ls")
    async with monitor() as user:
        await user.sees("lately  Shell", "docs:lookup")
        assert user.screen.count("docs:lookup") == 1


async def test_a_terse_prompt_is_followed_by_the_question_alone(monitor, live):
    log = live("Plan it")
    log.call("It is small. It is safe! Shall I go on? Or wait.")
    log.prompt("yes")
    async with monitor() as user:
        await user.press("enter")
        await user.sees("yes ← Shall I go on? Or wait.")
