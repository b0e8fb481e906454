"""The weight of a call, the fit to readings, and the decisions that follow."""

import random
from math import floor

import pytest
from pytest import approx

from pitboard.parsers.events import Call, Reading
from pitboard.support.config import Budget, Config, Plan
from pitboard.usage import weight_fit
from pitboard.usage.budgets import ContextUsage, Severity, assess, saving_words, severity
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend
from pitboard.usage.weight_fit import Loads, TimedLoad
from pitboard.usage.weights import PlanWeights, ReadWeight, Scale, WeightSource

PRICES = Prices()
ASSUMED = PlanWeights.unfitted("claude", Plan())
SPENT = ContextUsage(
    40_000, calls=50, context=190_000, model="claude-opus-5-6", cache_ttl=3600, provider="claude", compacts_at=367_000
)


def known(value, low=None, points=None):
    read = ReadWeight(value, value if low is None else low, value, WeightSource.FITTED)
    return PlanWeights(read, (Scale(300, points),) if points else ())


def test_a_write_weighs_as_input_and_output_as_five():
    call = Call.of_tokens("claude-opus-5-6", 10, 100, 100_000, 2000, 2000)
    by_hand = 4e-6 * (10 + 5 * 100 + 0.011 * 100_000 + 2000)
    assert ASSUMED.of(Spend.of(call, PRICES)) == approx(by_hand)
    assert PRICES.weighed(0.011).cost(call).total == approx(by_hand)
    assert PRICES.cost(call).total == approx(4e-6 * (10 + 500 + 5000 + 4000))


def test_codex_starts_at_its_list_prices():
    call = Call.of_tokens("gpt-5.5", 10, 100, 100_000, 0)
    assert PlanWeights.unfitted("codex", Plan()).of(Spend.of(call, PRICES)) == approx(PRICES.cost(call).total)


def fit(read_weights, seed=0, sizes=None, minutes=300, bursts=0.0, steady_mix=False, config=None, late=0):
    """Fit to one full window for each true read weight."""
    dice = random.Random(seed)
    calls, periods, now = [], [], 0
    for number, true in enumerate(read_weights):
        size = (sizes[number] if sizes else 1) * 500 * (1 + 30 * true)
        readings, used, cached = [], 0, 30
        while used < 100:
            now += 10
            if dice.random() < 0.05 and not steady_mix:
                cached = dice.uniform(3, 60)
            fresh = dice.expovariate(1)
            calls.append(TimedLoad(now, fresh, 30 * fresh if steady_mix else cached))
            if not readings or floor(used) > readings[-1].percent:
                readings.append(Reading(minutes, number * 1e6, floor(used), now + late))
            used += 100 * (fresh + true * calls[-1].cached) / size + (5 if dice.random() < bursts else 0)
        periods.append(readings)
    return weight_fit.fit("claude", {minutes: periods}, Loads(calls), config or Plan())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("true", [0, 0.011, 0.024, 0.1])
def test_three_windows_find_the_read_weight_despite_use_elsewhere_and_a_change_of_plan(true, seed):
    read = fit([true] * 3, seed, sizes=[1, 1, 0.6], bursts=0.005).read
    assert read.source is WeightSource.FITTED
    assert read.value == approx(true, rel=0.5, abs=0.003)


@pytest.mark.parametrize("late", [45, 120, 200])
def test_late_readings_give_a_range_that_holds_the_truth(late):
    read = fit([0.024] * 4, late=late).read
    assert read.low <= 0.024 <= read.high


def test_the_fit_follows_weights_that_change():
    assert fit([0.011] * 3 + [0.1] * 9).read.value > 0.05


def test_readings_that_cannot_tell_give_no_confident_answer():
    read = fit([0.1] * 3, steady_mix=True).read
    assert read.low <= 0.004 and read.high >= 0.1


def test_a_weekly_meter_gives_a_scale_but_no_read_weight():
    found = fit([0.1] * 2, minutes=10_080)
    assert found.read == ASSUMED.read and found.scale(10_080)


def test_the_config_overrides_the_fit_and_the_scale_follows_it():
    found = fit([0.1] * 3, config=Plan(cache_read_weight=0))
    assert found.read == (0, 0, 0, WeightSource.CONFIG)
    assert found.scale(300) > 2 * fit([0.1] * 3).scale(300)


@pytest.mark.parametrize(
    ("plan", "change", "pays"),
    [
        (None, {}, True),
        (ASSUMED, {}, False),  # The gain is not clear.
        (known(0.024), {}, True),
        (known(0.024, low=0.002), {}, False),  # The gain is clear, but the loss may be large.
        (known(0), {"context": 900_000, "compacts_at": None}, False),
        (known(0.1), {"context": 364_000}, False),  # The tool is about to compact.
        (known(0.011), {"context": 220_000, "cache_ttl": 300}, True),
        (known(0.011), {"context": 220_000}, False),  # The tool will compact at the next long pause.
    ],
)
def test_automatic_rotation_needs_a_clear_gain_and_a_small_risk(plan, change, pays):
    assert assess(SPENT._replace(**change), Config(), PRICES, plan).pays is pays


def test_a_saving_is_said_and_coloured_in_the_plans_own_unit():
    # Fifty calls read 144,750 less at 0.1, against a handoff of 69,725: 654,025 fresh tokens, which weigh 2.6.
    def said(plan):
        status = assess(SPENT, Config(), PRICES, plan)
        assert status.saves_usd == approx(1.01655)
        return saving_words(status), severity(status, Budget())

    assert said(None) == ("rotating saves ~$1.02 in 50 calls", Severity.NOTICE)
    assert said(known(0.1)) == ("rotating saves ~654k fresh tokens in 50 calls", Severity.CRITICAL)
    assert said(known(0.1, points=2)) == ("rotating saves ~5% of this window in 50 calls", Severity.CRITICAL)
    assert said(known(0.1, points=0.1)) == ("rotating saves ~0.3% of this window in 50 calls", Severity.NOTICE)
    assert said(known(0, points=2)) == ("rotating would not pay", Severity.NOTICE)
