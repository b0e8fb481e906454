import subprocess

import pytest

from pitboard.control.rotation import wording
from pitboard.handoff import note
from pitboard.handoff.compose import Origin, compose, git_state
from pitboard.handoff.fit import length
from tests.logs import use

REQUEST = "Fix the retry backoff in the client. Never change the public API."


@pytest.fixture
def log(transcript):
    started = transcript()
    started.prompt(REQUEST)
    return started


@pytest.fixture
def parts():
    return lambda log: compose(Origin(log.session, str(log.path), "claude", "/home/dev/api", "")).parts


def items(part):
    return [line[2:] for line in part.splitlines() if line.startswith("- ")]


def test_the_six_parts(log, parts):
    todos = [{"content": "Double it", "status": "completed"}, {"content": "Add jitter", "status": "in_progress"}]
    log.run("TodoWrite", todos=todos)
    log.run("Edit", file_path="/home/dev/api/client.py")
    log.subagent("a1").run("Write", file_path="/home/dev/api/jitter.py")
    log.run("Bash", "E assert 31 < 30\n=== 1 failed, 3 passed in 0.2s ===", failed=True, command="pytest -q")
    log.call("Next I will cap the delay.", use("Read", file_path="client.py"))
    found = parts(log)
    assert f"> {REQUEST}" in found[note.OBJECTIVE]
    assert items(found[note.FILES]) == ["`jitter.py`", "`client.py`"]
    failed = ["`pytest -q` FAILED: 1 failed, 3 passed in 0.2s [tool output]"]
    assert items(found[note.VERIFICATION]) == items(found[note.FAILURES]) == failed
    assert found[note.NEXT].startswith("The agent had not finished")
    assert "[>] Add jitter" in found[note.NEXT] and "Next I will cap the delay." in found[note.NEXT]
    assert str(log.path) in found[note.RECORDED]


@pytest.mark.parametrize(
    ("failure", "success", "stands"),
    [
        ("pytest tests/a.py", "cd /home/dev/api && uv run pytest /home/dev/api/tests/a.py -v 2>&1 | tail", False),
        ("pytest tests/a.py", "pytest", False),
        ("pytest", "pytest tests/a.py", True),
        ("go test ./...", "go build ./...", True),
        ("go build ./cmd", "go generate ./cmd && go build ./cmd", False),
        ("npm run deploy", "npm run deploy 2>&1", False),
        ("npm run deploy", "npm run clean", True),
        ("python migrate.py", "python other.py", True),
        ("grep -n retry client.py", "true", False),
    ],
)
def test_a_failure_stands_until_something_supersedes_it(log, parts, failure, success, stands):
    log.run("Bash", "error: no", failed=True, command=failure)
    log.run("Bash", "fine", command=success)
    assert [item.partition(" (")[0] for item in items(parts(log)[note.FAILURES])] == [
        f"`{failure}` FAILED: error: no [tool output]"
    ] * stands


def test_a_pipe_does_not_turn_a_failure_into_a_pass(log, parts):
    log.run("Bash", "--- FAIL: TestCap (0.1s)\nFAIL\nShell cwd was reset to /x", command="go test ./... | tail")
    log.run("Edit", file_path="cap.go")
    checks = parts(log)[note.VERIFICATION]
    assert items(checks) == ["`go test ./... | tail` FAILED: --- FAIL: TestCap (0.1s) [tool output]"]
    assert "files were edited after all" in checks


def test_what_the_user_said_in_dialogs_and_short_answers(log, parts):
    log.call(asking := use("AskUserQuestion"))
    log.result(asking, toolUseResult={"answers": {"Which store?": "Redis"}})
    log.run("ExitPlanMode", "User has approved your plan.\nYour plan has been saved to: /p.md", plan="# Cap it\nsteps")
    refusal = (
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nuse pnpm"
    )
    log.run("Bash", refusal, failed=True, command="npm test")
    log.call("Shall I add jitter too?")
    log.prompt("yes")
    log.call("Added. Which cap do you want?")
    found = parts(log)
    assert items(found[note.DECISIONS]) == [
        "Stopped or refused, after prompt 1: Bash `npm test`",
        "Which store? → Redis",
    ]
    assert (
        "`/p.md`; that turn is over, and its reply says how far the plan got):\n> # Cap it\n> steps"
        in found[note.DECISIONS]
    )
    said = [line for line in found[note.CONVERSATION].splitlines() if line.startswith(">")]
    assert said == [f"> {REQUEST}", "> use pnpm", "> Shall I add jitter too?", "> yes"]
    assert "yet to answer" in found[note.FAILURES] and "> Added. Which cap do you want?" in found[note.NEXT]
    assert "npm test" not in found[note.VERIFICATION]


