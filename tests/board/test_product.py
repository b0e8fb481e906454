"""What a finished agent produced."""

import time

import pytest

from pitboard.board import products
from pitboard.board.snapshot import Snapshots
from pitboard.handoff.product import product_of
from pitboard.ledger import spool
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.titles import OWN_OPENINGS
from pitboard.parsers.tool_requests import ToolRequest
from pitboard.support.home import Home
from tests.logs import use

COMMITTED = "[main 1a2b3c4] Add jitter\n 1 file changed, 2 insertions(+)"
REQUEST = "https://github.com/acme/api/pull/12"
REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def edit(log, path="/home/dev/api/retry.py", before="a\n", after="b\nc\n", **options):
    log.run("Edit", file_path=path, old_string=before, new_string=after, **options)


def shell(log, command, output="", failed=False):
    log.run("Bash", output, failed, command=command)


@pytest.fixture
def log(transcript):
    log = transcript()
    log.prompt("Add jitter")
    return log


@pytest.fixture
def produced(agents):
    def finish(log):
        log.call("Done.")
        return next(agent["produced"] for agent in agents() if agent["id"] == log.session)

    return finish


def lines(product):
    return product["lines_added"], product["lines_removed"]


@pytest.mark.parametrize("columns", [40, 80])
def test_the_pane_shows_it_in_place_of_the_last_tools(log, produced, pitboard, monkeypatch, columns):
    edit(log)
    shell(log, "pytest -q", "42 passed in 1s")
    shell(log, "git commit -am 'Add jitter'", COMMITTED)
    shell(log, "gh pr create --fill", REQUEST)
    monkeypatch.setenv("COLUMNS", str(columns))
    assert "lately" in pitboard("status")
    assert produced(log) == {
        "files_changed": 1,
        "lines_added": 2,
        "lines_removed": 1,
        "lines_are_exact": True,
        "check": {"command": "pytest -q", "outcome": "passed", "edited_since": False},
        "commits": [{"id": "1a2b3c4", "subject": "Add jitter"}],
        "pull_requests": [REQUEST],
    }
    shown = pitboard("status")
    assert all(words in shown for words in ("+2 −1 in 1 file", "tests pass", "1a2b3c4 Add jitter", "PR #12"))
    assert "lately" not in shown


def test_only_the_last_task_counts(log, produced):
    edit(log)
    shell(log, "git commit -am x", COMMITTED)
    assert produced(log)["commits"]
    log.prompt("Why did you do that?")
    assert produced(log) is None
    log.prompt("One more")
    edit(log, before="x\ny\nz\n", after="")
    product = produced(log)
    assert (lines(product), product["commits"]) == ((0, 3), [])


def test_the_patch_that_was_applied_counts_and_not_the_request(log, produced):
    write = use("Write", file_path="/home/dev/api/big.py", content="line\n" * 300)
    log.call(write)
    log.result(write, toolUseResult={"structuredPatch": [{"lines": [" same", "--- a rule", "+new", "+newer"]}]})
    product = produced(log)
    assert (lines(product), product["lines_are_exact"]) == ((2, 1), True)


def test_a_change_whose_lines_the_log_lacks_makes_the_count_an_estimate(log, produced, pitboard):
    edit(log)
    shell(log, "sed -i s/a/b/ other.py")
    product = produced(log)
    assert (product["files_changed"], product["lines_are_exact"]) == (2, False)
    assert "~+2 −1" in pitboard("status")


def test_nothing_that_failed_or_was_denied_is_claimed(log, produced):
    edit(log, output="<tool_use_error>String to replace not found", failed=True)
    edit(log, output=REFUSED, failed=True)
    edit(log, path="/tmp/scratch.py")
    shell(log, "pytest", REFUSED, failed=True)
    shell(log, "git commit -am x", "Permission to use Bash has been denied.", failed=True)
    shell(log, "git commit -am x", "Exit code 1\npre-commit hook failed", failed=True)
    shell(log, "git commit -qam x | tail -1", "hook says no")
    shell(log, 'git commit -qam "x\n\ny"; git status', "hook says no")
    shell(log, "git commit --dry-run -am x")
    shell(log, "gh pr create --fill 2>&1 | tail", f'a pull request for branch "x" already exists:\n{REQUEST}')
    shell(log, "gh pr view", REQUEST)
    assert produced(log) is None


@pytest.mark.parametrize(
    ("runs", "outcome"),
    [
        ([("pytest", "1 failed", True), ("pytest", "3 passed", False)], "passed"),
        ([("pytest", "3 passed", False), ("pytest", "1 failed", True)], "failed"),
        ([("pytest", "1 failed", True), ("ruff check", "All checks passed!", False)], "failed"),
        ([("pytest", "1 failed", True), ("pytest --collect-only", "3 tests", False)], "failed"),
        ([("pytest | tail -3", "1 failed, 2 passed", False)], "failed"),
        ([("pytest | tail -3", "2 passed", False)], "passed"),
        ([("pytest | head -1", "collecting", False)], "unknown"),
        ([("pytest  -q > out.txt; echo done", "done", False)], "unknown"),
        ([("pytest", "3 passed", False), ("pytest | head -1", "collecting", False)], "unknown"),
        ([("pytest", "3 passed", False), ("go build | head", "", False)], "passed"),
        ([("pytest &", "", False)], "unknown"),
        ([("pytest", "Command running in background with ID: b1", False)], "unknown"),
        ([("pytest && git push", "3 passed\nrejected", True)], "unknown"),
        ([('go build ./... &&\n git commit -m "x\n\ny"', COMMITTED, False)], "passed"),
    ],
)
def test_a_check_passes_only_on_proof(log, produced, runs, outcome):
    for run in runs:
        shell(log, *run)
    assert produced(log)["check"]["outcome"] == outcome


