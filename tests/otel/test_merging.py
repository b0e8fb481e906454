"""Telemetry adds the calls that transcripts lack, and no others, whichever comes first."""

from random import Random

import pytest

from tests.otel.exports import AT, event, export
from tests.streams.scenarios import SCENARIOS, Arrivals, tokens

each_order = pytest.mark.parametrize("step", [1, -1], ids=["telemetry first", "transcript first"])
each_recording = pytest.mark.parametrize("scenario", [s for s in SCENARIOS.values() if s.telemetry], ids=repr)


@each_recording
@each_order
def test_recorded_runs(scenario, step, listening, tmp_path):
    arrivals = Arrivals(tmp_path)

    def send():
        assert {listening.post(body) for body in scenario.telemetry.read_bytes().splitlines()} == {200}

    for arrive in (*[send, lambda: arrivals.in_order(scenario, scenario.transcripts)][::step], send):
        arrive()
    assert arrivals.check(scenario)["totals"]["model_calls"] == scenario.truth["total"]["calls"]


@each_recording
def test_saved_exports_in_arbitrary_pieces(scenario, tmp_path):
    arrivals = Arrivals(tmp_path)
    arrivals.in_pieces(scenario, [scenario.telemetry, *scenario.transcripts], Random(repr(scenario)))
    assert arrivals.check(scenario)["totals"]["model_calls"] == scenario.truth["total"]["calls"]


def test_side_calls_are_named_by_purpose(workspace, pitboard, tmp_path):
    scenario = SCENARIOS["side_calls"]
    assert tokens(pitboard("report", "--json", "--from", scenario.folder)["totals"]) != scenario.served
    Arrivals(tmp_path).in_order(scenario, [scenario.telemetry, *scenario.transcripts])
    threads = {thread for (thread,) in workspace().ledger.execute("SELECT thread FROM calls")}
    assert threads == {"", "side:generate_session_title", "side:prompt_suggestion", "side:side_question"}


@pytest.fixture
def merged(listening, transcript, workspace):
    def rows(step, events, **call):
        def write():
            transcript("s1", at=AT).call(id="msg_1", **call)
            workspace()

        for arrive in [lambda: listening.post(export(*events)), write][::step]:
            arrive()
        return workspace().ledger.execute("SELECT id, session, output, stop, effort FROM calls ORDER BY 1").fetchall()

    return rows


@each_order
def test_the_transcript_keeps_its_call_and_gains_the_effort(merged, step):
    events = [event(session="before-clear", source="sdk", effort="max")]
    assert merged(step, events, requestId="req_1") == [("msg_1", "s1", 100, "end_turn", "max")]


@each_order
def test_a_call_that_never_got_its_final_usage_gets_it(merged, step):
    rows = merged(step, [event(source="sdk", output_tokens=900)], requestId="req_1", output=1, stop=None)
    assert rows == [("msg_1", "s1", 900, "reported", "")]


@each_order
@pytest.mark.parametrize(("sent", "written"), [(None, None), ("req_1", None), (None, "req_1")])
def test_without_request_ids(merged, step, sent, written):
    rows = merged(step, [event(sent, source="sdk"), event(None, input_tokens=7, output_tokens=5)], requestId=written)
    assert [row[2] for row in rows] == [100, 5]


@each_order
def test_two_requests_with_equal_usage_are_two_calls(merged, step):
    assert len(merged(step, [event("req_2")], requestId="req_1")) == 2


def test_reports_group_by_a_resource_attribute(listening, transcript, pitboard):
    for session, calls in (("s1", 3), ("s2", 1), ("s3", 1), ("s4", 1)):
        log = transcript(session, at=AT)
        for _ in range(calls):
            log.run("Bash", command="ls", call={"read": 5})
    listening.post(export(event("req_1", "s1"), event("req_2", "s2"), team="[red]pay'ments"))
    listening.post(export(event("req_3", "s3"), team="search"))
    listening.post(export(event("req_4", "s3", at=AT - 60), team="an earlier name, sent late"))
    rows = pitboard("report", "--by", "tag:team", "--json")["rows"]
    found = {row["key"]: (row["model_calls"], row["tool_calls"]) for row in rows}
    assert found == {"[red]pay'ments": (6, 4), "search": (3, 1), "untagged": (1, 1)}
    assert "[red]pay'ments" in pitboard("report", "--by", "tag:team")
    assert "Received so far: team." in pitboard("report", "--by", "tag:taem' OR 1", status=1)


def test_a_tag_without_telemetry_says_what_to_do(pitboard):
    assert "setup --otel" in pitboard("report", "--by", "tag:team", status=1)
