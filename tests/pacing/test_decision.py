"""The pure decision, on accounts built call by call."""

import random

import pytest

from benchmarks.pacing import work
from benchmarks.pacing.simulation import Brake, Scenario, Simulation, plan_size_for
from pitboard.control.pacing import decision, model
from pitboard.control.pacing.decision import Caller, HoldReason, LimitStop, WarmCache, decide
from pitboard.control.pacing.model import AccountUse, PacedWindow, Spender
from pitboard.parsers.events import Reading
from pitboard.providers.hooks import Pending
from pitboard.support.config import Plan
from pitboard.support.priority import Priority

NOW, HOUR = 1e9, 3600
PACE, RESERVE = Plan(pace=True), Plan(reserve=0.2)
HIGH, NORMAL, LOW = Priority


def window(percent, hours_left=3, minutes=300, per_hour=60, age=0):
    """In which a dollar takes a point."""
    rate = {"recent_points": per_hour * 4, "recent_seconds": 4 * HOUR}
    return PacedWindow(minutes, NOW + hours_left * HOUR, percent, NOW - age, points=8, usd=8, **rate)


def account(*windows, debt=0.5, priority=NORMAL, **others):
    return AccountUse(windows, spenders={"me": Spender(priority, NOW, debt_usd=debt), **others})


def ask(use, plan, pending=Pending.CALL, now=NOW, **caller):
    return decide(use, Caller("me", pending, NOW, **caller), plan, now)


def spending(priority, usd_per_hour):
    return Spender(priority, NOW, recent_usd=usd_per_hour / 4)


def waiting(priority):
    return Spender(priority, NOW, held_at=NOW, held_by=300)


def test_all_is_off_by_default():
    assert ask(account(window(99)), Plan()) is None


@pytest.mark.parametrize(("percent", "priority", "waits"), [(78, LOW, False), (79, NORMAL, True), (99, HIGH, False)])
def test_the_reserve_allows_for_rounding_and_is_for_high_priority(percent, priority, waits):
    wait = ask(account(window(percent), priority=priority), RESERVE)
    assert wait == ((HoldReason.RESERVE, NOW + 3 * HOUR, 300) if waits else None)


def test_with_both_windows_reserved_it_waits_for_the_later():
    assert ask(account(window(90), window(85, 40, 10_080)), RESERVE).until == NOW + 40 * HOUR


def test_a_rebuild_that_would_reach_into_the_reserve_waits():
    cold, warm = WarmCache(NOW - 2 * HOUR, HOUR, 12), WarmCache(NOW, HOUR, 12)
    assert ask(account(window(70)), RESERVE, cache=cold).reason is HoldReason.RESERVE
    assert ask(account(window(70)), RESERVE, cache=warm) is None
    assert ask(account(window(1)), RESERVE, cache=cold._replace(rebuild_usd=1000)) is None
    other = decision.after_passing(
        account(window(70), other=Spender()), Caller("other", Pending.CALL, NOW, cache=cold), NOW
    )
    assert ask(other, RESERVE, cache=warm)


def test_a_rebuild_needs_less_room_just_before_the_reset():
    cold = WarmCache(NOW - 2 * HOUR, HOUR, 12)
    assert ask(account(window(60, hours_left=1.1)), RESERVE, cache=cold)
    assert not ask(account(window(60, hours_left=0.9)), RESERVE, cache=cold)
    assert ask(account(window(66, hours_left=0.9)), RESERVE, cache=cold)


@pytest.mark.parametrize(
    "meter",
    [window(95, age=1801), window(95, hours_left=-0.01), window(95, age=-120), window(95, hours_left=400)],
    ids=["stale", "reset", "from the future", "reset out of reach"],
)
def test_a_meter_that_cannot_be_trusted_holds_nobody(meter):
    assert ask(account(meter), Plan(pace=True, reserve=0.2)) is None


def test_a_hold_does_not_make_its_own_meter_stale():
    assert ask(account(window(95)), RESERVE, now=NOW + 2 * HOUR)


def test_a_meter_that_holds_one_agent_holds_a_newcomer_too():
    use, first = account(window(95, age=HOUR), first=Spender()), Caller("first", Pending.CALL, NOW - HOUR)
    wait = decide(use, first, RESERVE, NOW)
    assert ask(decision.after_waiting(use, first, wait, NOW - 30), RESERVE) == wait
    assert not ask(decision.after_waiting(use, first, wait, NOW - 400), RESERVE)  # it has stopped waiting


