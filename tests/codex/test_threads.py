"""Codex's hooks, played in this process: what they make known, and their part in a rotation."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from pitboard.control import processes
from pitboard.control.hooks import HookHandler
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.control.rotation.worker import Worker
from pitboard.parsers.codex.turns import last_turn
from pitboard.providers.codex.hooks import CodexHooks
from pitboard.providers.codex.host import Command
from pitboard.providers.codex.live import LiveCodex
from pitboard.providers.live import WAKE_PROMPT
from pitboard.support.home import Home
from pitboard.support.processes import ProcessId
from tests.e2e.rotating import ASK, HANDOFF


class Thread:
    """One of a daemon's threads, in no pane that can be proven."""

    def __init__(self, rollout, client=None, source="startup", **meta):
        born = f"{int(time.time() * 1000) + 1:012x}"
        self.id = f"{born[:8]}-{born[8:]}-7000-8000-{os.urandom(6).hex()}"
        self.log, self.source = rollout(id=self.id, at=time.time() - 100, **meta), source
        self.lock = self.log.home / "thread-writer-locks" / f"{self.id}.lock"
        self.lock.parent.mkdir(exist_ok=True)
        self.lock.touch()
        if client:
            self.opened_by(client)

    def opened_by(self, client):
        with closing(sqlite3.connect(self.log.home / "logs_2.sqlite")) as log, log:
            log.execute("CREATE TABLE IF NOT EXISTS logs (id, thread_id, process_uuid, feedback_log_body)")
            text = f'app_server.request{{rpc.method="thread/start" app_server.connection_id={client} }}'
            log.execute("INSERT INTO logs VALUES (1, ?, 'pid:1', ?)", (self.id, text))

    def hook(self, name, **fields):
        payload = {"session_id": self.id, "transcript_path": str(self.log.path), "cwd": "/home/dev/search"}
        event = (hooks := CodexHooks()).event(payload | {"hook_event_name": name} | fields, {"TMUX_PANE": "%0"})
        return hooks.answer(event, HookHandler(Home.find(), hooks).respond(event)) if event else {}

    def prompt(self, text="Fix the parser."):
        """What the model is told beside it."""
        answers = [self.hook("SessionStart", source=self.source)] if self.source else []
        answers.append(self.hook("UserPromptSubmit", prompt=text))
        self.source = None
        self.log.prompt(text)
        self.log.call()
        return "".join(each.get("hookSpecificOutput", {}).get("additionalContext", "") for each in answers)

    def stop(self, reply="Done."):
        answer = self.hook("Stop", last_assistant_message=reply)
        if answer.get("decision") != "block":
            self.log.add("event_msg", type="task_complete")
        return answer

    def request(self, **options):
        records.begin(Home.find(), Rotation(self.id, os.getpid(), "key", time.time() + 600, **options))

    @property
    def rotation(self):
        return records.load(Home.find(), self.id)

    def work(self):
        Worker(Home.find(), processes.load(Home.find(), self.id)).advance(self.rotation)

    def hand_off(self):
        self.request()
        assert ASK in self.stop()["reason"]
        assert self.stop(HANDOFF)["continue"] is False
        while self.rotation.stage is Stage.WRITTEN:
            self.work()


@pytest.fixture
def queued(monkeypatch):
    sent = []
    monkeypatch.setattr(LiveCodex, "prompt", lambda _, session, words=WAKE_PROMPT: sent.append((session, words)))
    return sent


@pytest.fixture
def thread(rollout, monkeypatch, queued):
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *_: None)
    monkeypatch.setattr("pitboard.providers.codex.host.above_this_hook", lambda: (ProcessId(os.getpid()), True))
    monkeypatch.setattr("pitboard.providers.codex.host.in_terminals", lambda: ())
    return lambda *arguments, **options: Thread(rollout, *arguments, **options)


@pytest.fixture
def states(agents):
    return lambda: {agent["id"]: (agent["state"], agent["state_is_guess"]) for agent in agents()}


def test_threads_of_one_daemon_each_have_their_own_known_state(thread, states):
    working, asking, idle, gone = everyone = [thread() for _ in range(4)]
    for each in everyone:
        each.prompt()
    asking.hook("PermissionRequest", tool_name="Bash", tool_input={"command": "npm install"})
    asking.hook("PostToolUse", tool_name="Bash", tool_input={"command": "ls"})  # which ran beside it
    idle.stop()
    gone.lock.unlink()
    assert states() == {working.id: ("working", False), asking.id: ("needs you", False), idle.id: ("idle", False)}

    asking.log.add("event_msg", type="turn_aborted")  # Esc
    idle.hook("SessionEnd")
    assert states() == {working.id: ("working", False), asking.id: ("idle", False)}


def test_an_approval_for_a_patch_names_its_files(thread, agents):
    (one := thread()).prompt()
    patch = "*** Begin Patch\n*** Update File: /etc/hosts\n@@\n-a\n+b\n*** End Patch"
    one.hook("PermissionRequest", tool_name="apply_patch", tool_input={"command": patch})
    assert agents()[0]["attention"]["text"] == "allow edits to hosts?"


def test_the_end_of_a_turn_is_found_behind_long_output_and_not_inside_it(rollout):
    (log := rollout()).prompt('{"type":"task_complete"}')
    assert last_turn(str(log.path)).is_open
    log.add("event_msg", type="task_complete")
    log.add("event_msg", type="item_completed", output="x" * 400_000)
    with log.path.open("a") as file:
        file.write('{"type":"event_msg","payload":{"type":"task_started"')
    assert last_turn(str(log.path))[:2] == (False, pytest.approx(log.at - 1, abs=0.01))


