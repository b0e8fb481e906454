"""Running subagents and the task's use, on the board and in its JSON."""

import time

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.control import processes, tasks
from pitboard.network.hosts.messages import BoardNews, from_host, line_of
from pitboard.support.home import Home
from pitboard.tui.drawing.layout import Painter
from tests.logs import use
from tests.plans import use_windows

DOLLAR = {"input": 0, "read": 0, "write": 0, "output": 50_000}


def working(transcript, **options):
    log = transcript(**options)
    log.prompt("Look into it")
    log.call(use("Agent", subagent_type="Explore"), output=5000)
    log.register("busy")
    return log


def subagent(log, name, kind, calls, read):
    child = log.subagent(name, kind, f"task of {name}")
    for _ in range(calls):
        child.call(use("Grep", pattern="x"), read=read, input=0, write=0)
    return child


def drawn(board, width, height):
    layout = Painter().lay_out(board.agents, board, width, height)
    return "\n".join("".join(part.text for part in line) for line in layout)


def test_the_running_ones_are_listed_with_the_heaviest_first(transcript, agents, pitboard):
    log = working(transcript)
    subagent(log, "a1", "reviewer", calls=2, read=1000)
    subagent(log, "a2", "Explore", calls=12, read=610_000)
    subagent(log, "a3", "Plan", calls=3, read=1000).call("Finished.")
    (agent,) = agents()
    listed = [
        (each["type"], each["context_tokens"], each["calls"], each["outweighs_parent"]) for each in agent["subagents"]
    ]
    assert listed == [("Explore", 610_000, 12, True), ("reviewer", 1000, 2, False)]
    for each in agent["subagents"]:
        assert each["cost_usd_per_hour"] / agent["cost_usd_per_hour"] == pytest.approx(
            each["cost_usd"] / agent["cost_usd"]
        )
    shown = pitboard("status")
    assert 0 < shown.index("↳ Explore · task of a2") < shown.index("↳ reviewer") and "Plan" not in shown


@pytest.mark.parametrize("height", [4, 5, 7, 9, 16, 18, 30])
def test_one_that_outweighs_its_parent_shows_at_44_columns(transcript, workspace, height):
    subagent(working(transcript), "a1", "Explore", calls=212, read=610_000)
    subagent(working(transcript), "a2", "reviewer", calls=1, read=1000)
    shown = drawn(Snapshots(workspace()).board(), 44, height)
    assert any("↳ Explore" in line and "610k 212 calls" in line for line in shown.splitlines()), shown
    assert len(shown.splitlines()) <= height


def test_one_that_is_held_stays_listed_however_long_it_is_silent(transcript, agents):
    log = working(transcript, at=time.time() - 3000)
    subagent(log, "a1", "Explore", calls=5, read=610_000)
    assert agents()[0]["subagents"] == []
    processes.choose(Home.find(), log.session, processes.AgentChoices(held_at=log.at + 10))
    (agent,) = agents()
    assert ([each["id"] for each in agent["subagents"]], agent["running_subagents"]) == (["a1"], 1)


def test_they_cross_from_another_host_with_products_and_budgets(transcript, workspace):
    log = working(transcript)
    subagent(log, "a1", "Explore", calls=5, read=610_000)
    processes.choose(Home.find(), log.session, processes.AgentChoices(task_budget=processes.OwnTaskBudget(task_usd=3)))
    done = transcript()
    done.prompt("Fix it")
    done.run("Bash", "3 passed\n[main 1a2b3c4] Fix", command="pytest && git commit -am Fix")
    done.call("Done.")
    done.register("idle")
    board = Snapshots(workspace()).board()
    arrived = from_host(line_of(BoardNews(board))).board
    assert arrived.as_json() == board.as_json()
    assert all(words in drawn(arrived, 160, 30) for words in ("↳ Explore", "of $3", "tests pass", "1a2b3c4"))


def test_a_task_counts_its_subagents_from_the_last_prompt_on(transcript, agents):
    log = transcript()
    log.prompt("First")
    log.call(**DOLLAR)
    log.prompt("Second")
    log.call(**DOLLAR)
    log.subagent("a1", "Explore").call(**DOLLAR)
    (agent,) = agents()
    assert (agent["task_usd"], agent["cost_usd"], agent["task_percent"]) == (pytest.approx(2), pytest.approx(3), None)


def test_on_a_plan_a_task_is_a_percent_of_the_window(transcript, agents, claude, pitboard):
    use_windows(claude, time.time() - 4000, read_weight=0.1)  # in which a window holds a weight of 20
    log = transcript()
    log.prompt("Go")
    for _ in range(3):
        log.call(use("Grep"), **DOLLAR)
    assert agents()[0]["task_percent"] == pytest.approx(15, rel=0.1)
    assert "% of 25%" in pitboard("status")


def test_a_task_shows_from_half_its_budget_and_a_release_adds_one_more(transcript, configure, pitboard):
    configure("[budget]\ntask_usd = 3")
    log = transcript()
    log.prompt("Go")
    log.call(use("Grep"), **DOLLAR)
    assert "of $3" not in pitboard("status")
    log.call(use("Grep"), **DOLLAR)
    assert "$2.00 of $3.00" in pitboard("status")
    log.call(use("Grep"), **DOLLAR)
    log.call(use("Grep"), **DOLLAR)
    assert "$4.00, budget spent" in pitboard("status")
    tasks.update(Home.find(), log.session, lambda task: task._replace(allowed_from=tasks.Spent(usd=4)))
    assert "$4.00 of $7.00" in pitboard("status")
