"""Claude Code's accounting traps, each of which has made a similar tool report wrong figures."""

import shutil

import pytest

from tests.logs import use


def test_a_later_line_raises_a_call_that_was_already_counted(transcript, totals):
    log = transcript()
    log.call("thinking", id="m", output=2, stop=None)
    assert totals()["output"] == 2
    log.result(use("Read"))
    log.call(use("Bash"), id="m", output=900)
    log.call("echo of the first", id="m", output=2, stop=None)
    assert totals().items() >= {"model_calls": 1, "output": 900, "tool_calls": 1, "unfinished_calls": 0}.items()


def test_the_message_id_alone_names_a_call(transcript, totals):
    log = transcript()
    for fields in ({"requestId": "r1"}, {"requestId": ""}, {}):
        log.call(id="m", input=7, **fields)
    assert totals()["input"] == 7


def test_a_side_log_that_repeats_the_parent_credits_the_parent(transcript, totals, agents):
    log = transcript()
    log.call(id="m", requestId="r1")
    aside = log.subagent("aside_question-1")
    aside.call(id="m", requestId="r2", at=log.at - 5)
    aside.call()
    assert totals()["model_calls"] == 2
    assert agents()[0]["calls_since_rotation"] == 1


@pytest.mark.parametrize("layout", ["inline", "beside", "nested", "workflow", "echo only"])
def test_subagents_count_toward_spend_and_never_toward_context(transcript, rows, agents, layout):
    log = transcript()
    log.call(input=0, read=30_000, write=0)
    paths = {"beside": "agent-a1.jsonl", "workflow": f"{log.session}/subagents/workflows/wf_1/agent-a1.jsonl"}
    if layout == "inline":
        log.call(read=500_000, isSidechain=True)
    else:
        child = log.subagent("a1", path=paths.get(layout))
        record = child.call(read=500_000)
        log.add("progress", data={"type": "agent_progress", "agentId": "a1", "message": record})
        if layout == "echo only":
            child.path.unlink()
    assert {key: row["cache_read"] for key, row in rows("session").items()} == {log.session: 530_000}
    (agent,) = agents()
    assert (agent["context_tokens"], agent["calls_since_rotation"]) == (30_000, 1)


def test_unfinished_calls_make_output_a_lower_bound(transcript, pitboard):
    transcript().call(output=1, stop=None)
    assert "lower bound" in pitboard("report")


@pytest.mark.parametrize("fork_first", [False, True])
@pytest.mark.parametrize("names_payer", [False, True])
def test_a_fork_pays_only_for_its_own_calls(transcript, rows, fork_first, names_payer):
    parent = transcript()
    copied = [parent.call(use("Read"), output=10), parent.call(output=20)]
    hidden = parent.path.rename(parent.path.with_suffix(".hidden"))
    fork = transcript(at=parent.at + 60)
    for record in copied:
        fork.write(record | {"sessionId": fork.session} | ({"requestSessionId": parent.session} if names_payer else {}))
    fork.call(output=400)
    if fork_first:
        rows("session")
    hidden.rename(parent.path)
    found = {key: (row["output"], row["tool_calls"]) for key, row in rows("session").items()}
    assert found == {parent.session: (30, 1), fork.session: (400, 0)}


def test_a_copy_with_zero_usage_takes_nothing_away(transcript, totals):
    transcript().call(id="m", output=50)
    transcript().call(id="m", input=0, output=0, read=0, write=0)
    assert totals().items() >= {"model_calls": 1, "output": 50, "cache_read": 20_000}.items()


def test_an_advisor_is_added_under_its_own_model(transcript, rows):
    advice = {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 900, "output_tokens": 70}
    own = {"type": "message", "input_tokens": 10, "output_tokens": 100}
    transcript().call(model="claude-sonnet-5-6", usage={"iterations": [own, advice]})
    assert {key: row["output"] for key, row in rows("model").items()} == {
        "claude-sonnet-5-6": 100,
        "claude-opus-5-6": 70,
    }


def test_context_comes_from_the_last_iteration(transcript, agents, totals):
    passes = [{"type": "message", "cache_read_input_tokens": size} for size in (100_000, 101_000)]
    transcript().call(input=0, write=0, read=201_000, usage={"iterations": passes})
    assert (agents()[0]["context_tokens"], totals()["cache_read"]) == (101_000, 201_000)


def test_a_synthetic_message_is_no_call_and_leaves_the_gauge(transcript, agents, totals):
    log = transcript()
    log.call(input=0, write=0, read=40_000)
    log.call(model="<synthetic>", input=0, output=0, read=0, write=0)
    assert (totals()["model_calls"], agents()[0]["context_tokens"]) == (1, 40_000)


def test_the_total_in_an_agent_result_is_not_added(transcript, totals):
    log, tool = transcript(), use("Agent")
    log.call(tool, output=5)
    log.result(tool, toolUseResult={"totalTokens": 9999, "usage": {"output_tokens": 9999}})
    assert totals()["output"] == 5


def test_history_outlives_its_transcripts_and_says_what_it_covers(transcript, claude, totals, pitboard):
    transcript(at=1_767_225_600).call()
    before = totals()
    shutil.rmtree(claude / "projects")
    assert totals() == before and before["model_calls"] == 1
    assert "Covers 2026-01-01" in pitboard("report")


def test_from_reads_only_that_and_leaves_the_ledger_alone(transcript, totals, tmp_path):
    chosen = transcript()
    chosen.call(output=1)
    transcript().call(output=20)
    assert totals("--from", chosen.path, "--from", chosen.path)["output"] == 1
    assert not (tmp_path / "pitboard").exists()


def test_the_ledger_is_private_and_holds_no_conversation(transcript, totals, tmp_path):
    log = transcript()
    log.prompt("Deploy with token=hunter2hunter2")
    log.prompt("PRIVATE-PROMPT")
    log.run("Bash", "PRIVATE-OUTPUT", command="PRIVATE-COMMAND")
    log.call("PRIVATE-REPLY")
    totals()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "pitboard").glob("ledger*"))
    assert b"Deploy with" in stored and b"PRIVATE" not in stored and b"hunter2" not in stored
    assert (tmp_path / "pitboard").stat().st_mode & 0o777 == 0o700