@pytest.mark.parametrize(
    "meter",
    [
        window(82, per_hour=5),
        window(55, hours_left=4.9),
        window(60, hours_left=0.5, per_hour=200),
        window(82, per_hour=7),
        window(96, hours_left=0.9),
    ],
    ids=["on course", "an early burst", "would expire unused", "full in its last hour", "in its last hour"],
)
def test_pace_leaves_alone(meter):
    assert ask(account(meter), PACE) is None


def test_pace_spreads_what_is_left_over_the_time_that_is_left():
    assert ask(account(window(82)), PACE) == (HoldReason.PACE, NOW + 360, 300)  # $15 in 3 hours, and $0.50 owed


def test_the_head_start_is_shorter_after_a_hold_but_a_new_window_has_one():
    def after_a_hold(percent, minutes_ago):
        held = Spender(NORMAL, NOW, held_at=NOW - 60 * minutes_ago, held_by=300)
        return ask(account(window(percent, hours_left=4.95), other=held), PACE)

    assert after_a_hold(40, minutes_ago=4)
    assert not after_a_hold(20, minutes_ago=4)  # which was before the reset
    assert after_a_hold(20, minutes_ago=2)
    assert not after_a_hold(40, minutes_ago=200)


def test_room_is_kept_for_a_rebuild_of_high_priority_until_the_last_hour():
    def left(hours):
        use = account(window(82, hours), person=Spender(HIGH, rebuild_usd=6), other=waiting(LOW))
        return model.share_of(use, "me", PACE, NOW, NOW).usd_per_second * hours * HOUR

    assert (left(3), left(0.9)) == pytest.approx((9, 15))


def test_a_rebuild_counts_when_it_begins_and_only_once():
    use = decision.after_passing(account(), Caller("me", Pending.CALL, NOW, cache=WarmCache(0, HOUR, 4)), NOW)
    assert use.usd == 4
    for usd, total in (5, 5), (1, 6):
        use = model.after_spending(use, "me", NORMAL, usd, PACE, NOW)
        assert use.usd == total


def test_the_call_that_keeps_a_cache_is_made_once_it_carries_it_past_the_reset():
    use = account(window(96, hours_left=1.25), debt=20)
    assert ask(use, PACE, cache=WarmCache(NOW, HOUR)).until == NOW + HOUR / 4 + 45


def test_the_tighter_window_decides():
    assert ask(account(window(82), window(77, 100, 10_080)), PACE).minutes == 10_080
    assert ask(account(window(82), window(20, 100, 10_080)), PACE).minutes == 300


@pytest.mark.parametrize(
    ("priority", "others", "usd_per_hour"),
    [
        (NORMAL, [waiting(LOW)], 5),
        (NORMAL, [waiting(NORMAL)], 2.5),
        (NORMAL, [waiting(NORMAL), spending(NORMAL, 1)], 2),
        (NORMAL, [spending(HIGH, 3)], 2),
        (LOW, [spending(NORMAL, 4)], 1),
        (LOW, [waiting(NORMAL)], 0),
    ],
)
def test_shares(priority, others, usd_per_hour):
    use = account(window(82), priority=priority, **{str(n): other for n, other in enumerate(others)})
    assert model.share_of(use, "me", PACE, NOW, NOW).usd_per_second * HOUR == pytest.approx(usd_per_hour)


def test_a_hold_ends_before_the_cache_does():
    assert ask(account(window(82), debt=20), PACE, cache=WarmCache(NOW - 10, 300)).until == NOW + 245


@pytest.mark.parametrize("caller", [{"pending": Pending.LAUNCH}, {"in_subagent": True}])
def test_a_subagents_hold_leaves_its_parent_a_third_of_its_cache(caller):
    wait = ask(account(window(82), debt=20), PACE, main_cache=WarmCache(NOW, HOUR), **caller)
    assert wait.until == NOW + HOUR * 2 / 3


def test_only_a_cold_agent_is_paced_for_longer_than_55_minutes():
    use = account(window(82), debt=10)
    assert ask(use, PACE).until == NOW + 55 * 60
    assert ask(use, PACE, cache=WarmCache(0, HOUR, 1)).until == pytest.approx(NOW + 2.2 * HOUR)


