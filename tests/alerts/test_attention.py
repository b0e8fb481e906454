import subprocess
import time

import pytest

from pitboard.alerts import attention
from pitboard.control.pacing import commands, records
from pitboard.control.pacing.decision import HoldReason
from pitboard.support.home import Home
from pitboard.terminals.address import TerminalAddress
from tests.logs import use


@pytest.fixture
def wants(agents):
    def of_first():
        found = agents()[0]["attention"]
        return found and (found["reason"], found["text"], found["is_guess"])

    return of_first


QUESTION = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": "Which store?"}]}}
WAITS = {
    "permission": ("PermissionRequest", {"tool_name": "Edit", "tool_input": {"file_path": "/home/dev/api/a.py"}}),
    "question": ("PreToolUse", QUESTION),
    "error": ("StopFailure", {"error": "server_error", "last_assistant_message": "API Error: 500"}),
    "limit": ("StopFailure", {"error": "rate_limit", "last_assistant_message": "You've hit your Opus limit"}),
    "finished": ("Stop", {"last_assistant_message": "## **Done**\nAll pass."}),
}


@pytest.mark.parametrize(
    ("reason", "words", "kind"),
    [
        ("permission", "allow Edit a.py?", "needs_you"),
        ("question", "Which store?", "needs_you"),
        ("error", "API Error: 500", "needs_you"),
        ("limit", "You've hit your Opus limit", "limit_reached"),
        ("finished", "Done All pass.", "finished"),
    ],
)
def test_a_wait_is_marked_alerts_once_and_ends_with_the_next_prompt(agent, wants, sent, look, reason, words, kind):
    api, (event, fields) = agent(), WAITS[reason]
    assert api.hook(event, **fields) == {}
    assert wants() == (reason, words, False)
    assert [(alert.kind, alert.session, alert.message) for alert in sent()] == [(kind, api.session, words)]
    api.hook(event, **fields)
    look()
    assert sent() == []
    api.hook("UserPromptSubmit", prompt="Go on")
    assert wants() is None


def test_an_answered_dialog_clears_before_its_tool_has_ended_and_is_not_sent(agent, wants, sent):
    api = agent()
    api.asks_to_run()
    api.shows("waiting", waitingFor="permission prompt")
    assert wants()[0] == "permission"
    api.shows("busy")
    assert wants() is None and sent() == []


def test_the_same_command_asked_for_again_is_a_new_event(agent, sent):
    api = agent()
    for _ in range(2):
        api.asks_to_run()
        assert len(sent()) == 1
        api.hook("PostToolBatch")


def test_a_subagents_dialog_stands_while_other_threads_work(agent, wants):
    api = agent()
    api.asks_to_run(agent_id="a1")
    api.hook("PostToolBatch")
    api.hook("PostToolBatch", agent_id="a2")
    assert wants()[0] == "permission"
    api.hook("PostToolBatch", agent_id="a1")
    assert wants() is None


def test_a_turn_that_leaves_subagents_at_work_has_not_finished(agent, wants, sent):
    agent().finishes(background_tasks=[{"type": "subagent", "status": "running"}])
    assert wants() is None and sent() == []


@pytest.mark.parametrize("hook_comes", ["first", "second", "never"])
def test_a_dialog_alerts_once_whoever_sees_it_first(agent, sent, look, hook_comes):
    api, alerts = agent(), []
    api.shows("waiting", waitingFor="permission prompt")
    for step in ("first", "look", "second", "look"):
        look() if step == "look" else api.asks_to_run() if step == hook_comes else None
        alerts += sent()
    assert [alert.title for alert in alerts] == ["api needs you"]


def test_a_menu_that_the_user_opened_is_no_wait(agent, wants, sent, look):
    agent().shows("waiting", waitingFor="dialog open")
    look()
    assert wants() is None and sent() == []


@pytest.mark.parametrize(("last", "reason"), [("Done.", "finished"), (use("AskUserQuestion"), "question")])
def test_a_guess_from_the_log_is_marked_and_never_alerts(agent, wants, sent, look, last, reason):
    agent().log.call(last, at=time.time())
    look()
    assert wants()[::2] == (reason, True) and sent() == []


def test_an_interrupted_agent_is_not_guessed_to_be_done(agent, wants):
    agent().log.prompt("[Request interrupted by user]")
    assert wants() is None


def test_a_mark_that_was_seen_goes_and_the_next_one_comes(agent, wants):
    api = agent()
    api.finishes()
    attention.mark_seen(Home.find(), api.session, time.time())
    assert wants() is None
    api.asks_to_run()
    assert wants()[0] == "permission"


@pytest.mark.parametrize(("watched", "alerts", "is_marked"), [(True, 0, False), (False, 1, True), (None, 0, True)])
def test_a_short_turn_alerts_only_if_nobody_looks(agent, wants, sent, monkeypatch, watched, alerts, is_marked):
    monkeypatch.setattr(TerminalAddress, "is_watched", lambda self, pid: watched)
    api = agent()
    api.environment["TMUX_PANE"] = "%1"
    api.hook("UserPromptSubmit", prompt="Hello")
    api.finishes()
    assert (len(sent()), bool(wants())) == (alerts, is_marked)


