"""The monitor of one machine, and the real CLI on another, through a real sshd."""

import shlex

import pytest

from tests.e2e.rotating import assert_fresh, first_turn, next_request, set_up
from tests.network.sshd import script, sshd
from tests.rig.driver import PITBOARD, Rig

pytestmark = pytest.mark.usefixtures("tmux")


@pytest.fixture
def laptop(rig, tmp_path):
    """`rig` is its host, devbox."""
    with sshd(tmp_path) as server, Rig() as made:
        variables = [f"{name}={value}" for name, value in rig.env.items()]
        command = script(tmp_path / "pitboard-there", f'exec {shlex.join(["env", "-i", *variables, *PITBOARD])} "$@"')
        made.env["PATH"] = f"{server.bin}:{made.env['PATH']}"
        made.configure(f'[hosts.devbox]\ncommand = "{command}"\ntimeout = 60')
        yield made


def test_h_rotates_an_agent_of_another_host_after_a_review(rig, laptop):
    set_up(rig)
    agent, old = first_turn(rig)
    monitor = laptop.open(*PITBOARD)
    monitor.wait_for("devbox:project")
    monitor.press("h")
    monitor.wait_for("enter rotate")
    monitor.press("r", "Enter")
    monitor.wait_for("waiting for your review")
    monitor.press("h")
    monitor.wait_for("NEW-MARKER")
    monitor.press("Enter")
    monitor.wait_for("↻ 1")
    assert_fresh(next_request(rig, agent), old)
    assert not (laptop.home / "handoffs").exists()
