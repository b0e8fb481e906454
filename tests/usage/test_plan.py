"""The arithmetic of plan meters."""

import random

import pytest
from pytest import approx

from pitboard.parsers.events import Reading
from pitboard.usage import plan
from pitboard.usage.weight_fit import Loads, TimedLoad

NOW, RESET = 100_000, 100_000 + 7200


def weight_between(calls):
    return Loads(TimedLoad(at, weight, 0) for at, weight in calls).weighed(0)


def seen(percent, ago, confirmed=None, minutes=300, reset=RESET):
    return Reading(minutes, reset, percent, NOW - ago, None if confirmed is None else NOW - confirmed)


def percents(*readings):
    return [[reading.percent for reading in period] for period in plan.periods(readings)]


def meter(period, scale=None, foreign=(), spent=0, rate=0):
    return plan.meter(period, scale, foreign, spent, rate, NOW)


def test_a_reset_that_wobbles_is_one_reset():
    readings = [seen(1, 90), seen(2, 80, reset=RESET + 200), seen(3, 70, reset=RESET + 500)]
    assert percents(*readings, seen(4, 60, reset=RESET + 801)) == [[1, 2, 3], [4]]


def test_a_period_keeps_the_first_sighting_of_each_new_high():
    (period,) = plan.periods([seen(5, 90), seen(9, 80), seen(9, 70), seen(7, 60), seen(8, 80)])
    assert period == [seen(5, 90), seen(9, 80)]


@pytest.mark.parametrize(
    ("high", "low", "later", "falls"),
    [
        (80, 70, 1, True),
        (80, 71, 900, False),
        (80, 78, 901, True),
        (80, 79, 5000, False),
        (12, 6, 1, True),
        (12, 7, 1, False),
        (4, 1, 1, True),
        (3, 1, 1, False),
    ],
)
def test_a_fall_must_be_large_or_long_after_the_high(high, low, later, falls):
    readings = seen(high, 9000), seen(high, 6000, 6000), seen(low, 6000 - later, 6000 - later)
    assert percents(*readings) == ([[high], [low]] if falls else [[high]])


def test_the_wait_for_a_small_fall_runs_from_the_last_news_of_the_high():
    assert percents(seen(80, 9000, 100), seen(77, 50, 50)) == [[80]]


def test_after_a_fall_a_figure_that_was_seen_before_counts_from_its_return():
    first, second = plan.periods([seen(1, 900, 50), seen(2, 800, 20), seen(80, 100, 100), seen(79, 10, 200)])
    assert ([each.percent for each in first], second) == ([1, 2, 80], [seen(1, 50), seen(2, 20)])


def test_the_scale_is_the_median_of_spans_of_two_points():
    period = [seen(percent, 1000 - 100 * step) for step, percent in enumerate((10, 11, 12, 16, 36, 40))]
    cost = weight_between([(NOW - 898, 1), (NOW - 798, 1), (NOW - 750, 2), (NOW - 598, 1)])
    assert plan.fit_scale([period], cost) == 2  # of 1, 2 and 20; the last span had no call
    assert plan.fit_scale([period[:4]], cost) is None


@pytest.mark.parametrize("gap", [0.5, 1, 2, 3])
def test_a_scale_is_near_the_truth_from_its_first_fit_however_fast_the_meter_rises(gap):
    seeded = random.Random(1)
    for _ in range(20):
        calls, period = [], []
        at = 0
        for percent in range(90):
            at += gap * seeded.uniform(0.8, 1.2)
            calls.append((at, 1))
            period.append(Reading(300, RESET, percent, at + 0.02))
            scale = plan.fit_scale([period], weight_between(calls))
            assert scale is None or scale == approx(1, rel=0.26)
        assert scale


@pytest.mark.parametrize(
    ("rise", "call_ago", "scale", "elsewhere"),
    [(7, 50, 1.5, None), (8, 50, 1.5, 5), (8, 50, None, None), (1, 103, 3, 1), (1, 101, 3, None), (1, 8, 3, None)],
)
def test_a_rise_is_foreign_only_far_beyond_what_the_calls_explain(rise, call_ago, scale, elsewhere):
    found = plan.unexplained([seen(10, 100), seen(10 + rise, 10)], scale, weight_between([(NOW - call_ago, 2)]))
    assert found == ([(NOW - 100, NOW - 10, elsewhere)] if elsewhere else [])


@pytest.mark.parametrize(
    ("reported", "spent", "percent", "estimated"),
    [(40, 5, 50, True), (40, 0.02, 40.04, False), (95, 50, 99, True), (99.5, 50, 99.5, False), (100, 50, 100, False)],
)
def test_only_a_report_can_say_that_the_plan_is_full(reported, spent, percent, estimated):
    found = meter([seen(reported, 60)], scale=2, spent=spent)
    assert (found.percent, found.estimated) == (approx(percent), estimated)


def test_the_rate_is_the_local_burn_and_the_recent_part_of_use_elsewhere():
    foreign = [(NOW - 9000, NOW - 8000, 7), (NOW - 2400, NOW - 1200, 10)]
    found = meter([seen(40, 60)], scale=2, foreign=foreign, rate=25)
    assert (found.local_per_hour, found.per_hour, found.elsewhere, found.full_at) == (50, 60, 17, NOW + 3600)
    assert found.warns(0.8) and found.forecast(NOW) == "full at ~04:46, 60 min before reset"


def test_a_meter_that_lasts_until_its_reset_warns_only_by_its_level():
    found = meter([seen(40, 60)], scale=2, rate=15)
    assert (found.full_at, found.warns(0.4), found.warns(0.41)) == (None, True, False)
    assert (found.forecast(NOW), meter([seen(40, 60)]).forecast(NOW)) == ("on pace, resets 05:46", "resets 05:46")
    full = meter([seen(100, 60)], scale=2, rate=15)
    assert (full.full_at, full.forecast(NOW)) == (None, "full, resets 05:46")
    assert meter([seen(40, 60, reset=NOW)]) is None


@pytest.mark.parametrize(
    ("first_ago", "minutes", "per_hour"),
    [
        (900, 300, 24),
        (120, 300, 180),
        (119, 300, None),
        (1800, 1440, 12),
        (1801, 300, None),
        (7200, 10_080, 0.25),
        (5000, 10_080, None),
    ],
)
def test_without_a_scale_the_rate_is_the_slope_of_recent_readings(first_ago, minutes, per_hour):
    assert meter([seen(10, first_ago, minutes=minutes), seen(16, 5, minutes=minutes)]).per_hour == per_hour


def test_without_a_scale_use_elsewhere_is_not_local():
    period = [seen(10, 900), seen(16, 5)]
    assert meter(period, foreign=[(NOW - 900, NOW - 5, 2)]).local_per_hour == 16
    assert meter(period, foreign=[(NOW - 900, NOW - 5, 9)]).local_per_hour == 0
