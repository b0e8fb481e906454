import os
import shutil

import pytest

from tests.rig.driver import Rig


@pytest.fixture
def rig():
    with Rig() as made:
        yield made


@pytest.fixture
def program():
    def require(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed, and this test runs it")

    return require


@pytest.fixture
def tmux(program):
    program("tmux")
