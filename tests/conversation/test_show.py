import random

import pytest

from pitboard.session.view import SessionFollower
from tests.logs import use


@pytest.fixture
def show(pitboard):
    return lambda log: pitboard("show", log.session, "--json")


def sized(size, output=100):
    return {"input": 0, "read": size - 500, "write": 500, "output": output}


def parts(shown):
    return {(part["kind"], part["name"]): part["tokens"] for part in shown["context"]}


@pytest.fixture
def log(transcript):
    log = transcript()
    log.prompt("p" * 270)
    log.run("Read", "x" * 27_000, file_path="/home/dev/api/big.py", call=sized(20_100, 50))
    log.call({"type": "thinking", "thinking": ""}, "r" * 270, **sized(29_150, 1100))
    log.prompt("q" * 270)
    log.call(**sized(30_350))
    return log


def test_each_calls_growth_goes_to_what_arrived_before_it(log, show):
    shown = show(log)
    assert parts(shown) == {
        ("fixed_start", None): 20_000,
        ("tool_results", "Read"): 9000,
        ("thinking", None): 1000,
        ("prompts", None): 200,
        ("replies", None): 100,
        ("tool_calls", None): 50,
    }
    assert [(task["model_calls"], task["context_growth"]) for task in shown["tasks"]] == [(2, 9050), (1, 1200)]


def test_an_item_costs_one_cache_write_and_then_a_read_each_call(log, show, configure):
    configure('[prices."claude-opus-5-6"]\ninput = 10\noutput = 50\ncache_read = 1\ncache_write_1h = 20\n')
    read = show(log)["heaviest"][1]
    assert (read["name"], read["text"]) == ("Read", "/home/dev/api/big.py")
    assert read["cost_usd"] == pytest.approx(9000 * (20 + 1) / 1e6)


def test_thinking_that_left_the_context_is_not_counted(log, show):
    log.prompt("s" * 270)
    log.call(**sized(29_500))
    assert ("thinking", None) not in parts(shown := show(log)) and parts(shown)["tool_results", "Read"] == 9000


def test_a_compaction_leaves_the_start_and_the_summary(log, show):
    log.add("system", subtype="compact_boundary", compactMetadata={"trigger": "auto"})
    log.prompt("s" * 5400, isCompactSummary=True)
    assert (show(log)["context_tokens"], show(log)["context"]) == (None, [])
    log.call(**sized(22_000))
    assert parts(show(log)) == {("fixed_start", None): 20_000, ("summary", None): 2000}


def test_the_figures_outlive_the_log(log, show):
    before = show(log)
    log.path.unlink()
    after = show(log)
    assert after["tasks"] == [task | {"prompt": None} for task in before["tasks"]]
    assert parts(after)["tool_results", "Read"] == 9000 and sum(parts(after).values()) == 30_350


def test_a_task_runs_on_across_a_rotation(transcript, workspace, show, pitboard):
    (old := transcript()).prompt("the one request")
    old.call(use("Bash", command="ls"))
    new = transcript(at=old.at + 5)
    new.prompt("[Pitboard] Continue the task from the handoff above.")
    new.call()
    with (ledger := workspace().ledger):
        ledger.execute(
            "INSERT INTO rotations (old, new, at, cause, handoff) VALUES (?, ?, ?, 'key', '')",
            (old.session, new.session, old.at),
        )
    assert [(task["prompt"], task["model_calls"]) for task in show(new)["tasks"]] == [("the one request", 2)]
    assert show(old)["model_calls"] == 1
    by_old_id, by_new_id = (pitboard("show", log.session).splitlines() for log in (old, new))
    assert by_old_id[1:] == by_new_id[1:]  # The first line says how long ago, which moves with the clock.


@pytest.mark.parametrize("seed", range(4))
def test_everything_adds_up_and_following_equals_reading_afresh(transcript, workspace, seed):
    seeded, log, follower = random.Random(seed), transcript(), SessionFollower()
    for number in range(40):
        usage = sized(seeded.randint(600, 90_000), seeded.choice([1, 300, 20_000]))
        match seeded.randrange(6):
            case 0:
                log.prompt("word " * seeded.choice([1, 9000]))
            case 1:
                log.compact()
            case 2:
                log.subagent(f"a{number}", "Explore").call()
        log.run(seeded.choice(["Read", "Bash"]), "x" * seeded.choice([0, 40_000]), call=usage)
        opened = workspace()
        view, afresh = (each.refresh(opened, log.session) for each in (follower, SessionFollower()))
        assert sum(part.tokens for part in view.context.parts) == usage["read"] + 500
        assert all(part.tokens > 0 for part in view.context.parts) and view.context.parts == afresh.context.parts
        causes = [[usd for _, usd in task.causes()] for task in view.tasks]
        assert sum(map(sum, causes)) == pytest.approx(view.spend.cost.total)
        assert causes == [[usd for _, usd in task.causes()] for task in afresh.tasks]


@pytest.mark.parametrize("width", [40, 80, 160])
def test_the_page_fits_and_keeps_text_inert(transcript, pitboard, monkeypatch, width):
    (log := transcript()).prompt("[bold]日本語 \x1b[2J token=hunter2hunter2 " * 30)
    log.run("Bash", "x" * 9000, command="echo \x1b]0;title\x07")
    log.call()
    monkeypatch.setenv("COLUMNS", str(width))
    page = pitboard("show", log.session[:8])
    assert "[bold]日本語" in page and "\x1b" not in page and "hunter2" not in page
    assert max(map(len, page.splitlines())) <= width
