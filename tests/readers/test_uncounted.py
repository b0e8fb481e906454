"""A reply without counts is a call all the same, and is known as uncounted."""

import json
import time

import pytest

from pitboard.ledger import host_calls
from pitboard.ledger.read import queries
from pitboard.ledger.read.changes import CallFollower, RunningSpend
from pitboard.ledger.read.queries import By, Scope
from tests.readers.copilot_logs import EventLog
from tests.readers.recordings import DatabaseWriter, home_of, install, recorded_rows, truth


def counts(totals):
    found = totals("--since", "all")
    return found["model_calls"], found["uncounted_calls"]


@pytest.mark.parametrize(
    "usage", [{}, {"usage": None}, {"usage": {}}, {"usage": {"input_tokens": 0, "output_tokens": 7}}]
)
def test_claude_code_behind_a_relay_without_counts(usage, transcript, totals):
    log, message = transcript(), {"id": "msg_a", "model": "claude-opus-5-6", "stop_reason": "end_turn"}
    log.add("assistant", message=message | usage | {"content": [{"type": "text", "text": "Done."}]})
    assert counts(totals) == (1, 1)
    log.call(id="msg_a")
    assert counts(totals) == (1, 0)


def reply_in(log, tool=False):
    log.add("response_item", type="reasoning")
    if tool:
        log.add("response_item", type="function_call", name="shell", call_id=f"call-{log.at}", arguments="{}")
        log.add("response_item", type="function_call_output", call_id=f"call-{log.at - 1}", output="")
    else:
        log.add("response_item", type="message", role="assistant", content=[])


def test_codex_on_a_server_without_counts(rollout, totals):
    log = rollout()
    log.prompt("Go.")
    reply_in(log, tool=True)
    reply_in(log)
    assert counts(totals) == (1, 1)
    log.add("event_msg", type="task_complete")
    assert counts(totals) == (2, 2) and totals()["cost_usd"] is None


def test_codex_replies_that_are_no_calls_of_their_own(rollout, totals):
    log = rollout()
    log.prompt("Count before the reply, as older versions do.")
    log.call()
    reply_in(log)
    log.add("event_msg", type="task_complete")
    log.prompt("Be interrupted.")
    reply_in(log)
    log.add("event_msg", type="turn_aborted")
    log.prompt("Review.")
    log.add("event_msg", type="exited_review_mode")
    reply_in(log)
    log.add("event_msg", type="task_complete")
    assert counts(totals) == (1, 0)


def without_tokens(value):
    if isinstance(value, dict):
        return {key: None if key == "tokens" else without_tokens(item) for key, item in value.items()}
    return [without_tokens(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["gemini-0.36", "gemini-0.47", "gemini-0.72"])
def test_gemini_without_counts(name, totals):
    for path in install(name).glob("tmp/*/chats/**/*.json*"):
        texts = [path.read_text()] if path.suffix == ".json" else path.read_text().splitlines()
        path.write_text("".join(json.dumps(without_tokens(json.loads(text))) + "\n" for text in texts))
    assert counts(totals) == (truth(name)["model_calls"],) * 2


@pytest.mark.parametrize("name", ["opencode-1.19", "opencode-2.2"])
def test_opencode_without_counts(name, totals):
    schema, rows = recorded_rows(name)
    writer = DatabaseWriter(home_of(name) / "opencode.db", schema)
    for table, row in rows:
        writer.put(table, without_tokens(row))
    writer.close()
    assert counts(totals) == (truth(name)["model_calls"],) * 2


def test_they_are_counted_in_the_sums_of_settled_sessions(transcript, totals, workspace):
    log = transcript(at=time.time() - 7200)
    log.call()
    log.call(input=0, read=0, write=0)
    assert counts(totals) == (2, 1)
    assert workspace().ledger.execute("SELECT count(*) FROM sums").fetchone() != (0,)
    assert counts(totals) == (2, 1) and totals("--since", "all") == totals("--since", "1d")


def test_a_running_total_follows_them(workspace):
    log, live, follower = EventLog(), workspace(), CallFollower()
    running = RunningSpend(live.prices)

    def uncounted():
        running.advance(follower.take(live.refresh().ledger))
        return running.total(live.ledger, Scope()).uncounted_calls

    assert uncounted() == 0
    log.reply(outputTokens=10)
    assert uncounted() == 1
    assert queries.spend_by(live.ledger, live.prices, By.SESSION, Scope())[log.session].cost_text.endswith("+")
    log.shut_down(1, 1000, 10)
    assert uncounted() == 0


def test_another_host_tells_of_them(workspace):
    log = EventLog()
    log.reply()
    live = workspace()
    calls = [call._replace(id="theirs") for call in host_calls.priced_calls(live.ledger, live.prices, log.session)]
    host_calls.store(live.ledger, "shed", [(host_calls.HostSession("s", "copilot", "", True, "m"), None, calls)])
    spend = host_calls.totals(live.ledger, live.prices, ["shed"], Scope()).by_host["shed"]
    assert (spend.uncounted_calls, spend.unfinished_calls, spend.cost_usd) == (1, 0, None)
