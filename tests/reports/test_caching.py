import pytest
from pytest import approx

from tests.reports.histories import READ, START, WRITE_1H, WRITE_5M, Talk


@pytest.mark.parametrize(
    ("hour", "call", "cause"),
    [
        (True, {"wait": 3700}, "idle past the 1-hour lifetime"),
        (False, {"wait": 400}, "idle past the 5-minute lifetime"),
        (True, {"cold": True, "model": "claude-opus-5-5"}, "model switch"),
        (True, {"cold": True, "version": "2.1.359"}, "upgrade"),
        (True, {"cold": True, "wait": 400}, "unknown"),
    ],
)
def test_a_rebuild_has_its_cause_and_cost(talk, why, hour, call, cause):
    talk(hour=hour).work(2).call(**call)
    (rebuild,) = why()["cache"]["rebuilds"]
    assert (rebuild["cause"], rebuild["tokens"]) == (cause, 21_000)
    assert rebuild["cost_usd"] == approx(21_000 * ((WRITE_1H if hour else WRITE_5M) - READ))


def test_compaction_and_the_reason_that_the_api_gave(talk, why):
    agent = talk().work(2)
    agent.compact()
    miss = {"id": "msg_missed", "diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    usage = {"model": "claude-opus-5-6", "usage": {"cache_creation_input_tokens": 21_000}}
    agent.work(1).log.add("assistant", message=miss | usage)
    found = [rebuild["cause"] for rebuild in sorted(why()["cache"]["rebuilds"], key=lambda rebuild: rebuild["at"])]
    assert found == ["compaction", "tools changed"]


def test_hit_rate_and_prompts_too_short_to_cache(talk, why):
    log = talk().work(2, wait=400).log
    log.subagent("a1").call(model="claude-haiku-4-5", input=4000, read=0, write=0)
    log.subagent("a2").call(model="claude-sonnet-4-6", input=4000, read=0, write=0)
    assert why()["cache"] == {"hit_rate": approx(20 / 49), "under_minimum": 1, "rebuilds": []}


def launch(parent, agent, kind, logged_as="same", cached=0):
    tool = parent.tool("Agent", subagent_type=kind, prompt=agent)
    child = Talk(parent.log.subagent(agent, kind if logged_as == "same" else logged_as, "", tool["id"]), hour=False)
    child.held, child.new = cached, START - cached
    return child


def test_subagents_by_type(talk, why):
    parent = talk()
    launch(parent, "a1", "Explore").work(2)
    launch(parent, "a2", "Explore", cached=5000).work(2)
    launch(parent, "a3", "reviewer", cached=7000).work(1)
    explore, reviewer = why()["subagents"]
    assert (explore["type"], explore["launches"], explore["cold_starts"]) == ("Explore", 2, 1)
    assert (reviewer["first_call_cache_read"], reviewer["teammate_cost_usd"]) == (7000, None)
    # A teammate reads the 15k that the second launch wrote, and carries the first job's 1k through two calls.
    assert explore["teammate_cost_usd"] - explore["cost_usd"] == approx(15_000 * (READ - WRITE_5M) + 2000 * READ)


def test_launches_count_once_however_they_are_logged(talk, why):
    parent = talk()
    launch(parent, "a1", "Explore", logged_as=None).work(1)
    parent.call(wait=30)
    launch(parent, "a2", "general-purpose", logged_as="fork").work(1)
    warmup = parent.log.subagent("a3")
    warmup.prompt("Warmup")
    warmup.call()
    found = why()
    assert {kind["type"]: kind["launches"] for kind in found["subagents"]} == {"Explore": 1, "fork": 1, "Warmup": 1}
    assert (found["totals"]["subagent_launches"], found["notes"]) == (3, [])


def test_a_launch_with_no_log_has_an_unknown_cost(talk, why, prose):
    talk().tool("Agent", subagent_type="Plan")
    (kind,) = why()["subagents"]
    assert (kind["type"], kind["launches"], kind["cold_starts"], kind["cost_usd"]) == ("Plan", 1, None, None)
    assert "Costs leave out 1 of the subagent launches" in prose("why")


def test_subagents_that_share_one_thread_are_not_taken_for_rebuilds(talk, why):
    parent = talk()
    for n in range(2):
        parent.tool("Task", prompt=str(n))
        parent.log.call(read=0, write=30_000, isSidechain=True)
    found = why()
    assert (found["totals"]["subagent_launches"], found["cache"]["rebuilds"], found["notes"]) == (2, [], [])
