import os

import pytest

from pitboard.support.home import Home
from tests.pacing.agent import Agent


@pytest.fixture
def start(transcript, monkeypatch, pitboard):
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *_: None)
    pitboard("setup", "--yes")
    made = []
    yield lambda **options: made.append(Agent(transcript(**options))) or made[-1]
    for gate in (gate for agent in made for gate in agent.gates):
        gate.close()
    assert not os.path.exists(Home.find().log)


@pytest.fixture
def reserved(start, configure):
    configure("[plan]\nreserve = 0.2\n")
    agent = start()
    agent.report(85)
    return agent
