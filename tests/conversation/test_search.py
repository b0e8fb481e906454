import json
import os
import random

import pytest

from pitboard.control import processes
from pitboard.ledger import spool
from pitboard.providers.hooks import AgentProcess
from pitboard.support.home import Home
from tests.files import contents
from tests.logs import use


@pytest.fixture
def found(pitboard):
    return lambda *arguments: [match["text"] for match in pitboard("search", "--json", *arguments)["matches"]]


def rotate(workspace, old, new):
    with (ledger := workspace().ledger):
        ledger.execute("INSERT INTO rotations (old, new, at) VALUES (?, ?, ?)", (old.session, new.session, new.at))


def test_it_finds_what_was_said_run_written_and_printed(transcript, rollout, pitboard):
    log = transcript()
    log.prompt("Use the Zebra queue")
    log.run("Bash", "zebra: 3 jobs", command="zebra stats")
    log.run("Edit", file_path="a.py", old_string="pass", new_string="import zebra")
    log.subagent("a1").call("The zebra is slow")
    (other := rollout()).prompt("a zebra for Codex")
    matches = pitboard("search", "ZEBRA", "--json")["matches"]
    ours = [(match["kind"], match["text"]) for match in matches if match["session"] == log.session]
    assert ours == [
        ("prompt", "Use the Zebra queue"),
        ("tool call", "zebra stats"),
        ("tool result", "zebra: 3 jobs"),
        ("tool call", "-pass +import zebra"),
        ("reply", "The zebra is slow"),
    ]
    assert len(matches) == 6 and other.path.name.endswith(
        ({m["session"] for m in matches} - {log.session}).pop() + ".jsonl"
    )


def test_words_are_text_however_the_log_spells_them(transcript, found):
    seeded, log = random.Random(1), transcript()
    pieces = [*'.*[(\\"/%_$^', "é", "Ж", "日本", "😀", "ab", "Xyz"]
    for number in range(60):
        words = "".join(seeded.choices(pieces, k=seeded.randint(1, 5)))
        record = {"type": "user", "sessionId": log.session, "message": {"content": f"say {words} n{number}"}}
        log.path.write_text(json.dumps(record, ensure_ascii=number % 2 == 0).replace("/", "\\/") + "\n")
        assert found(words.swapcase()) == [f"say {words} n{number}"]
    log.prompt("axb")
    assert found("a.b") == found("sessionId") == []


def test_a_phrase_comes_before_its_words_apart(transcript, found):
    log = transcript()
    log.prompt("the backoff of each retry")
    assert found("retry", "backoff") == ["the backoff of each retry"]
    log.prompt("mend the retry\n  backoff")
    assert found("retry backoff") == ["mend the retry backoff"]


def test_output_is_bounded_and_what_was_said_wins(transcript, pitboard):
    log = transcript()
    log.prompt("the needle decision")
    for number in range(300):
        log.run("Read", f"{'hay ' * 500} needle {number} {'hay ' * 500}", file_path="a")
    printed = pitboard("search", "needle")
    assert len(printed) < 9000 and "There are more" in printed
    assert "the needle decision" in printed and "needle 299" in printed and "needle 100" not in printed


def test_secrets_are_masked_and_cannot_be_spelled_out(transcript, found):
    transcript().prompt("deploy with ghp_" + "Zq8" * 12 + " \x1b[2J now")
    assert found("deploy") == ["deploy with [masked] �[2J now"]
    assert found("ghp_Zq8") == found("deploy Zq8Z") == []


def test_a_session_means_its_agents_whole_chain_and_no_other(transcript, workspace, found):
    first, second, stranger = transcript(), transcript(), transcript()
    for number, log in enumerate((first, second, stranger)):
        log.prompt(f"topic {number}")
        log.call()
    rotate(workspace, first, second)
    for log in (first, second):
        assert found("topic", "--session", log.session) == ["topic 0", "topic 1"]


def test_what_an_undo_copied_shows_once_in_a_search_of_that_agent(transcript, workspace, found):
    first, restored = transcript(), transcript()
    restored.write(first.prompt("topic") | {"sessionId": restored.session})
    for log in (first, restored):
        log.call()
    rotate(workspace, first, restored)
    assert found("topic", "--session", restored.session) == ["topic"]


def test_mine_is_the_calling_agent_and_cannot_be_widened(transcript, pitboard, found, claude):
    mine, other = transcript(), transcript()
    mine.prompt("topic mine")
    other.prompt("topic other")
    mine.call(searching := use("Bash", command="pitboard search --mine topic"))
    assert "--session" in pitboard("search", "--mine", "topic", status=1)
    processes.save(Home.find(), AgentProcess("claude", os.getppid(), mine.session, str(mine.path), str(claude), ""))
    mine.result(searching, pitboard("search", "--mine", "topic"))
    assert found("--mine", "topic") == ["topic mine"]
    assert "--from" in pitboard("search", "--mine", "topic", "--from", other.path, status=2)
    with pytest.raises(SystemExit):
        pitboard("search", "--mine", "topic", "--session", other.session)


def test_nothing_of_the_text_is_stored(transcript, found, tmp_path):
    log = transcript()
    log.prompt("title")
    log.call("a quokka appears")
    assert found("quokka", "--session", log.session)
    assert not any(b"quokka" in path.read_bytes() for path in (tmp_path / "pitboard").rglob("*") if path.is_file())


def test_a_log_that_has_gone_is_named(transcript, pitboard):
    (log := transcript()).call()
    pitboard("ingest")
    log.path.unlink()
    assert str(log.path) in pitboard("search", "ok", "--session", log.session)


@pytest.mark.parametrize("arguments", [(" ",), ("x" * 501,), ("x", "--limit", "0"), ("x", "--limit", "101")])
def test_bad_arguments_are_refused(pitboard, arguments):
    assert "pitboard: " in pitboard("search", *arguments, status=2)


def test_set_up_adds_one_permission_and_takes_only_that_away(claude, pitboard):
    (path := claude / "settings.json").write_text(json.dumps(theirs := {"permissions": {"allow": ["Read"]}}))
    assert "--no-search" in pitboard("setup", "--yes")
    first, ours = json.loads(path.read_text())["permissions"]["allow"]
    assert first == "Read" and ours.endswith("pitboard search --mine:*)")
    assert "nothing to change" in pitboard("setup", "--yes")
    pitboard("setup", "--yes", "--no-search")
    assert json.loads(path.read_text())["permissions"] == theirs["permissions"]
    pitboard("setup", "--yes")
    pitboard("setup", "--yes", "--remove")
    assert json.loads(path.read_text()) == theirs


@pytest.mark.parametrize("ledger", ["none", "closed", "open"])
def test_it_writes_nothing_and_finds_what_the_ledger_has_yet_to_read(transcript, pitboard, workspace, tmp_path, ledger):
    (old := transcript()).prompt("The quokka is blue")
    old.call()
    if ledger == "open":
        workspace()
    elif ledger == "closed":
        workspace().ledger.close()
    (new := transcript()).call("A green quokka")
    spool.leave(Home.find(), str(new.config), "claude", rotations=[(old.session, new.session, old.at, "key", "")])
    before = contents(tmp_path)
    assert len(pitboard("search", "--session", new.session[:8], "quokka", "--json")["matches"]) == 2
    assert contents(tmp_path) == before
