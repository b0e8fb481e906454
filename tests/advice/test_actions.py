"""Which actions `why` offers, and what it says that they save."""

import json
import subprocess
import time

import pytest
from pytest import approx

from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from tests.plans import use_windows
from tests.reports.histories import OUTPUT, READ, WRITE_1H, WRITE_5M, Talk, filler
from tests.timeline.test_events import refuse

FABLE, SONNET = "claude-fable-5-2", "claude-sonnet-5-6"
DAY = 86_400


def test_the_dearest_model_leads_whichever_it_is(talk, why, prose):
    talk().work(20, model=FABLE), talk().work(8)
    found = why()
    fable, _ = found["sessions"]
    first = found["actions"][0]
    assert (first["id"], first["text"]) == ("model", "Make Opus the default model of Claude Code, in place of Fable")
    # Opus costs half as much as Fable, except for cache reads, which cost the same.
    assert first["saves"] * found["totals"]["cost_usd"] == approx((fable["cost_usd"] - fable["cache_read"] * READ) / 2)
    assert "Model Fable 5.2 7" in prose("why") and "Opus is" not in prose("why", "--all")


@pytest.mark.parametrize("settings", [{"model": "sonnet"}, {"model": "opusplan"}, {"env": {"ANTHROPIC_MODEL": "opus"}}])
def test_no_default_model_is_offered_where_it_would_change_nothing(talk, claude, actions, settings):
    talk().work(10)
    assert actions()["model"]["saves"] == approx(0.5)
    (claude / "settings.json").write_text(json.dumps(settings))
    assert "model" not in actions()


def test_a_model_that_was_given_up_is_not_brought_up(talk, actions):
    talk(ago=40 * DAY).work(10)
    talk(ago=20 * DAY, start=1000).work(1, model=SONNET)
    assert "model" in actions("--since=all")
    talk().work(20, model=SONNET)
    assert "model" not in actions("--since=all")


def test_routine_subagents_are_priced_and_hard_ones_are_not(talk, why, actions):
    agent = talk().work(1)
    Talk(agent.log.subagent("a1", "Explore")).work(10)
    Talk(agent.log.subagent("a2", "Plan")).work(10)
    found = why()
    explore = next(kind for kind in found["subagents"] if kind["type"] == "Explore")
    assert actions()["subagents"]["saves"] == approx(explore["cost_usd"] / 2 / found["totals"]["cost_usd"])


def test_a_top_effort_is_priced_from_its_output(talk, why, actions):
    talk().work(10, output=3000, effort="xhigh"), talk().work(10, output=3000, effort="high")
    assert actions()["effort"]["saves"] * why()["totals"]["cost_usd"] == approx(30_000 * OUTPUT / 4)


def test_the_long_cache_pays_through_short_pauses_and_only_without_rotation(talk, why, actions, configure):
    agent = talk(hour=False, start=50_000).work(6, wait=600, result=0, output=0)
    cost = why()["totals"]["cost_usd"]
    assert cost == approx(6 * 50_000 * WRITE_5M)
    assert actions()["cache"]["saves"] == approx(1 - 50_000 * (WRITE_1H + 5 * READ) / cost)
    configure('[budget]\naction = "rotate"\n')
    assert "cache" not in actions()
    configure("")
    agent.work(20, wait=4000, result=0, output=0)
    assert "cache" not in actions()


def test_rotation_is_offered_until_it_is_on(talk, pitboard, actions, prose):
    talk().work(200, result=1700, model=SONNET)
    (offered,) = actions().keys() & {"rotate", "compact"}
    replayed = {each["name"]: each["cost_usd"] for each in pitboard("replay", "--json")["policies"]}
    possible = [1 - cost / replayed["auto-compaction as shipped"] for cost in replayed.values()]
    assert actions()[offered]["saves"] in map(approx, possible)
    pitboard("replay", "--apply", "--yes")
    assert not actions().keys() & {"rotate", "compact"}
    assert "press h" not in prose("why", "--all") + json.dumps(pitboard("why", "--json"))


def test_replay_never_switches_a_limit_off(talk, pitboard):
    for calls, result in (200, 1700), (400, 100), (60, 6000):
        talk().work(calls, result=result)
        moves = pitboard("replay", "--json")["recommended"]["moves"]
        assert all(move["to"] for move in moves) and len(moves) <= 2


def test_nothing_under_two_percent_is_shown(talk, actions, prose):
    agent = talk(start=100_000).work(5, model=SONNET)
    agent.tool("Bash", 3200, command="make", call={"model": SONNET})
    agent.work(1, model=SONNET)
    assert actions() == {} and "Nothing. No setting" in prose("why")
    agent.tool("Bash", 10_000, command="make all", call={"model": SONNET})
    agent.work(1, model=SONNET)
    assert list(actions()) == ["output"]


def test_unused_skills_are_switched_off_in_the_project_and_not_in_its_worktree(talk, tmp_path, pitboard, actions):
    project, worktree = tmp_path / "shop", tmp_path / "shop-fix"
    identity = "-c", "user.name=t", "-c", "user.email=t@example.com"
    subprocess.run(["git", "init", "-q", project], check=True)
    subprocess.run(["git", "-C", project, *identity, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    subprocess.run(["git", "-C", project, "worktree", "add", "-q", worktree], check=True)
    agent = talk(cwd=str(worktree))
    agent.log.add("attachment", attachment={"type": "skill_listing", "content": f"- pdfs: {filler(5000)}"})
    agent.work(25)
    assert actions()["unused"]["text"].endswith(": 1 skill")
    pitboard("why", "--apply", "unused", "--yes")
    written = json.loads((project / ".claude/settings.local.json").read_text())
    assert written == {"skillOverrides": {"pdfs": "user-invocable-only"}} and not (worktree / ".claude").exists()
    assert "unused" not in actions()
    pitboard("why", "--undo", "unused", "--yes")
    assert not (project / ".claude").exists()


def test_a_subscriber_gets_the_week_shares_and_pacing_after_a_limit(claude, pitboard, prose):
    now = time.time()
    use_windows(claude, now - 4 * DAY, 0.011)
    use_windows(claude, now, 0.011)
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(10_080, now + 5 * DAY, 62, now - 60)])
    found = pitboard("why", "--json")
    assert found["since"] == approx(now - 2 * DAY) and len(found["sessions"]) == 2
    assert "pace" not in str(found["actions"])
    page = prose("why")
    assert page.startswith("This week of the Claude plan") and "62% of the week" in page and "$" not in page
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, now + 600, 100, now - 30)])
    found = pitboard("why", "--json")
    assert found["limits"]["hit"] == 1 and found["actions"][-1]["id"] == "pace"


def test_settings_beside_copied_logs_are_never_touched(talk, claude, tmp_path, pitboard, monkeypatch):
    talk().work(10)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "own"))
    pitboard("why", "--from", claude, "--apply", "model", "--yes")
    assert not (claude / "settings.json").exists() and (tmp_path / "own/settings.json").exists()


def test_a_limit_that_stops_two_agents_is_hit_once_and_costs_each_its_wait(talk, why, prose):
    reset = round(time.time()) - DAY
    for ago in 3600, 1800:
        agent = talk(ago=DAY + 7200).task(2)
        agent.log.prompt("More")
        refuse(agent.log, reset - ago, reset)
    assert why()["limits"] == {"hit": 1, "seconds_lost": approx(5400, abs=5)}
    assert "Limits hit once, and agents lost 1.5 h in all" in prose("why")
    assert why("--session", agent.log.session)["limits"]["seconds_lost"] == approx(1800, abs=5)