def test_a_wake_that_is_no_longer_needed_reaches_no_model(thread):
    (one := thread()).prompt()
    one.stop()
    assert one.hook("UserPromptSubmit", prompt=WAKE_PROMPT)["decision"] == "block"
    one.request(waking=True)
    assert ASK in one.prompt(WAKE_PROMPT)


def test_an_agent_that_keeps_calling_tools_is_let_go(thread):
    (one := thread()).prompt()
    one.request()
    assert ASK in one.hook("PostToolUse")["hookSpecificOutput"]["additionalContext"]
    refused = 0
    while one.hook("PreModelRequest") or one.hook("PreToolUse"):  # a refused tool has no PostToolUse
        refused += 1
        assert refused < 10
    assert "called off" in one.hook("PostToolUse")["hookSpecificOutput"]["additionalContext"]


def test_a_question_asked_through_a_tool_is_waited_for(thread):
    (one := thread()).prompt()
    one.request()
    for name in ("PreToolUse", "PostToolUse"):
        assert not one.hook(name, tool_name="request_user_input_async", tool_input={"questions": [{"title": "A?"}]})
    assert not one.stop("I have asked.")
    assert "question" in one.rotation.waiting_for


def test_only_a_cleared_thread_of_the_same_client_gets_the_handoff(thread):
    (old := thread(client=2)).prompt()
    old.hand_off()
    assert thread(client=3, source="clear").prompt() == ""
    assert thread(client=2, source="fork", forked_from_id=old.id).prompt() == ""
    new = thread(client=2, source="clear")
    assert new.prompt().count("NEW-MARKER") == 1
    assert (old.rotation.stage, old.rotation.new_session) == (Stage.DONE, new.id)
    assert new.prompt() == thread(client=2, source="clear").prompt() == ""


def test_a_log_that_lags_behind_both_threads_is_waited_for(thread, monkeypatch):
    thread(client=3).prompt()
    (old := thread()).prompt()
    old.hand_off()
    new = thread(source="clear")
    unlogged = [new, old]
    monkeypatch.setattr(time, "sleep", lambda _: unlogged and unlogged.pop().opened_by(2))
    assert new.prompt().count("NEW-MARKER") == 1


@pytest.mark.parametrize("is_alone", [True, False])
def test_with_no_evidence_only_a_thread_that_is_alone_in_its_folder_is_followed(thread, is_alone):
    (old := thread()).prompt()
    if not is_alone:
        thread().prompt()
    old.hand_off()
    assert ("NEW-MARKER" in thread(source="clear").prompt()) == is_alone


@pytest.mark.parametrize("start_hook_runs", [True, False])
def test_a_handoff_waits_for_the_first_prompt_however_late(thread, agents, queued, start_hook_runs):
    (old := thread(client=2)).prompt()
    old.hand_off()
    new = thread(client=2, source="clear" * start_hook_runs)
    old.work()
    assert [agent["id"] for agent in agents()] == [new.id]
    old.hook("SessionEnd")
    records.replace(Home.find(), old.rotation, old.rotation._replace(deadline=time.time() - 5 * 86_400))
    records.prune(Home.find())
    assert new.prompt().count("NEW-MARKER") == 1
    assert queued == []


def test_automatic_rotation_never_ends_a_background_command(thread, configure, pitboard, monkeypatch):
    configure('[budget]\naction = "rotate"\ncontext_tokens = 100000')
    (one := thread()).prompt()
    for _ in range(5):
        one.log.call(input=200_000, cached=190_000)
    pitboard("ingest")
    commands = [Command(os.getpid(), "npm run dev", one.id, 0)]
    monkeypatch.setattr("pitboard.providers.codex.threads.commands", lambda *_: tuple(commands))
    assert one.stop() == {}
    commands.clear()
    assert ASK in one.stop()["reason"]


def test_a_test_that_ends_beside_a_server_is_no_longer_waited_for(thread, queued, monkeypatch):
    monkeypatch.setattr("pitboard.control.rotation.common.SETTLE_SECONDS", 0)
    (one := thread()).prompt()
    commands = [Command(os.getpid(), text, one.id, 0) for text in ("npm run dev", "pytest -q")]
    monkeypatch.setattr("pitboard.providers.codex.threads.commands", lambda *_: tuple(commands))
    one.stop()
    one.request(may_wake_cold=True)
    one.work()
    assert "background test" in one.rotation.waiting_for and not queued
    commands.pop()
    one.work()
    assert queued == [(one.id, WAKE_PROMPT)]


def test_a_report_that_came_while_the_thread_was_idle_goes_with_the_request(thread, rollout):
    (one := thread()).prompt()
    early, late = rollout(), rollout()
    for log in (early, late):
        log.prompt("Count the lines.")
        one.hook("SubagentStart", agent_id=log.session, transcript_path=str(log.path))
    early.add("event_msg", type="task_complete", last_agent_message="ALREADY-READ")
    one.stop()
    late.add("event_msg", type="task_complete", last_agent_message="UNREAD")
    one.request(waking=True)
    told = one.prompt(WAKE_PROMPT)
    assert "UNREAD" in told and ASK in told and "ALREADY-READ" not in told
