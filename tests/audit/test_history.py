import time

import pytest

from tests.audit.projects import prose

DAY = 86_400


@pytest.fixture
def launch(project, transcript):
    """Four calls on Opus 5.6: $5 a million tokens written, $0.20 read."""

    def run(kind, reads=(), days_ago=1, cwd=project.path, warm=False, edits=()):
        session = transcript(cwd=str(cwd), at=time.time() - days_ago * DAY)
        session.prompt("go")
        child = session.subagent(f"a{session.session[:8]}", kind)
        first = {"input": 0, "read": 3000 * warm, "write": 8000 - 3000 * warm, "hour": False}
        child.call(**first)
        for path in reads:
            child.run("Read", file_path=str(cwd / path), call={"hour": False})
        for path in edits:
            child.run("Edit", file_path=str(cwd / path), call={"hour": False})
        for _ in range(3 - len(reads) - len(edits)):
            child.call(hour=False)

    return run


def cost(report, rule):
    (finding,) = (each for each in report["findings"] if each["rule"] == rule)
    return finding["tokens"], pytest.approx(finding["cost_usd"], rel=1e-3), finding["per"]


def test_without_history_a_launch_is_ten_calls_from_cold(project, audit):
    project.agent(body="x" * 6750, model="sonnet")  # 2,500 tokens: 1,000 over the target
    assert cost(audit(), "long-body") == (10_000, 1000 * (2.5 + 9 * 0.1) / 1e6, "launch")


def test_with_history_the_cost_is_weekly_and_follows_the_cache(project, audit, launch, agent_type, tmp_path):
    project.agent(body="x" * 6750)
    launch("reviewer", days_ago=15)
    launch("reviewer", warm=True)
    launch("reviewer", warm=True, cwd=project.path / ".claude/worktrees/fix")
    launch("reviewer", days_ago=40)
    launch("reviewer", cwd=tmp_path / "shop-two")
    assert cost(audit(), "long-body") == (6000, 1000 * (5 + 11 * 0.2) / 1e6 / 2, "week")
    assert cost(audit("--since", "3d"), "long-body") == (8000, 1000 * 8 * 0.2 / 1e6, "week")
    assert agent_type("reviewer")["measured"] == {
        "launches": 3,
        "calls": 12,
        "first_call_tokens": 8000,
        "first_call_cache_read": 3000,
        "start_up_reads": [],
    }


def test_findings_rank_by_what_this_user_spends(project, audit, launch):
    project.agent("huge", prose(400, "a"))
    project.agent("busy", prose(90, "b"))
    project.agent("rare", prose(120, "c"))
    project.agent("broken", description=None)
    for kind in ("busy", "busy", "busy", "busy", "rare"):
        launch(kind)
    assert [each["agent"] for each in audit()["findings"]] == [None, "busy", "rare", "huge"]


def test_rules_are_charged_to_every_type_that_is_sent_them(project, audit, launch):
    project.write("CLAUDE.md", ("x" * 26 + "\n") * 400)  # 4,000 tokens, half of them over
    for kind in ("general-purpose", "plugin:helper", "Explore"):
        launch(kind, warm=True)
    assert cost(audit(), "long-claude-md") == (16_000, 2000 * 2 * (5 + 3 * 0.2) / 1e6, "week")


def test_reads_that_only_the_history_shows(project, audit, launch, agent_type):
    project.write("CLAUDE.md", "x" * 2700)
    project.agent()
    launch("reviewer", ["CLAUDE.md", "src/a.py"])
    launch("reviewer", ["CLAUDE.md"], edits=["CLAUDE.md"])
    assert audit()["findings"] == []
    launch("reviewer", ["CLAUDE.md"], cwd=project.path / ".claude/worktrees/fix")
    report = audit()
    assert "2 of 3 launches" in report["findings"][0]["message"]
    # Twice: 1,000 tokens through three calls, and one more call of 8,000.
    assert cost(report, "redundant-read") == (22_000, 2 * (1000 * 5.4 + 8000 * 0.2) / 1e6, "week")
    reads = agent_type("reviewer")["measured"]["start_up_reads"]
    assert reads == [{"path": "CLAUDE.md", "launches": 2}, {"path": "src/a.py", "launches": 1}]


def test_a_shared_read_that_only_the_history_shows(project, found, launch):
    project.write("docs/map.md", prose(9))
    for kind in ("Explore", "Plan", "general-purpose") * 2:
        launch(kind, ["docs/map.md"])
    assert found() == [("shared-read", "map.md", 1)]


def test_an_inherited_model_is_heavy_only_once_it_is_seen(project, audit, launch):
    project.agent("tidy", description="Formats code. Use after edits.")
    assert audit()["findings"] == []
    launch("tidy")
    opus = (30 * 4 + 400 * 20 + 60_000 * 0.2 + 9500 * 5) / 1e6
    assert cost(audit(), "heavy-model")[1:] == (opus / 2, "week")  # Sonnet 5.6 is half the price throughout
