import os
import shutil

import pytest

from tests.rig.driver import Rig


@pytest.fixture
def rig():
    with Rig() as made:
        yield made


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("tmux is not installed; this test types into a pane")
