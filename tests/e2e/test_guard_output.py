"""Bounded tool output, with the real CLI and SDK, checked in the requests that the mock received."""

import asyncio
import re
from pathlib import Path

import pytest
from claude_agent_sdk import create_sdk_mcp_server
from claude_agent_sdk import tool as mcp_tool

from pitboard.support import text
from tests.e2e.hosting import ask, client, in_a_loop, launch, log, notes
from tests.e2e.in_place import begin, blocks_of, start, turn
from tests.e2e.rotating import set_up
from tests.rig.mock_api import bash, say, tool

ON = "[guards.output]\nenabled = true\nlimit_chars = 4000\n"
PASSES = [f"tests/test_{n}.py::test_it PASSED\n" for n in range(700)]
SUITE = "".join(
    [*PASSES[:300], "FAILED tests/test_x.py::test_y - boom\n", *PASSES[300:], "== 1 failed, 700 passed ==\n"]
)
SOURCE = "".join(f"value_{n} = {n}\n" for n in range(900))


@pytest.fixture(autouse=True)
def project(rig):
    (rig.project / "source.py").write_text(SOURCE)
    (rig.project / "suite").write_text(f"#!/bin/sh\ncat <<END\n{SUITE}END\nexit $1\n")
    (rig.project / "suite").chmod(0o755)
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(./suite *)", "Bash(seq *)"]})


def results(rig, lane="main"):
    """The text of each tool result, as the model got it."""
    messages = rig.mock.served(lane)[-1].body["messages"]
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    contents = [block["content"] for block in blocks if block["type"] == "tool_result"]
    return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]


def log_path(digest):
    return re.search(r"/\S+\.log", digest)[0]


def run_headless(rig, *calls):
    rig.configure(ON)
    rig.pitboard("setup", "--yes")
    rig.mock.script(*map(say, calls))
    rig.headless("go")
    assert log(rig) == ""
    return results(rig)


def test_a_long_output_becomes_a_digest_whose_file_the_agent_may_read(rig):
    def read_it(request):
        if "This is a digest" in request.news:
            return say(tool("Read", file_path=log_path(request.news), offset=300, limit=1))
        return None

    rig.mock.respond = read_it
    digest, read, short = run_headless(rig, bash("./suite 0"), bash("seq 3"))
    assert len(digest) < 4000 and "Exit status 0" in digest and "test_299.py" not in digest
    assert "301: FAILED tests/test_x.py::test_y - boom" in digest and "702: == 1 failed, 700 passed ==" in digest
    assert "test_699.py" in digest and "test_299.py" in read and short.startswith("1\n2\n3")
    path = Path(log_path(digest))
    assert path.read_text() == SUITE.rstrip() and path.stat().st_mode & 0o777 == 0o600
    (session,) = rig.pitboard("status", "--json", "--all")["sessions"]
    kept_out = (len(SUITE.rstrip()) - len(digest)) / text.CHARACTERS_PER_TOKEN
    assert session["notes"][-1] == f"~{text.tokens(kept_out)} tokens kept out of 1 long output"


def test_a_failing_command_gets_a_digest_and_stays_an_error(rig):
    (rig.project / "fail").write_text("#!/bin/sh\nseq $1\necho '== 1 failed, 700 passed =='\nexit 3\n")
    (rig.project / "fail").chmod(0o755)
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(./fail *)"]})
    sizes = 3, 1500, 20_000, 60_000
    calls = [bash(f"./fail {size}") for size in sizes] + [
        bash("./fail 3000 && cat source.py"),
        bash("./fail 3000; rm x"),
    ]
    short, whole, partial, endless, with_file, refused = run_headless(rig, *calls)
    blocks = [block for _, block in blocks_of(rig.mock.served()[-1]) if block["type"] == "tool_result"]
    assert [block["is_error"] for block in blocks] == [True] * 6
    assert short.startswith("Exit code 3\n1\n2\n3\n== 1 failed")
    for digest in whole, partial, endless:
        assert digest.startswith("Exit code 3\n[Pitboard] This is a digest") and len(digest) < 4000
    assert "Test summary:\n1501: == 1 failed, 700 passed ==" in whole and "partial" not in whole
    assert Path(log_path(whole)).read_text().split()[:1500] == [str(number) for number in range(1, 1501)]
    assert "1 failed, 700 passed" in partial and "The log is partial" in partial and "the end of" not in partial
    assert Path(log_path(partial)).read_text().endswith("700 passed ==")
    assert "and the end of the output" in endless and "700 passed" not in endless
    assert "digest" not in with_file and "digest" not in refused and "2999" not in refused


