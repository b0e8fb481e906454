import pytest

from pitboard.support.config import Budget, Config
from pitboard.usage.budgets import ContextUsage, assess, automatic_cause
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
        ({"carried": 3_900_000}, {"payback": 1}, "payback budget spent: history has cost 2.0 rotations"),
    ],
)
def test_warnings_name_their_budget(used, budget, words):
    assert [gauge.words for gauge in status(LARGE._replace(**used), **budget).warnings] == ([words] if words else [])


def test_payback_by_hand():
    # One more read of 190k, a 2k handoff, and 40k written rather than read: $0.038 + $0.04 + $0.312.
    # Each later call then reads 150k less: $0.03.
    found = status(LARGE)
    assert (found.payback.cost, found.payback.saving) == pytest.approx((0.39, 0.03))
    assert found.payback.calls in (13, 14) and found.pays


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
