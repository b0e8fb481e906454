"""With no hooks, a turn that failed has stopped and is not done, and a limit says what it concerns."""

import json
import time

import pytest

from pitboard.parsers.events import LimitScope
from tests.logs import iso
from tests.readers.copilot_logs import EventLog
from tests.readers.recordings import home_of


@pytest.fixture
def reason(agents):
    def of_the_only_agent():
        (agent,) = agents()
        return agent["attention"] and agent["attention"]["reason"]

    return of_the_only_agent


@pytest.fixture
def limits(workspace):
    query = "SELECT detail FROM marks WHERE kind = 'limit'"
    return lambda: [LimitScope.of(detail) for (detail,) in workspace().ledger.execute(query)]


def claude_fails(log, text, **fields):
    log.prompt("Go.")
    log.call(stop="tool_use")
    message = {"id": "made-up", "model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    log.add("assistant", message=message, isApiErrorMessage=True, **fields)


def test_claude_code(transcript, reason):
    log = transcript(at=time.time() - 60)
    claude_fails(log, "API Error: 529", error="unknown")
    assert reason() == "error"
    log.add("system", subtype="turn_duration")
    assert reason() == "error"
    log.prompt("Again.")
    log.call()
    log.add("system", subtype="turn_duration")
    assert reason() == "finished"


@pytest.mark.parametrize(
    ("text", "quota", "scope"),
    [
        ("You've hit your limit", {"rateLimitType": "five_hour"}, ("five_hour", "")),
        ("You've hit your limit", {"rateLimitType": "seven_day_opus"}, ("seven_day_opus", "opus")),
        ("You've hit your Sonnet limit", {}, ("", "sonnet")),
    ],
)
def test_claude_codes_limits(text, quota, scope, transcript, limits):
    claude_fails(transcript(), text, error="rate_limit", quotaLimits=quota)
    assert limits() == [scope]


@pytest.mark.parametrize("as_its_own_event", [False, True])
@pytest.mark.parametrize(
    ("info", "message", "expected", "scopes"),
    [
        ({"http_connection_failed": {}}, "No connection.", "error", []),
        ("usage_limit_exceeded", "You've hit your usage limit.", "limit", [("", "")]),
        ("usage_limit_exceeded", "You've hit your usage limit for Spark.", "limit", [("", "gpt-5.5")]),
    ],
)
def test_codex(info, message, expected, scopes, as_its_own_event, rollout, reason, limits):
    log, error = rollout(), {"message": message, "codex_error_info": info}
    log.prompt("Go.")
    log.call()
    if as_its_own_event:
        log.add("event_msg", type="error", **error)
    log.add("event_msg", type="task_complete", error=None if as_its_own_event else error)
    assert (reason(), limits()) == (expected, scopes)
    log.prompt("Again.")
    log.call()
    log.add("event_msg", type="task_complete")
    assert reason() == "finished"


def test_a_codex_limit_ends_when_the_full_window_resets(rollout, workspace):
    log, resets_at = rollout(), int(time.time()) + 3000
    log.prompt("Go.")
    full = {"used_percent": 100, "window_minutes": 300, "resets_at": resets_at}
    log.call(limits={"primary": full, "secondary": full | {"used_percent": 40, "resets_at": resets_at + 9000}})
    log.add("event_msg", type="task_complete", error={"codex_error_info": "usage_limit_exceeded"})
    assert workspace().ledger.execute("SELECT size FROM marks WHERE kind = 'limit'").fetchall() == [(resets_at,)]


def gemini_chat(*messages):
    path = home_of("gemini") / "tmp/orchard/chats/session-2026-01-01T00-00-abcd.jsonl"
    path.parent.mkdir(parents=True)
    dated = ({"id": str(n), "timestamp": iso(time.time() - 60 + n)} | each for n, each in enumerate(messages))
    path.write_text("".join(json.dumps(line) + "\n" for line in ({"sessionId": "abcd", "projectHash": "0"}, *dated)))


PROMPT = {"type": "user", "content": "Go."}
REPLY = {"type": "gemini", "content": "Gone.", "model": "gemini-2.5-pro", "tokens": {"input": 9, "output": 1}}


@pytest.mark.parametrize(
    ("before", "error", "expected", "scopes"),
    [
        ([PROMPT], "The stream ended early.", "error", []),
        ([PROMPT, REPLY], "Unknown command: /x", "finished", []),
        ([PROMPT, REPLY, PROMPT], "[API Error: You have exhausted your daily quota.]", "limit", ["gemini-2.5-pro"]),
        ([PROMPT, REPLY, PROMPT], "Usage limit reached for gemini-3-pro.", "limit", ["gemini-3-pro"]),
    ],
)
def test_gemini(before, error, expected, scopes, reason, limits):
    gemini_chat(*before, {"type": "error", "content": error})
    assert (reason(), [scope.model for scope in limits()]) == (expected, scopes)


@pytest.mark.parametrize(
    ("error", "expected", "scopes"),
    [
        ({"errorType": "something new"}, "error", []),
        ({"errorType": "quota"}, "limit", [("quota", "")]),
        ({"errorType": "rate_limit", "errorCode": "user_model_rate_limited"}, "limit", [("rate", "claude-sonnet-4.5")]),
    ],
)
def test_copilot(error, expected, scopes, reason, limits):
    log = EventLog()
    log.add("assistant.turn_start")
    log.add("assistant.turn_end")
    log.add("session.error", **error)
    assert (reason(), limits()) == (expected, scopes)


def test_a_copilot_limit_concerns_the_model_of_the_thread_that_met_it(limits):
    log = EventLog()
    log.add("assistant.message", "scout", model="gpt-5-mini")
    log.add("session.error", "scout", errorType="rate_limit", errorCode="user_model_rate_limited")
    assert limits() == [("rate", "gpt-5-mini")]


def test_a_copilot_error_between_turns_stops_nothing(reason):
    log = EventLog()
    log.reply()
    log.add("session.error", errorType="model-provider-attribution")
    assert reason() == "finished"


def test_a_copilot_subagent_works_again_when_it_is_sent_more(workspace):
    log, live = EventLog(), workspace()

    def finished():
        return live.refresh().ledger.execute("SELECT finished FROM subagents").fetchone()[0]

    log.add("subagent.started", "scout", toolCallId="t")
    log.reply("scout", toolRequests=[{}])
    log.reply()
    assert not finished()
    log.add("subagent.completed", "scout", toolCallId="t")
    assert finished()
    log.add("assistant.turn_start", "scout")
    assert not finished()
    log.reply("scout")
    assert finished()