def test_a_command_that_times_out_still_says_so(rig):
    (rig.project / "suite").write_text("#!/bin/sh\nseq 3000\nsleep 60\n")
    rig.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    (result,) = run_headless(rig, bash("./suite 0", timeout=1000))
    assert "timed out" in result and "This is a digest" in result


def test_a_file_is_never_shortened(rig):
    calls = tool("Read", file_path=str(rig.project / "source.py")), bash("cat source.py")
    for result in run_headless(rig, *calls, bash("sed -n 1,900p source.py")):
        assert all(line in result for line in SOURCE.splitlines())


def test_a_huge_output_and_a_subagents_output(rig):
    rig.mock.script(say(bash("./suite 0")), lane="sub")
    huge, _ = run_headless(rig, bash("seq 400000"), launch("Hello"))
    assert len(huge) < 4000 and "\n400000" in huge and len(Path(log_path(huge)).read_text().split()) == 400_000
    (theirs,) = results(rig, "sub")
    assert len(theirs) < 4000 and "1 failed, 700 passed" in theirs


@in_a_loop
async def test_a_bounded_client_needs_no_set_up_and_bounds_searches_and_mcp_tools(rig):
    rig.configure(ON)

    async def answer(_):
        return {"content": [{"type": "text", "text": SUITE}]}

    server = create_sdk_mcp_server("ci", tools=[mcp_tool(name, "", {})(answer) for name in ("build", "read_file")])
    grep = tool("Grep", pattern="value", output_mode="content", head_limit=400)
    calls = bash("./suite 0"), grep, tool("mcp__ci__build"), tool("mcp__ci__read_file"), bash("./suite 3")
    rig.mock.script(*map(say, calls))
    async with client(rig, mcp_servers={"ci": server}, allowed_tools=["Grep", "mcp__ci"]) as agent:
        await ask(agent, "go")
        shown = await asyncio.to_thread(notes, rig)
    *digests, file, failed = results(rig)
    assert [len(digest) < 4000 and "This is a digest" in digest for digest in digests] == [True] * 3
    assert SUITE.strip() in file and "test_200.py" not in failed
    assert "tokens kept out of 3 long outputs" in shown and "cut at the limit" in shown and log(rig) == ""


@in_a_loop
async def test_while_off_the_output_is_whole_and_the_board_says_nothing(rig):
    rig.mock.script(say(bash("./suite 0")))
    async with client(rig) as agent:
        await ask(agent, "go")
        shown = await asyncio.to_thread(notes, rig)
    assert SUITE.strip() in results(rig)[0] and "long output" not in shown


def test_in_a_terminal_tools_are_deferred_and_failures_stay_bounded_after_a_rotation(rig, tmux):
    rig.configure(ON + '[guards.tools]\ndeferred = ["Workflow"]\n')
    set_up(rig, plugin=True)
    agent = start(rig)
    session = begin(rig, agent, say("Ready."))
    rig.pitboard("handoff", session, "--wait")
    rig.mock.script(say(bash("./suite 3")), lane="sub")
    turn(rig, agent, "Test it", say(bash("./suite 3")), say(launch("Hello")), say("Done."))
    assert "NEW-MARKER" in rig.mock.served()[-1].text
    for digest in results(rig)[0], results(rig, "sub")[0]:
        assert digest.startswith("Exit code 3\n[Pitboard]") and "1 failed, 700 passed" in digest
    for request in rig.mock.served():
        assert "Workflow" not in [each["name"] for each in request.body["tools"]] and "\\nWorkflow" in request.text
    assert log(rig) == ""
