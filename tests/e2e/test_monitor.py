"""The monitor in tmux, beside the real CLI."""

import pytest

from tests.e2e.rotating import assert_fresh, first_turn, next_request, set_up, until_idle
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import bash, say

pytestmark = pytest.mark.usefixtures("tmux")


def test_it_follows_an_agent_with_no_set_up(rig):
    rig.configure("[budget]\nmodel_calls = 5\n")
    monitor = rig.open(*PITBOARD, width=80, height=50)
    monitor.wait_for("No transcripts yet")
    agent = rig.claude()
    for count in range(1, 4):
        next_request(rig, agent, "Make the importer handle empty files")
        monitor.wait_for(f"{count} of 5")
        until_idle(rig)
    rig.mock.script(say(bash("touch it")))
    next_request(rig, agent)
    for words in ("needs you", "touch it", "4 of 5", "△ ", "Mock title"):
        monitor.wait_for(words)
    monitor.press("Enter")
    monitor.wait_for("Costliest")
    monitor.press("Tab")
    monitor.wait_for("Context now")
    monitor.press("h")
    monitor.wait_for("Make the importer handle empty files")
    monitor.wait_for("Next action")


def test_h_rotates_it_after_a_review_and_g_goes_to_it(rig):
    set_up(rig)
    agent, old = first_turn(rig)
    rig.tmux("new-window", "-t", rig.tmux("display", "-p", "-t", agent.id, "#{session_id}").strip())
    monitor = rig.open(*PITBOARD)
    monitor.wait_for("✓ done")
    monitor.press("h")
    monitor.wait_for("enter rotate")
    monitor.press("r", "Enter")
    monitor.wait_for("waiting for your review")
    monitor.press("h")
    monitor.wait_for("NEW-MARKER")
    monitor.press("Enter")
    monitor.wait_for("↻ 1")
    wait(lambda: monitor.screen().count("Mock title") == 1, explain=monitor.screen)  # once the messages have gone
    assert_fresh(next_request(rig, agent), old)
    monitor.press("g")
    wait(lambda: rig.tmux("display", "-p", "-t", agent.id, "#{window_active}").strip() == "1")


def test_the_demo_shows_both_tools_holds_rotates_and_leaves_nothing_behind(rig):
    demo = rig.open(*PITBOARD, "demo", width=160, height=40)
    for words in ("Opus 5.6", "Codex · gpt-5.5", "Claude 5h", "◆ 2 need you"):
        demo.wait_for(words)
    demo.press("Right", "Right", "Right", "p")
    demo.wait_for("‖ 1 held")
    demo.press("p")
    demo.wait_for("● 3 working")
    demo.press("h")
    demo.wait_for("enter rotate")
    demo.press("Enter")
    demo.wait_for("Opus 5.6 xhigh · ↻ 1", 60)
    demo.press("q")
    wait(lambda: not rig.processes())
    assert not rig.home.exists() and not list(rig.root.glob("tmp/pitboard-demo*"))
