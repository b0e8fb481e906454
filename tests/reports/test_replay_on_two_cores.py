"""Replay's short cuts give what the plain run of every call on one core gives."""

import os
import random
import threading

import pytest

from pitboard.ledger.workspace import Workspace
from pitboard.reports.replay import running, simulation
from pitboard.reports.replay.conversation import Conversation
from pitboard.system import SYSTEM
from tests.reports.histories import LONG_AGO

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(params=range(2))
def history(request, transcript):
    dice = random.Random(request.param)
    for length in (2, 5, 30, 70, 150, 260):
        log, context = transcript(at=LONG_AGO), dice.randint(15_000, 30_000)
        for _ in range(length):
            if dice.random() < 0.1:
                log.prompt("go on", at=log.at + dice.choice([5, 5, 5000]))
            grown = dice.randint(100, 5000)
            log.call(read=context, write=grown)
            context += grown


@pytest.fixture
def forks(monkeypatch):
    """Have any history shared out, and list the forks."""
    made, fork = [], os.fork
    monkeypatch.setattr("pitboard.support.forks._CALLS_WORTH_A_FORK", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # The test runner may have a thread of its own.
    monkeypatch.setattr(os, "fork", lambda: made.append(1) or fork())
    return made


@pytest.mark.parametrize("config", ["", "[plan]\ncache_read_weight = 0.1"])
def test_the_bounds_decide_nothing(history, pitboard, configure, monkeypatch, config):
    configure(config)
    quick = pitboard("replay", "--json")
    monkeypatch.setattr(simulation, "least_paying_context", lambda *_: 0)
    monkeypatch.setattr(Conversation, "is_small", False)
    assert any(policy["rotations"] for policy in quick["policies"])
    assert pitboard("replay", "--json") == quick


@pytest.mark.parametrize("helper_dies", [False, True])
def test_two_cores_give_the_same_answer(history, pitboard, request, monkeypatch, helper_dies):
    alone = pitboard("replay", "--json")
    forks = request.getfixturevalue("forks")
    if helper_dies:
        monkeypatch.setattr(running.Runner, "_help", lambda *_: os._exit(1))
    assert pitboard("replay", "--json") == alone
    assert forks == [1]


@pytest.mark.parametrize("helper_dies", [False, True])
@pytest.mark.parametrize("detached", [False, True])
def test_why_replays_beside_its_evidence(history, pitboard, claude, request, monkeypatch, helper_dies, detached):
    command = ("why", "--since", "all", "--all", "--json", *(("--from", claude) if detached else ()))
    alone = pitboard(*command)
    assert {"rotate", "compact"} & {action["id"] for action in alone["actions"]}
    forks = request.getfixturevalue("forks")
    if helper_dies:
        parent, reopen = os.getpid(), Workspace.reopen
        monkeypatch.setattr(Workspace, "reopen", lambda self: reopen(self) if os.getpid() == parent else os._exit(1))
    assert pitboard(*command) == alone
    # A replay that takes the helper's place forks too.
    assert len(forks) == (2 if helper_dies and SYSTEM.has_sqlite_in_forks else 1)
