"""The demo's agents, apart from how they look."""

import os
import time
from pathlib import Path

import pytest

from pitboard.board import actions
from pitboard.board.snapshot import Snapshots
from pitboard.demo.stage import staged
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import PROVIDERS
from pitboard.session.context_parts import ContextKind
from pitboard.session.view import SessionFollower

pytestmark = pytest.mark.slow


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.setenv("TMUX", "/tmp/the-users-own,1,0")
    with staged(tmp_path / "demo", time.time()) as stage:
        yield stage


def agent_in(workspace, project):
    return next(agent for agent in Snapshots(workspace).board().live if agent.project == project)


def test_it_sees_none_of_the_users_own_folders_and_can_open_no_window(demo):
    homes = [home for provider in PROVIDERS.values() for home in provider.homes()]
    assert all(home.startswith(str(demo.folder)) for home in homes)
    assert not os.environ["TMUX"]


def test_a_held_agent_makes_no_call_until_it_is_released(demo):
    bench = next(actor for actor in demo.actors if actor.log.role.project == "bench")
    calls = bench.log.calls
    bench.advance(demo.start + 60)
    assert bench.log.calls == calls
    actions.release(demo.home, agent_in(Workspace.open().refresh(), "bench"))
    bench.advance(demo.start + 61)
    assert bench.log.calls == calls + 1


def test_it_shows_a_runaway_held_at_its_budget_a_product_and_a_paced_plan(demo, pitboard):
    board = pitboard("status", "--json")
    by_project = {agent["project"]: agent for agent in board["sessions"]}
    bench = by_project["bench"]
    assert bench["held"] and bench["attention"]["reason"] == "task_budget"
    assert bench["task_percent"] == pytest.approx(25, abs=2)
    assert bench["subagents"][0]["outweighs_parent"]
    assert by_project["docs"]["produced"]["check"]["outcome"] == "passed"
    assert {meter["pacing"] for meter in board["plan"]} == {"lasts"}
    assert not board["notices"]


def test_its_timeline_has_a_night_to_tell_of(demo, pitboard):
    kinds = {event["kind"] for event in pitboard("timeline", "--json")["events"]}
    assert kinds >= {"finished", "needs_you", "died", "held", "released", "rotated", "limit_reached"}


def test_its_agents_stop_at_the_reserve(demo):
    config = Path(demo.home.config_file)
    config.write_text(config.read_text().replace("reserve = 0.1", "reserve = 0.5"))
    paging = next(actor for actor in demo.actors if actor.log.role.worktree)
    calls = paging.log.calls
    demo.advance(demo.start + 60)
    assert paging.log.calls == calls
    config.write_text(config.read_text().replace("reserve = 0.5", "reserve = 0"))
    demo.advance(demo.start + 61)
    assert paging.log.calls == calls + 1


def test_a_task_runs_across_a_rotation_and_the_logs_explain_the_context(demo):
    workspace = Workspace.open().refresh()
    web = agent_in(workspace, "web")
    view = SessionFollower().refresh(workspace, web.id)
    assert len(web.links) == 2
    assert len({task.prompt.opening for task in view.tasks}) == len(view.tasks) == 3
    assert view.tasks[0].spend.model_calls > 50
    parts = dict(view.context.by_kind())
    assert parts[ContextKind.HANDOFF]
    assert parts.get(ContextKind.OTHER, 0) < view.context.size / 100