def test_only_the_main_threads_call_gives_way_to_a_rotation():
    wait, caller = decision.Wait(HoldReason.RESERVE), Caller("me", Pending.CALL, NOW)
    others = caller._replace(in_subagent=True), caller._replace(pending=Pending.LAUNCH)
    assert [decision.rotates_first(wait, each) for each in (caller, *others)] == [True, False, False]


@pytest.mark.parametrize("exempt", [True, False])
def test_what_follows_a_typed_prompt_is_no_debt(exempt):
    use = model.after_spending(account(window(82), debt=0), "me", NORMAL, 1, PACE, NOW, exempt=exempt)
    assert (use.usd, bool(ask(use, PACE))) == (1, not exempt)


@pytest.mark.parametrize(("reading", "percent"), [(78, 82), (70, 70)])
def test_a_small_fall_is_only_a_slow_response(reading, percent):
    use = account(window(82)).after_reading(Reading(300, NOW + 3 * HOUR, reading, NOW))
    assert use.window(300).percent == percent


@pytest.mark.parametrize(("percent", "waits"), [(76, False), (77, True)])
def test_spend_that_no_meter_shows_stops_agents_three_points_early_at_most(percent, waits):
    assert bool(ask(account(window(percent))._replace(usd=50), RESERVE)) == waits


def test_a_new_subagent_waits_where_a_running_one_does_not():
    assert ask(account(window(82)), PACE, Pending.LAUNCH)
    assert ask(account(window(82)), PACE, in_subagent=True) is None
    assert ask(account(window(82), debt=5), PACE, in_subagent=True)


def test_use_from_elsewhere_leaves_less():
    def share(points_a_dollar):
        use = AccountUse()
        for minute in range(10):
            use = model.after_spending(use, "me", NORMAL, 1, PACE, at := NOW - 60 * (9 - minute))
            use = use.after_reading(Reading(300, NOW + 3 * HOUR, 85 - points_a_dollar * (9 - minute), at))
        return model.share_of(use, "me", PACE, NOW, NOW).usd_per_second

    assert share(2) == pytest.approx(share(1) / 2)


def test_a_lower_meter_never_gives_a_later_end():
    draw = random.Random(1)
    for _ in range(500):
        meter, plan = window(draw.uniform(10, 100), draw.uniform(0.1, 5)), Plan(pace=True, reserve=draw.random() / 2)
        use = account(meter, debt=draw.random() * 5)
        fallen = use.after_reading(Reading(300, meter.resets_at, meter.percent * draw.random(), NOW))
        before, after = ask(use, plan), ask(fallen, plan)
        assert not after or (before and after.until <= before.until)


def test_after_a_limit_high_priority_goes_first_and_none_go_together():
    stops = {name: LimitStop(name, "a", 1, Priority(name), NOW - HOUR, NOW) for name in ("low", "normal", "high")}
    for second in range(100):
        for name, stop in stops.items():
            if not stop.resumed_at and not decision.wait_for_turn(stop, stops.values(), NOW + second):
                stops[name] = stop._replace(resumed_at=NOW + second)
    assert [stop.resumed_at - NOW for stop in stops.values()] == [20, 10, 0]


def test_nobody_waits_long_for_an_agent_that_never_comes_back():
    own, absent = (LimitStop(str(each), "a", 1, each, NOW - HOUR, NOW) for each in (LOW, HIGH))
    assert decision.wait_for_turn(own, [absent], NOW + 170)
    assert not decision.wait_for_turn(own, [absent], NOW + 181)
    assert not decision.wait_for_turn(own, [absent._replace(account="b")], NOW + 1)


@pytest.mark.slow
def test_a_simulated_day_at_double_demand():
    scripts, scenario = work.generated(), Scenario(demand=2, read_weight=0.1, week_in_windows=40, weeks=40 / 168)
    size = plan_size_for(scripts, scenario)
    free, exact, ours = (
        Simulation(scripts, scenario, b, size).run() for b in (Brake.NONE, Brake.EXACT, Brake.PITBOARD)
    )
    assert free.person_refused
    assert not ours.person_refused
    assert ours.below_reserve > 0.9 * exact.below_reserve
    assert ours.rebuilt < 0.02 * ours.total
    assert ours.used["low"] < ours.used["a"] / 2
