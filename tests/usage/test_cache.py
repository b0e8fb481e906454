"""Telling a rebuild of the cache, its cause and its cost."""

from functools import partial

import pytest
from pytest import approx

from pitboard.parsers.events import Call
from pitboard.usage import cache
from pitboard.usage.cache import RebuildCause
from pitboard.usage.prices import Prices

PRICES = Prices()


def call(read, write, input=0, hour=True, at=0, model="claude-opus-5-6", thread="", **more):
    return Call("", "", thread, at, 0, model, input, 9, read, write, write * hour, read + write + input, **more)


def rebuilds(*calls, provider="claude", start=0):
    return cache.rebuilds(calls, provider, PRICES, start)


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (call(0, 10_000), call(8000, 2500), 2000),
        (call(0, 10_000), call(8001, 2500), None),
        (call(0, 100_000), call(90_000, 10_500), 10_000),
        (call(0, 100_000), call(90_001, 10_500), None),
        (call(0, 50_000, input=5000), call(0, 60_000), 50_000),
        (call(50_000, 0, input=5000), call(0, 60_000), 50_000),
        (call(50_000, 0, input=5000), call(0, 0, input=60_000), 55_000),
        (call(0, 50_000), call(0, 20_000), 20_000),
        (call(0, 0, input=50_000), call(0, 0, input=60_000), None),
    ],
)
def test_what_counts_as_lost(before, after, lost):
    assert [each.tokens for each in rebuilds(before, after)] == ([lost] if lost else [])


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ({}, {"epoch": 1, "at": 9000}, RebuildCause.COMPACTION),
        ({"at": 50}, {"at": 3651, "model": "claude-sonnet-4-5"}, RebuildCause.IDLE_1H),
        ({"at": 50}, {"at": 3650}, RebuildCause.UNKNOWN),
        ({"hour": False}, {"at": 301}, RebuildCause.IDLE_5M),
        ({"version": "1"}, {"model": "claude-sonnet-4-5", "version": "2"}, RebuildCause.MODEL_SWITCH),
        ({"version": "1"}, {"version": "2", "miss_reason": "tools_changed"}, RebuildCause.UPGRADE),
        ({}, {"version": "2", "effort": "low", "miss_reason": "unavailable"}, RebuildCause.UNKNOWN),
        ({}, {"miss_reason": "tools_changed", "fast": True}, RebuildCause.TOOLS_CHANGED),
        ({}, {"fast": True}, RebuildCause.FAST_MODE),
        ({"fast": True}, {"fast": True}, RebuildCause.UNKNOWN),
        ({"effort": "high"}, {"effort": "low"}, RebuildCause.EFFORT_CHANGE),
    ],
)
def test_the_cause_that_would_have_lost_it_anyway(before, after, cause):
    (found,) = rebuilds(call(0, 50_000, **before), call(0, 50_000, **after))
    assert (found.cause, found.words, found.cause.is_expiry) == (cause, cause.value, "idle" in cause.value)


def test_a_reason_that_is_not_listed_is_passed_on():
    assert rebuilds(call(0, 50_000), call(0, 50_000, miss_reason="new_reason"))[0].words == "new reason"


def test_where_no_lifetime_is_stated_five_minutes_is_idle():
    found = rebuilds(call(9000, 0), call(0, 0, 9000, at=301, model="gpt-5.5"), provider="codex")
    assert found[0].cause is RebuildCause.IDLE


def test_the_extra_cost_is_sending_less_reading():
    costs = [rebuilds(call(0, 50_000), after)[0].cost for after in (call(0, 60_000), call(0, 30_000, 30_000, False))]
    assert costs == approx([50_000 * (8 - 0.2) / 1e6, 50_000 * (4.5 - 0.2) / 1e6])
    assert rebuilds(call(0, 50_000), call(0, 50_000, model="glm-9"))[0].cost is None


def test_calls_outside_the_conversation_are_passed_over_from_any_start():
    calls = [call(0, 50_000, hour=False), call(50_000, 0), call(0, 9000, thread="side:title"), call(0, 9, counts=0)]
    calls += [call(0, 0), call(0, 50_000, at=400)]
    for start in range(6):
        assert [(each.index, each.cause) for each in rebuilds(*calls, start=start)] == [(5, RebuildCause.IDLE_5M)]


def test_prompts_too_short_to_cache():
    least, small = 1024, partial(call, model="claude-sonnet-4-5")
    others = [small(0, 0, least), small(0, 0), small(5, 0), small(0, 5), small(0, 0, 5, counts=0)]
    others += [call(0, 0, 5, model=model) for model in ("glm-9", "claude-opus-9")]
    assert cache.under_minimum([small(0, 0, 1), small(0, 0, least - 1), *others], PRICES) == 2
