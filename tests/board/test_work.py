"""Where an agent works, what it has to do, and what it has cost."""

import subprocess

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.tui.drawing.lines import shortened


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    return run


def test_worktrees_are_one_project_told_apart_by_branch(git, transcript, agents, rows, tmp_path):
    git("init", "-b", "main", "shop")
    git("-C", "shop", "commit", "--allow-empty", "-m", "First")
    git("-C", "shop", "worktree", "add", "-b", "fix/retry", "../elsewhere")
    git("-C", "shop", "worktree", "add", "-b", "inner", ".claude/worktrees/inner")
    for folder in ("shop", "elsewhere", "shop/.claude/worktrees/inner"):
        transcript(cwd=str(tmp_path / folder)).call()
    found = {(agent["project"], agent["branch"]) for agent in agents()}
    assert found == {("shop", "main"), ("shop", "fix/retry"), ("shop", "inner")}
    assert list(rows("project")) == ["shop"]
    git("-C", "shop", "switch", "-c", "next")
    assert "next" in [agent["branch"] for agent in agents()]


def test_the_task_list_follows_both_kinds_of_tool(transcript, workspace):
    whole, piecemeal = transcript(), transcript()
    todos = zip(("Read", "Test", "Write"), ("completed", "pending", "in_progress"), strict=True)
    whole.run("TodoWrite", todos=[{"content": task, "status": status} for task, status in todos])
    for number, subject in enumerate(("Plan", "Build"), 1):
        piecemeal.run("TaskCreate", f"Task #{number} created successfully", subject=subject)
    snapshots = Snapshots(opened := workspace())

    def tasks():
        opened.refresh()
        return [agent.tasks for agent in snapshots.board().agents]

    assert tasks() == [(1, ("Write", "Test")), (0, ("#1 Plan", "#2 Build"))]
    piecemeal.run("TaskUpdate", taskId="1", status="completed")
    assert tasks()[1] == (1, ("#2 Build",))


def test_the_cost_so_far_includes_subagents_and_is_unknown_without_a_price(transcript, agents, totals):
    log = transcript()
    log.call()
    log.subagent("a1", "Explore").call(output=50_000)
    transcript().call(model="mystery")
    assert [agent["cost_usd"] for agent in agents()] == [pytest.approx(totals()["cost_usd"]), None]


def test_a_long_path_keeps_its_end():
    assert shortened("Edit packages/server/src/routes/orders.ts", 26) == "Edit …/routes/orders.ts"


def test_head_is_no_branch(transcript, agents):
    transcript().call(gitBranch="HEAD")
    transcript().call(gitBranch="gone")
    assert {agent["branch"] for agent in agents()} == {None, "gone"}
