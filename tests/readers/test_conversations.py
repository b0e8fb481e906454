"""What the three tools' logs say, as handoffs and as states."""

import json
from contextlib import closing

import pytest

from pitboard.board import sessions
from pitboard.board.sessions import describe_tool
from pitboard.conversation.outline import Outline
from pitboard.conversation.reader import StepReader, steps_at
from pitboard.ledger.read import queries
from pitboard.parsers.mutable_logs import open_as_lines
from pitboard.parsers.steps import StepKind
from pitboard.providers.registry import formats
from tests.readers.recordings import NAMES, DatabaseWriter, home_of, install, recorded_rows
from tests.readers.test_totals import history

_SAID = (StepKind.PROMPT, StepKind.REPLY, StepKind.TOOL_CALL, StepKind.TOOL_RESULT, StepKind.SUMMARY)


def longest_session(workspace):
    query = "SELECT s.id, path, format FROM sessions s JOIN calls ON session = s.id GROUP BY 1 ORDER BY count(*) DESC"
    return workspace().ledger.execute(query).fetchone()


@pytest.fixture
def handoff(workspace, pitboard):
    def extract(name):
        install(name)
        return pitboard("handoff", longest_session(workspace)[0], "--extract")

    return extract


@pytest.mark.parametrize("name", ["opencode-1.19", "opencode-1.1", "opencode-2.2", "gemini-0.72", "copilot-1.0.102"])
def test_a_handoff_has_the_task_the_edit_and_the_failing_check(name, handoff):
    text = handoff(name)
    for fact in ("Never touch the licence", "notes.txt", "python3 -m unittest missing", "Two lines", "JOB-resumed"):
        assert fact in text
    for noise in (
        "session_context",
        "untrusted_context",
        "PGID",
        "shellId",
        "task_result",
        "Thanks for the additional",
    ):
        assert noise not in text


@pytest.mark.parametrize("name", ["opencode-1.19-undo", "gemini-0.72-rewind"])
def test_an_undone_turn_is_not_handed_on(name, handoff):
    text = handoff(name)
    assert "JOB-last" in text and "JOB-undone" not in text


@pytest.mark.parametrize("name", NAMES)
def test_each_thing_is_said_once_and_can_be_read_again_from_its_place(name, workspace):
    install(name)
    session, path, format = longest_session(workspace)
    log = formats()[format]
    reader = StepReader(log, log.conversation_files(path))
    said = [(step, reader.place) for step in reader if step.kind in _SAID and not step.by_subagent]
    assert len({(step.kind, step.id, step.text) for step, _ in said}) == len(said) > 4
    for step, place in said:
        assert (step.kind, step.id, step.at) in {(each.kind, each.id, each.at) for each in steps_at(log, place)}
    query = "SELECT id, position FROM tools WHERE session = ? AND thread = '' AND kind IN ('shell', 'check', 'edit')"
    commands = {describe_tool(path, format, at, key) for key, at in workspace().ledger.execute(query, (session,))}
    assert commands and commands <= {step.text for step, _ in said if step.kind is StepKind.TOOL_CALL}


@pytest.mark.parametrize("name", ["opencode-1.19", "opencode-1.19-undo", "opencode-2.2"])
def test_the_lines_of_a_running_opencode_session_only_grow(name):
    schema, rows = recorded_rows(name)
    path, before = f"{home_of(name) / 'opencode.db'}#{rows[0][1][0]}", b""
    with closing(DatabaseWriter(home_of(name) / "opencode.db", schema)) as writer:
        for _, table, row in sorted(history(rows), key=lambda write: write[0]):
            writer.put(table, row)
            now = formats()["opencode"].mutable.as_lines(path)
            assert now.startswith(before)
            before = now
        assert open_as_lines(formats()["opencode"], path).read() == before


def activities(workspace, log):
    """What the session is taken to be doing after each line, with repeats left out."""
    lines, live, seen = log.read_text().splitlines(keepends=True), workspace(), []
    log.write_text("")
    for line in lines:
        with log.open("a") as file:
            file.write(line)
        row = live.refresh().ledger.execute("SELECT activity FROM sessions WHERE path = ?", (str(log),)).fetchone()
        if row and row[0] and row[:1] != tuple(seen[-1:]):
            seen.append(row[0])
    return " ".join(seen)


def test_copilot_shows_approvals_questions_and_the_end_of_a_turn(workspace):
    log = next(install("copilot-1.0.102-fork").glob("session-state/45*/events.jsonl"))
    assert activities(workspace, log) == "idle " + "working asking working idle " * 3 + "working idle closed"


def test_gemini_is_idle_after_a_refusal(workspace):
    (log,) = install("gemini-0.72-rewind").glob("tmp/*/chats/*.jsonl")
    assert activities(workspace, log).endswith("working idle " * 3 + "working idle")


def test_a_gemini_session_that_a_hook_cleared_goes_on_in_its_second_file(workspace, pitboard):
    (log,) = install("gemini-0.72-rewind").glob("tmp/*/chats/*.jsonl")
    header, at = log.read_text().splitlines()[0], "2090-01-01T00:00:00Z"
    tokens = {"input": 900, "output": 5, "cached": 0}
    later = [
        {"id": "u", "timestamp": at, "type": "user", "content": "Carry on from the note."},
        {
            "id": "g",
            "timestamp": at,
            "type": "gemini",
            "content": "Going.",
            "tokens": tokens,
            "model": "gemini-2.5-pro",
        },
    ]
    second = log.with_name(f"{log.name[:24]}-1{log.name[24:]}")
    second.write_text("\n".join([header, *map(json.dumps, later), ""]))
    ((session, path, epoch),) = workspace().ledger.execute("SELECT id, path, epoch FROM sessions")
    assert (path, epoch) == (str(second), 1)
    text = pitboard("handoff", session, "--extract")
    assert "JOB-main" in text and "Carry on from the note" in text


@pytest.mark.parametrize("name", NAMES)
def test_search_and_the_session_view(name, workspace, pitboard):
    install(name)
    session, *_ = longest_session(workspace)
    for scope in ((), ("--session", session)):
        found = pitboard("search", "JOB-main Tidy", "--json", *scope)["matches"]
        assert [match["session"] for match in found].count(session) == 1
    view = pitboard("show", session, "--json")
    assert sum(part["tokens"] for part in view["context"]) == (view["context_tokens"] or 0)
    assert "JOB-main" in pitboard("show", session)


def test_a_view_that_follows_gemini_line_by_line_shows_each_step_once():
    log = next(install("gemini-0.72-rewind").glob("tmp/*/chats/*.jsonl"))
    whole, followed = (Outline(formats()["gemini"], str(log)) for _ in range(2))
    whole.refresh()
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("")
    for line in lines:
        with log.open("a") as file:
            file.write(line)
        followed.refresh()
    expected, found = ([(e.kind, e.opening, e.undone, bool(e.result)) for e in o.entries] for o in (whole, followed))
    assert found == expected


def test_opencodes_task_list_shows_on_its_pane(workspace):
    install("opencode-1.19-undo")
    ledger = workspace().ledger
    row = queries.session(ledger, longest_session(workspace)[0])
    assert sessions.task_list(row, sessions.task_list_calls(ledger, row)) == (0, ("Rename beta",))
