"""A handoff ends where the conversation was read, though the log grows while it is made."""

import pytest

from pitboard.handoff import facts
from pitboard.handoff.compose import Origin, read_facts


@pytest.mark.parametrize("arrives", ["before", "between"])
def test_a_later_prompt_stays_out_of_a_conversation_that_was_once_rewound(transcript, monkeypatch, arrives):
    log = transcript()

    def turn(words, parent):
        prompt = log.prompt(words, parentUuid=parent)
        return log.call("Done.", parentUuid=prompt["uuid"])["uuid"]

    first = turn("FIRST", None)
    turn("REWOUND", first)
    last = turn("SECOND", first)
    read = facts._read

    def read_and_grow(*arguments):
        monkeypatch.setattr(facts, "_read", read)
        found = read(*arguments)
        log.prompt("LATER", parentUuid=last)
        return found

    if arrives == "before":
        log.prompt("LATER", parentUuid=last)
    else:  # A log with a rewind is read twice.
        monkeypatch.setattr(facts, "_read", read_and_grow)
    found = read_facts(Origin(log.session, str(log.path), "claude", log.cwd, "", ends_at=last))
    assert [said.text for said in found.dialogue_so_far() if said.is_prompt] == ["FIRST", "SECOND"]
