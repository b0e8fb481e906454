"""The permission that set-up adds, with the real CLI."""

import re

from pitboard.control.rotation import wording
from pitboard.handoff.note import Note
from tests.rig.mock_api import bash, say


def test_an_agent_searches_its_own_conversation_unasked_and_no_other(rig, monkeypatch):
    rig.edit_settings(permissions={"defaultMode": "default"})
    rig.pitboard("setup", "--yes")
    rig.headless("The other quokka is blue")
    monkeypatch.setenv("PITBOARD_HOME", str(rig.home))
    command = re.search(r"`([^`]*) WORDS`", wording.injected(Note({}), resumes=True))[1]
    wider = command.removesuffix(" --mine")
    rig.mock.script(say(bash(f"{command} quokka")), say(bash(f"{wider} quokka")))
    rig.headless("My quokka is green")
    own, refused = (request.news for request in rig.mock.served()[-2:])
    assert "1 match" in own and "My quokka is green" in own
    assert "approval" in refused and "blue" not in own + refused


def test_it_works_in_the_sandbox(rig, monkeypatch, program):
    program("bwrap"), program("socat")
    rig.edit_settings(sandbox={"enabled": True, "failIfUnavailable": True, "enableWeakerNestedSandbox": True})
    rig.pitboard("setup", "--yes")
    rig.pitboard("ingest")
    monkeypatch.setenv("PITBOARD_HOME", str(rig.home))
    command = re.search(r"`([^`]*) WORDS`", wording.injected(Note({}), resumes=True))[1]
    rig.mock.script(say(bash(f"touch {rig.home}/trial")), say(bash(f"{command} quokka")))
    rig.headless("My quokka is green")
    assert not (rig.home / "trial").exists() and "1 match" in rig.mock.served()[-1].news