def test_a_watched_dialog_alerts_if_it_stays_open(agent, sent, monkeypatch):
    monkeypatch.setattr(TerminalAddress, "is_watched", lambda self, pid: True)
    api = agent()
    api.hook("UserPromptSubmit", prompt="Hello")
    api.asks_to_run()
    assert [len(sent(after)) for after in (0, 10, 21, 60)] == [0, 0, 1, 0]


def test_secrets_and_control_characters_are_kept_out(agent, sent, tmp_path):
    agent(cwd="/home/dev/a\x1b]0;pi").asks_to_run("API_KEY=abcdef123456 deploy \x1b[2J\x9b" + "x" * 5000)
    (alert,) = sent()
    assert alert.message.startswith("allow Bash API_KEY=[masked] deploy") and len(alert.message) <= 160
    assert (alert.title + alert.message).isprintable()
    assert not any(b"abcdef123456" in path.read_bytes() for path in tmp_path.glob("pitboard/**/*.json"))


def test_status_lists_the_blocked_first_and_the_longest_wait_on_top(agent, pitboard):
    working, done, later, earlier = (agent(cwd=f"/home/dev/{name}") for name in ("working", "done", "later", "earlier"))
    done.finishes()
    earlier.asks_to_run()
    later.asks_to_run()
    board = pitboard("status")
    places = [board.index(each.session[:8]) for each in (earlier, later, done, working)]
    assert places == sorted(places)
    assert pitboard("status", "--line") == "◆ 2 ✓ 1 ● 1\n"


def test_the_line_counts_a_held_agent_apart_from_those_that_work(agent, pitboard):
    _, by_hand, by_rule = (agent(cwd=f"/home/dev/{name}") for name in ("working", "hand", "rule"))
    pitboard("status")  # the line reads no log
    commands.hold(home := Home.find(), by_hand.session)
    with records.holding(home) as key:
        records.HOLDS.save(home, key, hold := records.Hold(by_rule.session, "", HoldReason.PACE, 1, 2))
        assert pitboard("status", "--line") == "● 1 ‖ 2\n"
    records.HOLDS.save(home, key, hold)  # as a holder that died leaves it
    assert pitboard("status", "--line") == "● 2 ‖ 1\n"


@pytest.mark.parametrize("is_answered", [False, True])
def test_an_agent_that_is_still_blocked_alerts_once_more(agent, sent, is_answered):
    (api := agent()).asks_to_run()
    assert [alert.kind for alert in sent()] == ["needs_you"]
    attention.mark_seen(Home.find(), api.session, time.time())
    if is_answered:
        api.hook("UserPromptSubmit", prompt="Go on")
    assert sent(after=590) == []
    assert [alert.kind for alert in sent(after=610)] == ([] if is_answered else ["still_waiting"])
    assert sent(after=1300) == []


def test_no_reminder_comes_if_they_are_off(agent, sent, configure):
    configure("[alerts]\nremind_minutes = 0")
    agent().asks_to_run()
    assert len(sent()) == 1 and sent(after=610) == []


def test_a_turn_that_ends_in_a_question_needs_you(agent, sent, agents):
    agent().finishes("Should I use Postgres or SQLite?")
    assert agents()[0]["attention"]["reason"] == "question" and sent(after=99)[0].kind == "needs_you"


def test_stopped_history_is_told_once_in_each_session_and_alerts(agent, sent, pitboard, configure):
    configure("[budget")
    pitboard("ingest", "--unattended", status=1)
    api = agent()
    told = [api.hook("UserPromptSubmit", prompt="Go on").get("systemMessage", "") for _ in range(2)]
    assert "history has stopped" in told[0] and "config.toml" in told[0] and not told[1]
    assert [alert.title for alert in sent()] == ["Pitboard's history has stopped"]


def test_a_death_does_not_come_back_after_a_resumed_run_exits(agent, agents, pitboard):
    api = agent()
    with subprocess.Popen(["true"]) as killed:
        pass

    def killed_in_mid_task():
        api.log.register("busy", pid=killed.pid, statusUpdatedAt=time.time() * 1000)
        return [each["attention"]["reason"] for each in agents()]

    assert killed_in_mid_task() == ["died"]
    api.hook("SessionStart", source="resume")
    api.hook("SessionEnd", reason="prompt_input_exit")
    assert agents() == []
    assert pitboard("status", "--line") == "○ idle\n"
    api.hook("SessionStart", source="resume")
    assert killed_in_mid_task() == ["died"]


@pytest.mark.parametrize("has_registry", [True, False])
def test_a_run_that_exits_in_mid_task_has_ended_until_its_log_goes_on(agent, agents, pitboard, claude, has_registry):
    api = agent()
    api.log.call(use("Bash"), at=time.time())
    if has_registry:
        (claude / "sessions").mkdir()
    assert [each["state"] for each in agents()] == ["working"]
    api.hook("SessionEnd", reason="other")
    assert agents() == []
    assert pitboard("status", "--line") == "○ idle\n"
    api.log.call(use("Bash"), at=time.time() + 10)
    assert [each["state"] for each in agents()] == ["working"]


def test_a_session_whose_log_is_deleted_needs_nobody(transcript, agents, pitboard):
    log = transcript()
    log.call(use("AskUserQuestion"), at=time.time())
    assert [each["state"] for each in agents()] == ["needs you"]
    log.path.unlink()
    assert agents() == []
    assert pitboard("status", "--line") == "○ idle\n"
