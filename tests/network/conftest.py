import os
from contextlib import ExitStack

import pytest

from pitboard.ledger.workspace import Workspace
from pitboard.network.feed import NetworkFeed
from tests.network.servers import eventually
from tests.network.sshd import Machine, sshd


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    with sshd(tmp_path_factory.mktemp("sshd")) as running:
        monkeypatch.setenv("PATH", f"{running.bin}{os.pathsep}{os.environ['PATH']}")
        yield running


@pytest.fixture
def machine(tmp_path):
    return lambda name: Machine(tmp_path / "machines" / name)


@pytest.fixture
def devbox(server, machine, configure):
    configure((made := machine("devbox")).config)
    return made


class Following:
    """The monitor's feed, without a screen."""

    def __init__(self):
        self.boards = []
        self.feed = NetworkFeed(Workspace.open(), self.boards.append)
        self.feed.start()

    def until(self, holds):
        return eventually(lambda: self.boards and holds(board := self.boards[-1]) and board)


@pytest.fixture
def follow():
    with ExitStack() as stack:

        def start():
            stack.callback((following := Following()).feed.stop)
            return following

        yield start
