import pytest

from tests.rig.driver import Rig


@pytest.fixture
def rig():
    with Rig() as made:
        yield made


@pytest.fixture
def tmux(program):
    program("tmux")
