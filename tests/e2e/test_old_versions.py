"""Set-up with the older versions of Claude Code that people still run. scripts/test-old-claudes installs them."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from tests.e2e.in_place import begin, bridges, served
from tests.e2e.rotating import NO_TMUX, set_up, until_idle
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import say, tool

pytestmark = pytest.mark.usefixtures("tmux")
VERSIONS = ["2.1.92", "2.1.233", "2.1.327"]


@pytest.fixture
def use_version(rig, program):
    def put_on_path(version):
        folder = Path(__file__).parents[2] / ".venv" / f"claude-{version}"
        program(str(folder / "claude")), program("node")
        rig.env["PATH"] = f"{folder}:{rig.env['PATH']}:{os.path.dirname(shutil.which('node'))}"

    return put_on_path


def checks(rig):
    return json.loads(rig.run(*PITBOARD, "doctor", "--json").stdout)["checks"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_deny_rule_still_holds_and_no_dialog_appears(rig, use_version, version):
    use_version(version)
    (rig.project / "private").write_text("TOP-SECRET")
    rig.edit_settings(permissions={"defaultMode": "default", "deny": ["Read(./private)"]})
    rig.pitboard("setup", "--yes")
    rig.mock.script(say(tool("Read", file_path=str(rig.project / "private"))), say("FINISHED"))
    pane = rig.open("claude")
    pane.wait_for("❯")
    time.sleep(2)
    assert "Settings" not in pane.screen()
    pane.submit("read it")
    pane.wait_for("FINISHED")
    assert "denied" in rig.mock.served()[-1].news and "TOP-SECRET" not in rig.mock.served()[-1].text
    wait(lambda: list(rig.home.glob("attention/*.json")))  # our hooks run
    assert not [check for check in checks(rig) if check["status"] == "failed"]


@pytest.mark.parametrize("version", VERSIONS[:2])
def test_doctor_fails_on_hooks_that_were_set_up_for_a_newer_version(rig, use_version, version):
    rig.pitboard("setup", "--yes")
    use_version(version)
    assert any(check["status"] == "failed" and "PostModelSwitch" in check["message"] for check in checks(rig))


def test_a_deny_rule_holds_again_in_an_older_version_that_turns_up_after_set_up(rig, use_version):
    (rig.project / "private").write_text("TOP-SECRET")
    rig.edit_settings(permissions={"defaultMode": "default", "deny": ["Read(./private)"]})
    rig.pitboard("setup", "--yes")
    use_version("2.1.92")

    def what_it_reads():
        rig.mock.script(say(tool("Read", file_path=str(rig.project / "private"))), say("FINISHED"))
        rig.run("claude", "-p", "read it")
        return rig.mock.served()[-1].text

    assert "TOP-SECRET" in what_it_reads()  # It skips the settings, and nothing of Pitboard's runs.
    assert "2.1.92 is in use" in rig.run(*PITBOARD, "status").stderr
    assert "TOP-SECRET" not in what_it_reads()


def test_doctor_prints_why_claude_code_refuses_the_plugin(rig):
    rig.pitboard("setup", "--yes")
    module = rig.config / "skills/pitboard/hooks/pitboard.js"
    module.write_text(module.read_text().replace('on("turn.start"', 'on("turn.invented"'))
    (plugin,) = (check for check in checks(rig) if check["check"] == "plugin")
    assert plugin["status"] == "failed" and "turn.invented" in plugin["message"]


def test_a_version_that_is_too_old_for_the_plugin_rotates_in_a_new_session(rig, use_version):
    use_version("2.1.301")
    set_up(rig, plugin=True)
    pane = rig.open("claude")
    pane.wait_for("❯")
    session = begin(rig, pane, say("OLD-ANSWER"))
    until_idle(rig)
    assert not bridges(rig)
    rig.pitboard("handoff", session, "--use", "extracted", "--wait")
    pane.submit("NEXT-PROMPT")
    request = served(rig, pane, "NEXT-PROMPT")
    assert request.session != session and "OLD-PROMPT fix the parser" in request.text


def test_the_plugin_rotates_holds_and_undoes_in_a_version_that_lacks_some_of_its_events(rig, use_version):
    use_version("2.1.327")
    set_up(rig, plugin=True)
    pane = rig.open(*NO_TMUX, "claude")
    pane.wait_for("❯")
    wait(lambda: bridges(rig), explain=pane.screen)
    session = begin(rig, pane, say("OLD-ANSWER"))
    until_idle(rig)
    rig.pitboard("handoff", session, "--wait")
    rig.pitboard("hold", session)
    pane.submit("NEXT-PROMPT")
    pane.wait_for("pitboard release")
    assert "NEXT-PROMPT" not in rig.mock.served()[-1].news
    rig.pitboard("release", session)
    request = served(rig, pane, "NEXT-PROMPT")
    assert request.session == session and request.text.count("NEW-MARKER") == 1

    until_idle(rig)
    rig.tmux("send-keys", "-t", pane.id, "DRAFT")
    pane.wait_for("DRAFT")
    assert "would lose your draft" in rig.run(*PITBOARD, "handoff", session, "--undo", "--wait").stdout
    assert "DRAFT" in pane.screen()
    rig.tmux("send-keys", "-t", pane.id, "C-u")
    wait(lambda: "❯ DRAFT" not in pane.screen().replace("\xa0", " "))
    rig.pitboard("handoff", session, "--undo", "--wait")
    pane.submit("LAST-PROMPT")
    request = served(rig, pane, "LAST-PROMPT")
    assert "OLD-ANSWER" in request.text and "NEW-MARKER" not in request.text
