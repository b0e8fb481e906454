import pytest

from pitboard.parsers.events import Call
from pitboard.support.config import Budget, Config
from pitboard.usage.budgets import (
    BudgetKind,
    BudgetStatus,
    ContextUsage,
    alert_words,
    assess,
    automatic_cause,
    context_window,
    saving_words,
    severity,
)
from pitboard.usage.payback import Payback, restart_size
from pitboard.usage.prices import Prices

LARGE = ContextUsage(restart=40_000, calls=10, context=190_000, model="claude-opus-5-6", cache_ttl=3600)


def status(usage, **budget):
    return assess(usage, Config(Budget(**budget)), Prices())


@pytest.mark.parametrize(
    ("used", "budget", "words"),
    [
        ({"calls": 39}, {}, None),
        ({"calls": 40}, {}, "near model calls budget: 40 of 50"),
        ({"calls": 50}, {}, "model calls budget spent: 50 of 50"),
        ({"calls": 500}, {"model_calls": 0}, None),
        ({"calls": 25}, {"warn_at": 0.5, "context_tokens": 0}, "near model calls budget: 25 of 50"),
        ({"cache_read": 7_000_000}, {}, "near cached input budget: 7M of 8M"),
        ({"context": 260_000}, {}, "context budget spent: 260k of 250k"),
        ({"tool_calls": 9}, {"tool_calls": 10}, "near tool calls budget: 9 of 10"),
        ({"output": 9000}, {"output_tokens": 10_000}, "near output budget: 9k of 10k"),
        ({"carried": 3_900_000}, {"payback": 1}, "payback budget spent: history has cost 1.8 rotations"),
    ],
)
def test_warnings_name_their_budget(used, budget, words):
    assert [gauge.words for gauge in status(LARGE._replace(**used), **budget).warnings] == ([words] if words else [])


def test_every_limit_in_the_config_is_a_kind_of_budget():
    limits = {key for key in Budget._fields if not key.startswith(("task_", "worth_"))} - {"warn_at", "action"}
    assert limits == set(BudgetKind)


def test_payback_by_hand():
    # One more read of 190k, a 2k handoff, and 40k with 5,250 of dialogue written rather than read:
    # $0.038 + $0.04 + $0.35295. Each later call then reads 144,750 less.
    found = status(LARGE)
    assert (found.payback.cost, found.payback.saving) == pytest.approx((0.43095, 0.02895))
    assert found.payback.calls == 15 and found.pays


@pytest.mark.parametrize(
    ("used", "task_ended", "cause"),
    [
        ({"calls": 50}, False, "model_calls"),
        ({"calls": 45}, False, None),
        ({"calls": 45}, True, "task_end"),
        ({"calls": 10}, True, None),
        ({"calls": 50, "context": 45_000}, True, None),
        ({"calls": 50, "model": "glm-9"}, True, None),
        ({"calls": 1, "context": 900_000}, True, None),
    ],
)
def test_automatic_rotation_needs_a_budget_and_must_pay(used, task_ended, cause):
    usage = LARGE._replace(**used)
    assert automatic_cause(usage, status(usage), task_ended) == cause


def test_every_figure_of_a_payback():
    found = status(LARGE._replace(cache_ttl=300)).payback
    assert found == pytest.approx((190_000, 45_250, 0.078 + 0.2172, 0.02895, 0.2172, 0.912, 0.95, 0.22625))
    assert status(LARGE._replace(fast=True)).payback.saving == pytest.approx(0.0579)
    assert [Payback(0, 0, 1, saving).calls for saving in (0.3, 0, -1)] == [4, None, None]
    outlooks = [Payback(0, 0, 0, 0, cold_call=dollars, fresh_call=0.5) for dollars in (1.49, 1.5)]
    cold = [BudgetStatus((), outlook, pays=False).pays_on_cold_return for outlook in outlooks]
    assert cold == [False, True]


@pytest.mark.parametrize(("start", "size"), [(None, 39_000), (100_000, 112_000), (100_001, 39_000)])
def test_a_huge_first_call_is_no_guide_to_the_restart(start, size):
    assert restart_size(start, Config().rotation) == size


def test_a_handoff_must_pay_within_the_budget_of_calls():
    slow = LARGE._replace(context=60_000)
    calls = status(slow).payback.calls
    assert [status(slow, model_calls=limit).pays for limit in (calls - 1, calls, 0)] == [False, True, False]
    assert status(slow._replace(calls=calls), model_calls=0).pays and status(LARGE, model_calls=0).pays
    advice = [status(LARGE._replace(context=size)).advice for size in (60_000, 41_000, 9000, None)]
    assert advice == [f"rotating pays back in {calls} calls", *["rotating would not pay yet"] * 2, ""]


def test_an_alert_is_one_sentence():
    words = alert_words(status(LARGE._replace(calls=50)))
    assert words == "Model calls budget spent: 50 of 50, and rotating saves ~$1.02 in 50 calls."


def test_the_fullest_budget_is_the_cause_from_the_third_call_on():
    usage = LARGE._replace(calls=3, context=900_000, cache_read=9_000_000)
    assert automatic_cause(usage, status(usage), False) == "context_tokens"
    assert automatic_cause(usage._replace(calls=2), status(usage), False) is None


def test_later_calls_are_added_to_a_usage():
    first = Call("a", "", "", 10, 0, "m1", 1, 7, 50_000, 5, 5, 50_006, effort="low")
    second = Call("b", "", "", 20, 0, "m2", 0, 2, 30_000, 0, 0, 0, effort="high", fast=True, us_only=True)
    found = ContextUsage(40_000, tool_calls=1).after([first, second], 3)
    assert found == ContextUsage(40_000, 2, 4, 9, 80_000, 10_000, 50_006, "m2", "high", 20, 3600)._replace(
        fast=True, us_only=True, first_call_at=10, recent_contexts=(50_006, 0)
    )
    assert (found.cold_at, found.after([first._replace(write_1h=0)], 0).cold_at) == (3620, 310)
    assert found._replace(cache_ttl=None).cold_at is None


@pytest.mark.parametrize(
    ("calls", "saved", "level"),
    [
        (10, 9, "none"),
        (45, 9, "warning"),
        (45, 1.5, "warning"),
        (50, 1.4, "notice"),
        (50, 2, "critical"),
        (50, 1.9, "warning"),
        (50, None, "warning"),
        (45, None, "notice"),
    ],
)
def test_severity_goes_by_what_a_handoff_would_save(calls, saved, level):
    found = status(LARGE._replace(calls=calls, context=50_000))
    found = found._replace(payback=saved and Payback(0, 0, 12.5 - saved, 0.25))
    assert severity(found, Budget()) == level
    assert saving_words(found) == (f"rotating saves ~${saved:.2f} in 50 calls" if saved else "")


@pytest.mark.parametrize(
    ("known", "window"),
    [
        ((200_000, 200_000, 100, 900_000), (200_000, False)),
        ((200_000, 1_000_000), (1_000_000, True)),
        ((200_000, 1_000_001), (None, True)),
        ((None, 9000, 200_000, 200_001), (1_000_000, True)),
        ((0, None, 200_000), (200_000, True)),
        ((None, 9000), (None, True)),
    ],
)
def test_the_context_window(known, window):
    assert context_window(*known) == window
