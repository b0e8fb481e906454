import json
import os
import random
import re
import time
from pathlib import Path

import pytest

from pitboard.control.guards.output import digest
from pitboard.providers.claude.tool_output import shows_a_file

ON = "[guards.output]\nenabled = true\nlimit_chars = 2000\n"
NOISE = "compiling errors.c and fail_test.c\n" * 400


def ran(agent, output, command="make", **response):
    """What the agent gets in place of the output, or None."""
    response = {"stdout": output, "stderr": "", "interrupted": False} | response
    reply = agent.hook("PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_response=response)
    return reply.get("hookSpecificOutput", {}).get("updatedToolOutput", {}).get("stdout")


def log_of(short):
    return Path(re.search(r"/.+\.log", short)[0])


@pytest.mark.parametrize(
    "line",
    [
        "FAILED tests/test_a.py::test_b - assert 1 == 2",
        "E   AssertionError: assert 1 == 2",
        "error[E0308]: mismatched types",
        "src/a.ts(3,1): error TS2322: Type 'string' is wrong",
        "main.c:4:2: error: expected ';'",
        "--- FAIL: TestParse (0.00s)",
        "  ● parser › reads a list",
        "npm ERR! code 1",
        "===== 3 failed, 12 passed in 0.5s =====",
        "test result: ok. 40 passed; 0 failed",
        "Ran 12 tests in 0.1s",
    ],
)
def test_a_telling_line_in_the_middle_is_kept_and_noise_is_not(line):
    above, _, tail = digest(f"{NOISE}\x1b[31m{line}\x1b[0m\n{NOISE}the end\n", 1000).partition("Last lines:")
    assert above.splitlines()[1:] == [f"401: {line}"]
    assert tail.endswith("the end\n")


def test_a_digest_fits_its_room_and_keeps_the_end():
    dice = random.Random(4)
    pieces = ["error: x", "1 passed", "\n", "\n", "\r", "é" * 500, "\x1b[", "\0", " "]
    for _ in range(100):
        room = dice.randrange(1300, 4000)
        short = digest("".join(dice.choices(pieces, k=dice.randrange(2000))) + "\nEND", room)
        assert len(short) <= room
        assert short.endswith("END\n")


def test_lines_at_the_end_of_a_huge_output_keep_their_numbers():
    assert "300001: error: late" in digest("0123456789\n" * 300_000 + "error: late\n" + NOISE, 1000)


@pytest.mark.parametrize(
    ("command", "shows"),
    [
        ("cat a.py", True),
        ("cd src && sed -n '1,400p' a.py", True),
        ("cat -n a.py | head -500", True),
        ("head -n 500 2024.csv", True),
        ('for f in *.py; do cat "$f"; done', True),
        ("git show HEAD:a.py", True),
        ("find . -name '*.py' | xargs cat", True),
        ("pytest -v 2>&1 | tail -500", False),
        ("cat > a.py <<END\nprint(1)\nEND\npython a.py", False),
        ("sed -i s/a/b/ a.py && make", False),
        ("git log", False),
    ],
)
def test_which_commands_show_a_file(command, shows):
    assert shows_a_file("Bash", {"command": command}) == shows


def test_only_what_is_past_the_limit_is_touched(session, configure):
    agent = session()
    assert ran(agent, NOISE) is None
    configure(ON)
    assert ran(agent, NOISE[:2000]) is ran(agent, NOISE, "cat a.c") is ran(agent, NOISE, isImage=True) is None
    short = ran(agent, NOISE[:2001])
    assert len(short) < 2000
    assert log_of(short).read_text() == NOISE[:2001]


def test_the_status_is_told(session, configure):
    configure(ON)
    assert "Interrupted." in ran(session(), NOISE, interrupted=True)
    assert "Exit status 1: Files differ." in ran(session(), NOISE, returnCodeInterpretation="Files differ")


def test_no_saving_is_claimed_where_claude_code_would_have_cut_it_anyway(session, configure, agents):
    configure(ON)
    (agent := session()).log.call()
    assert ran(agent, NOISE * 3)
    assert "kept out" not in str(agents()[0]["notes"])
    ran(agent, NOISE)
    assert "tokens kept out of 1 long output" in str(agents()[0]["notes"])


def test_old_logs_are_pruned_and_claude_codes_files_are_not(session, configure, monkeypatch):
    configure(ON + "keep_days = 2")
    old, recent = log_of(ran(session(), NOISE)), log_of(ran(session(), NOISE))
    (theirs := old.with_name("b1.txt")).touch()
    for path in (old, theirs):
        os.utime(path, (time.time() - 2 * 86_400,) * 2)
    later = time.time() + 7200
    monkeypatch.setattr("time.time", lambda: later)
    ran(session(), NOISE)
    assert [path.exists() for path in (old, recent, theirs)] == [False, True, True]


def test_an_output_that_cannot_be_saved_is_left_whole(session, configure, faults):
    configure(ON)
    (agent := session()).log.path.with_suffix("").write_text("a file in the folder's place")
    assert ran(agent, NOISE) is ran(session(), NOISE, persistedOutputPath="/no/such/file") is None
    assert "NotADirectoryError" in faults()
    assert "FileNotFoundError" in faults()


def test_a_short_failure_gets_no_remark(session, configure):
    configure(ON)
    agent = session(BASH_MAX_OUTPUT_LENGTH="2000")
    assert agent.hook("PostToolUseFailure", tool_name="Bash", error="Exit code 1\nno") == {}
    assert "limit of 2,000" in str(agent.hook("PostToolUseFailure", tool_name="Bash", error=NOISE[:2011]))


def test_set_up_follows_the_guard_on_and_off(session, configure, pitboard, agents, claude):
    def set_up():
        pitboard("setup", "--yes")
        settings = json.loads((claude / "settings.json").read_text())
        return settings.get("env"), "PostToolUse" in settings["hooks"]

    assert set_up() == (None, False)
    (agent := session()).log.call()
    agent.hook("SessionStart", source="startup")
    configure(ON)
    assert "needs `pitboard setup` again" in str(agents()[0]["notes"])
    assert set_up() == (None, True)
    assert agents()[0]["notes"] == []
    configure("")
    assert set_up() == (None, False)


def test_an_older_claude_code_gets_the_variable_and_costs_a_newer_one_nothing_of_its_plugin(
    transcript, configure, pitboard, claude
):
    configure(ON)
    pitboard("setup", "--yes")
    script = claude / "skills/pitboard/hooks/pitboard.js"
    whole = script.read_text()
    transcript(at=time.time()).add("user", version="2.1.300", message={"role": "user", "content": "Hello"})
    pitboard("setup", "--yes")
    assert json.loads((claude / "settings.json").read_text())["env"] == {"BASH_MAX_OUTPUT_LENGTH": "2000"}
    assert script.read_text() == whole
