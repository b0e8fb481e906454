"""The order of the board, and how a spent budget of calls reads."""

from pitboard.board.arrangement import Arrangement
from pitboard.board.snapshot import Snapshots


def start(transcript, title, status, output):
    log = transcript()
    log.title(title)
    log.call(output=output, read=0, write=0, stop="tool_use")
    log.register(status)
    return log


def titles(arrangement, workspace):
    return [agent.title for agent in arrangement.arrange(Snapshots(workspace()).board(), now=0)]


def test_working_agents_come_before_idle_ones_the_heaviest_first(transcript, workspace):
    start(transcript, "idle", "idle", 90_000)
    start(transcript, "light", "busy", 1000)
    start(transcript, "heavy", "busy", 9000)
    assert titles(Arrangement(), workspace) == ["heavy", "light", "idle"]


def test_an_agent_passes_another_only_when_it_is_clearly_heavier(transcript, workspace):
    start(transcript, "first", "busy", 10_000)
    second = start(transcript, "second", "busy", 9000)
    arrangement = Arrangement()
    assert titles(arrangement, workspace) == ["first", "second"]
    second.call(output=2000, read=0, write=0)
    assert titles(Arrangement(), workspace) == ["second", "first"]
    assert titles(arrangement, workspace) == ["first", "second"]
    second.call(output=2000, read=0, write=0)
    assert titles(arrangement, workspace) == ["second", "first"]


def test_calls_past_the_budget_read_as_a_spent_budget(transcript, configure, pitboard, monkeypatch):
    configure("[budget]\nmodel_calls = 5")
    log = transcript()
    for _ in range(17):
        log.call()
    for columns in ("40", "100"):
        monkeypatch.setenv("COLUMNS", columns)
        shown = pitboard("status")
        assert "17  budget of 5 spent" in shown and "17 of 5" not in shown
