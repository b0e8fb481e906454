"""What the fresh conversation is told, and what the session view makes of it, with the real CLI and its plugin."""

import json
import re

import pytest

from tests.e2e.in_place import RESUME, begin, calls, start
from tests.e2e.rotating import rotation, set_up
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say, tool


def gate(number):
    return say(bash(f"./gate {number}"))


def test_a_chain_of_rotations_in_place_keeps_the_users_words_and_the_state(rig):
    (rig.project / "gate").write_text("#!/bin/sh\ntouch at$1\nuntil [ -e go$1 ]; do sleep 0.1; done\n")
    (rig.project / "gate").chmod(0o755)
    (skill := rig.project / ".claude/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies\n---\nSKILL-TEXT")
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(./gate *)", "Skill"]})
    rig.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    set_up(rig, plugin=True)
    agent = start(rig, "host")
    state = (
        tool("TaskCreate", subject="TASK-TEXT", description="d"),
        tool("Skill", skill="tidy"),
        bash("./gate server", run_in_background=True),
    )
    ways = ["agent", "MID-TURN use tabs", "", "extracted", "extracted", "agent"]
    session = begin(rig, agent, say(*state), *map(gate, range(len(ways) + 1)), prompt="FIRST-REQUEST never push")
    for number, way in enumerate(ways):
        wait((rig.project / f"at{number}").exists, 20, agent.screen)
        if way in ("agent", "extracted"):
            rig.pitboard("handoff", session, "--use", way)
        elif way:
            agent.submit(way)
        (rig.project / f"go{number}").touch()
        wait((rig.project / f"at{number + 1}").exists, 20, lambda: str(rotation(rig, session)))
    fresh = [request for request in calls(rig) if RESUME in request.news]
    assert len(fresh) == 4
    for request in fresh:
        assert "SKILL-TEXT" not in request.text and "interrupted" not in request.text.partition("# Handoff")[2]
        for fact in (
            "FIRST-REQUEST",
            "#1 TASK-TEXT",
            "for use:\\n- tidy",
            "`./gate server`",
            "Never touch the lexer",
        ):
            assert request.text.count(fact) == 1, fact
    assert [request.text.count("MID-TURN use tabs") for request in fresh] == [0, 1, 1, 1]
    shown = rig.pitboard("show", session, "--json")
    assert [task["prompt"] for task in shown["tasks"]] == ["FIRST-REQUEST never push"]
    assert "handoff" in [part["kind"] for part in shown["context"]]


def bill_by_length(request, reply):
    """Three characters to a token, as the CLI itself reckons."""
    sent = sum(
        len(json.dumps(request.body.get(key, ""), separators=(",", ":"))) for key in ("system", "tools", "messages")
    )
    return {
        "input_tokens": sent // 3,
        "output_tokens": 50,
        "cache_read_input_tokens": 0,
        "cache_creation_input_tokens": 0,
    }


def test_the_context_agrees_with_the_clis_own_breakdown(rig):
    (rig.project / "CLAUDE.md").write_text("Keep the lexer as it is.\n" * 400)
    (rig.project / "big.txt").write_text("some words of a long file\n" * 900)
    set_up(rig, plugin=True)
    rig.mock.bill = bill_by_length
    agent = start(rig, "host")
    session = begin(rig, agent, say(tool("Read", file_path=str(rig.project / "big.txt"))), say("Read it."))
    wait(lambda: any(message["type"] == "result" for message in agent.heard), explain=agent.screen)
    shown = rig.pitboard("show", session, "--json")
    agent.submit("/context")
    table = wait(
        lambda: next((m["result"] for m in agent.heard if "| Messages" in m.get("result", "")), None), 20, agent.screen
    )
    theirs = {name: float(size) * 1000 for name, size in re.findall(r"(?m)^\| ([\w ]+) \| ([\d.]+)k \|", table)}
    start_parts = {part["name"]: part["tokens"] for part in shown["context"] if part["kind"] == "fixed_start"}
    names = {"system_prompt": "System prompt", "tools": "System tools", "memory": "Memory files", "skills": "Skills"}
    assert start_parts == pytest.approx({ours: theirs[name] for ours, name in names.items()}, rel=0.05)
    assert shown["context_tokens"] - sum(start_parts.values()) == pytest.approx(theirs["Messages"], rel=0.05)
    (read,) = (part["tokens"] for part in shown["context"] if part["name"] == "Read")
    assert read == pytest.approx(theirs["Messages"], rel=0.1)
