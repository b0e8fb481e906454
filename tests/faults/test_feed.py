"""The monitor's feed under faults of the machine."""

import errno
import json
import os
import shutil
import sqlite3
import time

import pytest
from watchdog.observers import Observer

from pitboard.board import feed as feeding
from pitboard.board.feed import Feed
from pitboard.ledger.logs.watcher import Watcher
from pitboard.ledger.store import writing
from pitboard.ledger.workspace import Workspace
from tests.logs import use
from tests.rig.driver import wait


class Watched:
    def __init__(self):
        self.boards = []
        self.feed = Feed(Workspace.open(), self.boards.append)
        self.feed.start()
        wait(lambda: self.boards)

    def shows(self, *calls):
        def shown():
            return sorted(agent.usage.calls for agent in self.boards[-1].agents)

        wait(lambda: shown() == sorted(calls), 15, lambda: f"{shown()} {self.boards[-1].notices}")

    def says(self, words):
        wait(lambda: any(words in notice for notice in self.boards[-1].notices), 15)


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(feeding, "TICK", 0.05)
    monkeypatch.setattr(feeding, "_RETRY", 0.05)
    opened = []
    yield lambda: opened.append(Watched()) or opened[-1]
    for watched in opened:
        watched.feed.stop()


@pytest.fixture
def no_events(monkeypatch):
    monkeypatch.setattr(Watcher, "dispatch", lambda *_: None)


def age(folder):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (1e9, 1e9))


def test_events_alone_are_enough(watch, transcript, monkeypatch):
    monkeypatch.setattr("pitboard.ledger.logs.poller.Poller.recent", lambda _: [])
    log = transcript()
    log.call()
    watched = watch()
    wait(lambda: log.call() and watched.boards[-1].agents[0].usage.calls > 1, 15)


def test_a_mounted_folder_that_sends_no_events(watch, transcript, rollout, no_events, tmp_path):
    log = transcript()
    log.call(use("Agent"))
    rollout().call()
    (log.path.with_suffix("") / "tool-results").mkdir(parents=True)
    age(tmp_path)
    watched = watch()
    watched.shows(1, 1)
    log.subagent("a1").call(use("Read"))
    log.call(use("Agent"))
    wait(lambda: any(agent.subagents for agent in watched.boards[-1].agents), 15)
    for new in (transcript(), transcript(cwd="/new/project"), rollout(folder="sessions/2026/12/26")):
        new.call()
    watched.shows(2, 1, 1, 1, 1)


def test_the_inotify_limit(watch, transcript, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Observer, "schedule", refuse)
    log = transcript()
    log.call()
    watched = watch()
    watched.says("inotify watch limit reached")
    log.call()
    watched.shows(2)


def test_a_folder_removed_and_made_again(watch, transcript, claude):
    watched = watch()
    for count in range(1, 4):
        transcript().call()
        watched.shows(*[1] * count)
        shutil.rmtree(claude / "projects")


@pytest.mark.parametrize("step", [1200, -1200], ids=["sleep", "clock set back"])
def test_a_jump_of_the_clock_starts_a_sweep(watch, transcript, monkeypatch, no_events, step):
    monkeypatch.setattr("pitboard.ledger.logs.poller.Poller.recent", lambda _: [])
    log = transcript()
    log.call()
    watched = watch()
    watched.shows(1)
    log.call()
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + step)
    watched.shows(2)


def test_a_disk_that_fills_and_is_freed(watch, transcript, monkeypatch):
    def full(*_):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorname = "SQLITE_FULL"
        raise error

    log = transcript()
    log.call()
    watched = watch()
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write", full)
        log.call()
        watched.says("disk is full")
    watched.shows(2)
    wait(lambda: not watched.boards[-1].notices)


def test_two_monitors_and_twenty_hooks_during_a_first_scan(watch, history, transcript, start, totals):
    first, second = watch(), watch()
    log = transcript()
    payload = {"session_id": log.session, "transcript_path": str(log.path), "hook_event_name": "UserPromptSubmit"}
    for hook in [start("hook", env=os.environ | {"CLAUDE_PID": str(n + 2)}) for n in range(20)]:
        log.call(output=0)
        assert hook.communicate(json.dumps(payload)) == ("", "")
    for watched in (first, second):
        watched.shows(20, *[220] * 40)
        assert watched.boards[0].scan is not None and not watched.boards[-1].notices
    assert totals().items() >= (history | {"model_calls": history["model_calls"] + 20}).items()


def test_an_older_version_is_heeded_at_its_first_call(watch, transcript, claude, pitboard):
    pitboard("setup", "--yes")
    transcript().call()
    watched = watch()
    watched.shows(1)
    transcript(at=time.time()).call(version="2.1.92")
    watched.says("2.1.92 is in use")
    assert "PostToolBatch" not in json.loads((claude / "settings.json").read_text())["hooks"]