def test_a_pass_from_before_the_last_edit_says_so(log, produced, pitboard):
    shell(log, "pytest", "3 passed")
    edit(log)
    assert produced(log)["check"]["edited_since"]
    assert "edited since tests passed" in pitboard("status")


def test_what_git_took_back_is_left_out(log, produced):
    edit(log)
    shell(log, "git commit -am x", "[main 1111111] First")
    shell(log, "git commit --amend -m y", "[main 2222222] Amended")
    shell(log, "git commit --allow-empty -m z", "[main 3333333] Mistake")
    shell(log, "git reset --soft HEAD~1")
    edit(log, path="/home/dev/api/other.py")
    edit(log)
    shell(log, "git restore other.py && git checkout retry.py")
    edit(log, path="/home/dev/api/try/out.py")
    shell(log, "rm -rf try")
    product = produced(log)
    assert (lines(product), product["commits"]) == ((2, 1), [{"id": "2222222", "subject": "Amended"}])


def test_a_rewound_task_is_left_out(log, produced):
    before = log.call("Ready.")
    log.prompt("Change it", parentUuid=before["uuid"])
    edit(log)
    assert produced(log)
    log.prompt("Only explain it", parentUuid=before["uuid"])
    assert produced(log) is None


def test_an_interrupted_task_has_not_finished(log, agents):
    edit(log)
    log.prompt("[Request interrupted by user]")
    assert agents()[0]["produced"] is None


def test_it_spans_rotations_and_subagents(log, transcript, produced, claude):
    edit(log)
    child = log.subagent("a1", "general-purpose")
    edit(child, path="/home/dev/api/child.py")
    child.call("Edited.")
    log.at = child.at
    log.compact()
    edit(log)
    fresh = transcript(at=log.at + 5)
    spool.leave(Home.find(), str(claude), "claude", rotations=[(log.session, fresh.session, log.at + 2, "key", "")])
    fresh.prompt(f"{OWN_OPENINGS[0]} Carry on.")
    shell(fresh, "pytest", "3 passed")
    product = produced(fresh)
    assert (product["files_changed"], lines(product), product["check"]["outcome"]) == (2, (6, 3), "passed")


def test_the_copy_that_an_undo_makes_counts_once(log, transcript, produced, claude):
    edit(log)
    copy = transcript(at=log.at + 5)
    copy.write(log.path.read_bytes().replace(log.session.encode(), copy.session.encode()))
    spool.leave(Home.find(), str(claude), "claude", rotations=[(log.session, copy.session, log.at + 2, "undo", "")])
    edit(copy)
    assert lines(produced(copy)) == (4, 2)


def test_codex_counts_its_patches_until_the_turn_is_rolled_back(rollout, agents):
    log = rollout()
    log.prompt("Speed it up")
    changes = {
        "/home/dev/search/a.rs": {"type": "update", "unified_diff": "@@ -1,2 +1,2 @@\n same\n-old\n+new\n"},
        "/home/dev/search/b.rs": {"type": "add", "content": "one\ntwo\n"},
    }
    log.add("event_msg", type="patch_apply_end", success=True, changes=changes)
    log.add("event_msg", type="patch_apply_end", success=False, changes=changes)
    log.run("cargo test", status=101)
    log.add("event_msg", type="task_complete")
    product = agents()[0]["produced"]
    assert (lines(product), product["check"]["outcome"]) == ((3, 1), "failed")
    log.add("event_msg", type="thread_rolled_back", num_turns=1)
    assert agents()[0]["produced"] is None


@pytest.mark.parametrize(
    ("arguments", "counted"),
    [
        ({"filePath": "a.py", "oldString": "x\ny", "newString": "x\nz\nw"}, (2, 1, True)),
        ({"filePath": "a.py", "content": "x\ny\n"}, (2, 0, False)),
        ({"patchText": "*** Update File: a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"}, (2, 1, True)),
        ({"patchText": "*** Update File: a.py\n@@\n+y\n*** Delete File: b.py\n*** End Patch"}, (1, 0, False)),
    ],
)
def test_other_tools_are_counted_from_their_requests(arguments, counted):
    request = ToolRequest("edit", ToolKind.EDIT, arguments, "/srv")
    assert product_of([request.effects("", StepOutcome.SUCCEEDED)], 0, "/srv").lines == counted
    assert product_of([request.effects("", StepOutcome.FAILED)], 0, "/srv") is None


def test_the_log_is_read_once_and_only_from_the_task_on(transcript, workspace, monkeypatch):
    log = transcript(at=time.time() - 900)
    log.prompt("First")
    for _ in range(100):
        edit(log)
    log.prompt("Second")
    edit(log)
    log.call("Done.")
    starts, reader = [], products.StepReader
    monkeypatch.setattr(products, "StepReader", lambda *given, start=0: starts.append(start) or reader(*given, start))
    snapshots = Snapshots(workspace())
    for _ in range(3):
        assert snapshots.board().agents[0].product.lines == (2, 1, True)
        snapshots.recheck()
    assert len(starts) == 1 and starts[0] > 0.9 * log.path.stat().st_size
