"""However the same logs are split, ordered or repeated as they are written, the totals are the same."""

import math
import random
import shutil

import pytest

from pitboard.ledger import sums
from pitboard.ledger.intake import ingest
from pitboard.ledger.logs import reader
from pitboard.ledger.read.queries import By, Scope, spend_by
from pitboard.ledger.workspace import Workspace
from tests.logs import use


def write_history(dice, transcript, rollout):
    """Gives each session's true calls, tool calls and output."""
    truth = {}
    for _ in range(3):
        log, records, own = transcript(), [], [0, 0, 0]
        child = log.subagent("a1")
        for number in range(dice.randint(1, 8)):
            writer, output = dice.choice((log, log, child)), dice.randint(10, 999)
            tools = [use("Read", file_path="é.py") for _ in range(dice.randint(0, 2))]
            key = {"id": f"{log.session}-{number}"}
            written = [writer.call("…", output=1, stop=None, **key)]
            written += [writer.call(tool, output=output, **key) for tool in tools] or [
                writer.call(output=output, **key)
            ]
            written += [writer.result(tool, "x" * 4000, toolUseResult={"a": "b"}) for tool in tools]
            records += written if writer is log else []
            own = [own[0] + 1, own[1] + len(tools), own[2] + output]
        truth[log.session] = tuple(own)
        fork = transcript(at=log.at + 99)
        for record in records:
            fork.write(record | {"sessionId": fork.session, "requestSessionId": log.session})
        fork.call(output=7)
        truth[fork.session] = 1, 0, 7
    codex = rollout()
    codex.prompt("index it")
    for _ in range(calls := dice.randint(1, 5)):
        codex.run("ls")
        codex.call(output=0)
        codex.repeat()
    branch = codex.fork()
    branch.prompt("and now this")
    branch.call(output=3)
    return truth | {codex.session: (2 * calls, calls, 100 * calls), branch.session: (1, 0, 3)}


def by_session(workspace):
    spends = spend_by(workspace.ledger, workspace.prices, By.SESSION, Scope(), tools=True)
    return {session: (spend.model_calls, spend.tool_calls, spend.output) for session, spend in spends.items()}


@pytest.mark.parametrize("seed", range(25))
def test_any_split_order_or_repetition_of_writes(seed, transcript, rollout, tmp_path):
    dice = random.Random(seed)
    truth = write_history(dice, transcript, rollout)
    whole = {path: path.read_bytes() for path in sorted(tmp_path.rglob("*.jsonl"))}
    for path in whole:
        path.unlink()
    readers, written = [Workspace.open(), Workspace.open()], dict.fromkeys(whole, 0)
    while unfinished := [path for path in whole if written[path] < len(whole[path])]:
        path = dice.choice(unfinished)
        if dice.random() < 0.05:  # starts over, as a sync tool does
            path.unlink(missing_ok=True)
            written[path] = 0
        piece = whole[path][written[path] :][: dice.choice((1, 70, 900, 6000, 20_000))]
        with path.open("ab") as file:
            written[path] += file.write(piece)
        if dice.random() < 0.5:
            dice.choice(readers).refresh()
    assert by_session(readers[0].refresh()) == truth


@pytest.mark.parametrize("helpers", ["work", "fail", "cannot start"])
@pytest.mark.parametrize("detached", [False, True])
def test_in_parallel_and_in_chunks(transcript, rollout, monkeypatch, tmp_path, helpers, detached):
    truth = write_history(random.Random(1), transcript, rollout)
    monkeypatch.setattr(ingest, "LONG_SCAN", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 3)
    if helpers != "work":
        monkeypatch.setattr("sys.executable", shutil.which("false") if helpers == "fail" else "/missing")
    monkeypatch.setattr(reader, "CHUNK", 1500)
    only = [str(tmp_path / "claude"), str(tmp_path / "codex")] if detached else None
    assert by_session(Workspace.open(only).refresh()) == truth


@pytest.mark.parametrize("seed", range(6))
def test_stored_sums_equal_the_calls_whatever_is_read_after_them(seed, transcript, rollout, tmp_path, monkeypatch):
    dice = random.Random(seed)
    write_history(dice, transcript, rollout)
    transcript().call(model="claude-haiku-5-5", input=150_000, usage={"speed": "fast"})
    monkeypatch.setattr(sums, "_SETTLED_SECONDS", -3600)
    whole = {path: path.read_bytes().splitlines(keepends=True) for path in sorted(tmp_path.rglob("*.jsonl"))}
    for path in whole:
        path.unlink()
    workspace = Workspace.open()
    while unfinished := [path for path in whole if whole[path]]:
        with (path := dice.choice(unfinished)).open("ab") as file:
            file.writelines(whole[path].pop(0) for _ in range(min(len(whole[path]), dice.randint(1, 9))))
        if dice.random() < 0.5:
            workspace.refresh()
        else:  # as the monitor does, which makes no sums
            ingest.run(workspace.ledger, ingest.sweep(workspace.ledger, workspace.sources))
        for by, provider in ((By.SESSION, None), (By.MODEL, "claude"), (By.LOCAL_DAY, None)):
            stored, counted = (
                {key: spend.as_json() for key, spend in found.items()}
                for scope in (Scope(provider=provider), Scope(until=math.inf, provider=provider))
                for found in [spend_by(workspace.ledger, workspace.prices, by, scope, tools=True)]
            )
            assert stored == {key: pytest.approx(spend) for key, spend in counted.items()}
    assert workspace.ledger.execute("SELECT count(*) FROM sums").fetchone()[0]
