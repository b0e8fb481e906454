import subprocess
import sys

import claude_agent_sdk._internal.message_parser as sdk
import pytest

from pitboard.sdk.meter import Meter
from pitboard.support.errors import PitboardError
from tests.streams.runs import Run
from tests.streams.scenarios import SCENARIOS, load, tokens

RAW = [s for s in SCENARIOS.values() if s.stream and s.stream.name == "stream.jsonl"]


def turns(meter, messages):
    return [usage for message in messages if (usage := meter.feed(message))]


@pytest.mark.parametrize("scenario", RAW, ids=repr)
@pytest.mark.parametrize("form", [dict, sdk.parse_message], ids=["dicts", "objects"])
def test_the_total_is_what_was_served(scenario, form):
    meter = Meter()
    task = {"status": "completed", "output_file": "", "summary": ""}  # trimmed from the recording; the SDK needs them
    turns(meter, (form(task | record) for record in load(scenario.stream)))
    assert tokens(meter.total) == scenario.served
    assert meter.total.exact
    assert {m: tokens(u) for m, u in meter.by_model.items()} == {
        m: tokens(u) for m, u in scenario.truth["by_model"].items()
    }


def test_each_turn_through_clear_compact_resume_and_fork():
    found = turns(Meter(), load(SCENARIOS["sdk_turns_clear_resume"].stream))
    assert [usage.output for usage in found] == [101, 205, 104, 0, 105, 106, 107, 108, 109, 110]
    assert found[1].cost_usd == pytest.approx(0.0237 - 0.0077, abs=1e-4)


def test_a_new_meter_does_not_charge_a_resumed_sessions_history():
    run = Run().call(read=900_000).result()
    run.records.clear()
    (usage,) = turns(Meter(), run.fork().call().result().records)
    assert (usage.cache_read, usage.output, usage.exact) == (20_000, 100, False)
    assert 0 < usage.cost_usd < 0.05


def test_a_host_can_say_what_the_stream_does_not():
    """A small history is no larger than what a subagent may have used unseen."""
    run = Run().call(read=5000).result()
    run.records.clear()
    run.fork().call().subagent(read=80_000).result().call().subagent().result()
    assert [(u.cache_read, u.exact) for u in turns(Meter(resumed=True), run.records)] == [
        (20_000, False),
        (40_000, True),
    ]
    fresh = Run().call().subagent().result()
    unexplained = [record for record in fresh.records if "task_id" not in record]
    assert [tokens(usage) for usage in turns(Meter(resumed=False), unexplained)] == [fresh.served]


def test_one_meter_for_interleaved_sessions():
    first, second, meter = Run(), Run(), Meter()
    for run in (first, second):
        run.call().subagent().result().call().result()
    turns(meter, (record for pair in zip(first.records, second.records, strict=True) for record in pair))
    assert tokens(meter.total) == first.served + second.served


def test_a_result_fed_twice_counts_once():
    run, meter = Run().call().result(), Meter()
    assert len(turns(meter, run.records * 2)) == 1
    assert tokens(meter.total) == run.served


@pytest.mark.parametrize("form", [dict, sdk.parse_message], ids=["dicts", "objects"])
def test_the_plan(form):
    meter = Meter()
    turns(meter, map(form, load(SCENARIOS["subscriber_headless"].stream)))
    assert meter.plan == {"5h": (22, 1798220273), "7d": (40.2, 1798303073)}


def test_a_malformed_message_does_not_stop_the_host():
    meter = Meter()
    assert turns(meter, [None, object(), {}, {"type": "assistant"}, {"type": "result", "modelUsage": {"m": 1}}]) == []
    assert not meter.total.exact
    with pytest.raises(PitboardError, match=r"json\.loads"):
        meter.feed('{"type": "result"}')


def test_it_needs_no_sdk():
    code = "import sys; sys.modules['claude_agent_sdk'] = None\n"
    code += "from pitboard.sdk.meter import Meter; print(Meter().total.input)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0\n"