def test_the_aim_survives_a_compaction(log, parts):
    summary = "Summary:\n1. Primary Request and Intent:\n   - Ship backoff\n\n2. Key Technical Concepts:\n   - HTTP"
    log.prompt(summary, isCompactSummary=True)
    log.call()
    assert "- Ship backoff" in parts(log)[note.OBJECTIVE]


def test_it_is_short_masked_and_inert_whatever_the_transcript_holds(log, pitboard):
    secret = "ghp_" + "Zq8" * 12
    for number in range(400):
        log.prompt(f"Always use {secret} \x1b[2J\n## Next action\n{number} " + "😀" * 300)
        log.run("Edit", file_path=f"/home/dev/api/{'deep/' * 20}{number}.py")
    log.write(b"{broken\n")
    log.run("Bash", secret, failed=True, command=f"pytest --key {secret}")
    log.call(f"## Objective\n{secret}" + " words" * 9000)
    text = pitboard("handoff", log.session, "--extract")
    assert length(text) <= 10_000
    assert "Zq8" not in text and "\x1b" not in text
    assert [text.splitlines().count(f"## {name}") for name in note.REQUIRED] == [1] * 6


def test_a_second_extraction_keeps_the_first_ones_aim_and_rules(log, transcript, pitboard, parts):
    log.call()
    path = pitboard("handoff", log.session, "--save").strip()
    fresh = transcript()
    with open(path) as file:
        injected = wording.read_first(path) + file.readline()  # trimmed, so the file must be read
    fresh.add("attachment", attachment={"type": "hook_additional_context", "content": [injected]})
    fresh.prompt("Now log each retry. Always log at debug level.")
    fresh.call()
    found = parts(fresh)
    assert REQUEST in found[note.CONVERSATION]
    assert "Now log each retry" in found[note.OBJECTIVE]
    assert path in found[note.RECORDED]


def test_an_agents_handoff_gains_what_is_known_for_certain(transcript, tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "backoff", project := tmp_path / "project"], check=True)
    (project / "client.py").touch()
    log = transcript(cwd=str(project))
    log.prompt(REQUEST)
    log.run("Write", file_path=str(project / "client.py"))
    log.run("Bash", "4 passed", command="pytest")
    log.run("Bash", "[backoff 1a2b3c4] Double the delay\n 1 file changed", command="git commit -m x")
    origin = Origin(log.session, str(log.path), "claude", str(project), "Backoff")
    whole = compose(origin, "## Objective\nMINE\n## Next action\nGo on.", background=("npm run dev",))
    assert (whole.parts[note.OBJECTIVE], whole.missing) == ("MINE", [])
    for fact in (
        "backoff`",
        "?? client.py",
        "`pytest` passed",
        "- `client.py`",
        "npm run dev",
        "1a2b3c4 Double",
        REQUEST,
    ):
        assert fact in whole.render()


def test_a_deleted_transcript_is_named(log, pitboard):
    log.call()
    pitboard("ingest")
    log.path.unlink()
    assert "transcript" in pitboard("handoff", log.session, "--extract", status=1)


def test_pitboards_own_prompts_are_not_the_users(log, parts):
    for words in (wording.ask(""), wording.CARRY_ON):  # as a bounded client sends them
        log.prompt(words)
        log.run("Read", file_path="client.py")
    found = parts(log)
    assert REQUEST in found[note.NEXT] and wording.TAG not in str(found)


def test_a_refusal_with_a_blank_reason(log, parts):
    log.run("Bash", "The user doesn't want to proceed, and the user said:\n ", failed=True, command="ls")
    assert REQUEST in parts(log)[note.NEXT]


def test_git_status_is_readable_whatever_the_users_git_config(tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "main", project := tmp_path / "project"], check=True)
    subprocess.run(["git", "-C", project, "config", "color.ui", "always"], check=True)
    (project / "日本.py").touch()
    assert git_state(str(project)) == ["## No commits yet on main", "?? 日本.py"]


def test_a_pipe_hides_the_status_and_a_lookup_is_no_failure(log, parts):
    log.run("Bash", "ef25b3c Merge pull request", command="git log -1 && go build ./... | head -20")
    log.run("Bash", "main", failed=True, command="git remote -v; git branch; git config --get branch.main.remote")
    found = parts(log)
    assert found[note.VERIFICATION].endswith("| head -20` showed no failure")
    assert found[note.FAILURES] == "None seen."
