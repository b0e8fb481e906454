"""What the board says that the real CLI produced, against what git counts."""

import subprocess

import pytest

from tests.e2e.in_place import begin, start, turn
from tests.e2e.rotating import gated, rotate_while_busy, sessions, set_up, until_idle
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say, tool

pytestmark = pytest.mark.usefixtures("tmux")


def test_a_task_is_summed_across_a_rotation_and_an_undo(rig):
    def run(command):
        return subprocess.run(command, shell=True, cwd=rig.project, check=True, capture_output=True, text=True).stdout

    gate = gated(rig)
    old, new = rig.project / "old.py", rig.project / "new.py"
    old.write_text("a\nb\na\nc\na\n")
    (rig.project / "pytest").write_text("#!/bin/sh\necho 3 passed\n")
    (rig.project / "pytest").chmod(0o755)
    run("git init -q && git config user.name Test && git config user.email test@example.com")
    run("git add old.py && git commit -qm First")
    allow = ["Bash(./gate)", "Bash(./pytest)", "Bash(git *)", "Edit", "Write"]
    rig.edit_settings(permissions={"defaultMode": "default", "allow": allow, "deny": ["Bash(gh *)"]})
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(
        rig,
        pane,
        say(tool("Read", file_path=str(old))),
        say(tool("Edit", file_path=str(old), old_string="a", new_string="z", replace_all=True)),
        say(tool("Edit", file_path=str(old), old_string="absent", new_string="x\ny")),
        say(gate),
        say(tool("Write", file_path=str(new), content="one\ntwo\n")),
        say(bash("./pytest")),
        say(bash("git add old.py new.py && git commit -m Second")),
        say(bash("gh pr create --fill")),
        say("Done."),
    )
    rotate_while_busy(rig, session)
    product = wait(lambda: sessions(rig)[0]["produced"], explain=pane.screen)
    assert "2 files changed, 5 insertions(+), 3 deletions(-)" in run("git show --stat")
    assert product == {
        "files_changed": 2,
        "lines_added": 5,
        "lines_removed": 3,
        "lines_are_exact": True,
        "check": {"command": "./pytest", "outcome": "passed", "edited_since": False},
        "commits": [{"id": run("git rev-parse --short HEAD").strip(), "subject": "Second"}],
        "pull_requests": [],
    }
    until_idle(rig)
    rig.pitboard("handoff", session, "--undo", "--wait")
    wait(
        lambda: [each["produced"] for each in sessions(rig) if each["id"] != session] == [product],
        explain=lambda: sessions(rig),
    )
    turn(rig, pane, "Thanks", say("You are welcome."))
    wait(lambda: [each["produced"] for each in sessions(rig)] == [None])
