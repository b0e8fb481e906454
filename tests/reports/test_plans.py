"""`why`, `replay` and the windows, for a subscriber."""

import time

import pytest
from pytest import approx

from tests.plans import INPUT, use_windows
from tests.reports.histories import START

NOW = time.time()
DAY = 86_400


@pytest.fixture
def change(why):
    return lambda: why("--since", "all")["weights"][0]["change"]


def test_a_plan_that_shrank_by_a_third_is_reported_with_its_date(claude, change, pitboard, prose):
    use_windows(claude, NOW - 2 * DAY, 0.011, windows=5, size=12)
    assert change() is None
    use_windows(claude, NOW, 0.011, windows=3, size=8)
    found = change()
    assert (found["cause"], found["windows"]) == ("plan", 3)
    assert found["factor"] == approx(2 / 3, abs=0.05)
    assert found["since"] == approx(NOW - 3 * 18_600, abs=60)
    assert "less work than before, and your mix does not explain it" in prose("why", "--since", "all", "--all")
    rows = pitboard("report", "--by", "window", "--json")["rows"]
    assert [row["weight_per_percent"] for row in rows] == approx([0.12] * 5 + [0.08] * 3, rel=0.15)
    assert "1% bought" in prose("report", "--by", "window")


def test_a_change_in_the_users_own_mix_is_not_blamed_on_the_plan(claude, change):
    use_windows(claude, NOW - 2 * DAY, 0.011, windows=5, size=12, reads=(250_000, 300_000))
    use_windows(claude, NOW, 0.011, windows=3, size=12, reads=(10_000, 30_000))
    assert change()["cause"] == "cache"
    assert "Your own mix of cache reads, cache misses and output explains that" in change()["text"]


def test_a_move_to_another_model_is_not_blamed_on_the_plan(claude, change):
    use_windows(claude, NOW - 2 * DAY, 0.011, windows=5, size=12)
    use_windows(claude, NOW, 0.011, windows=3, size=4.8, model="claude-fable-5")
    assert change()["cause"] == "models"


def test_why_ranks_by_weight_and_speaks_in_percent_but_its_json_keeps_the_dollars(claude, talk, why, prose):
    use_windows(claude, NOW - DAY, 0.004)
    reader = talk(start=250_000, at=NOW - 3000).work(100, result=0)
    writer = talk(at=NOW - 2000).work(8, result=70_000)
    found = why("--since=8h")
    first, second = found["sessions"]
    assert (first["id"], second["id"]) == (reader.log.session, writer.log.session)
    assert first["plan_share"] < second["plan_share"]
    assert found["totals"]["cost_usd"] == approx(first["cost_usd"] + second["cost_usd"])
    page = prose("why", "--since=8h", "--all")
    assert page.index(writer.log.session[:8]) < page.index(reader.log.session[:8])
    assert "of the plan's use." in page and "fitted to your readings" in page
    assert "$" not in page
    written = START + 7 * 70_100 + 8 * 500
    assert f"~{round(written * INPUT / 0.2)}%" in page


@pytest.mark.parametrize(("read_weight", "is_recommended"), [(0, False), (0.1, True)])
def test_replay_recommends_rotating_only_where_the_plan_gains(claude, talk, pitboard, read_weight, is_recommended):
    use_windows(claude, NOW - DAY, read_weight)
    talk(at=NOW - 3000).work(170)
    found = pitboard("replay", "--json", "--since", "8h")
    by_name = {policy["name"]: policy for policy in found["policies"]}
    assert found["judged_by"] == "plan"
    assert bool(found["recommended"]) is is_recommended
    assert by_name["your budgets"]["plan_change"]["expected"] <= 0
    fixed = by_name["every 50 calls"]
    assert fixed["cost_usd"] < found["actual"]["cost_usd"]
    assert fixed["plan_change"]["reads_free"] > 0 > fixed["plan_change"]["reads_at_list"]


def test_with_no_readings_replay_gives_the_plans_change_by_hand(talk, pitboard):
    talk().work(60)
    found = pitboard("replay", "--json")
    assert found["judged_by"] == "cost"
    (fixed,) = [policy for policy in found["policies"] if policy["name"] == "every 50 calls"]
    fresh = START + 59 * 1000 + 60 * 500
    reads = sum(START + 1000 * call for call in range(59))
    restart = 32_000 + round(0.035 * (69_000 - 32_000))
    more_fresh = 10_000 + restart
    more_reads = -9 * (70_000 - restart)
    assert fixed["plan_change"] == approx(
        {
            "expected": (more_fresh + 0.011 * more_reads) / (fresh + 0.011 * reads),
            "reads_free": more_fresh / fresh,
            "reads_at_list": (more_fresh + 0.05 * more_reads) / (fresh + 0.05 * reads),
        }
    )


def test_replay_measures_against_the_tools_idle_compaction(talk, pitboard):
    agent = talk().task(20, result=12_000)
    agent.log.at += 4000
    agent.task(3, result=0, cold=True)
    found = pitboard("replay", "--json")
    by_name = {policy["name"]: policy for policy in found["policies"]}
    shipped, cold = by_name["auto-compaction as shipped"], by_name["cold returns only"]
    assert shipped["rotations"] == 1 and shipped["cost_usd"] < found["actual"]["cost_usd"]
    assert (cold["rotations"], cold["plan_change"]["expected"]) == (0, 0)


def test_replay_offers_todays_models(talk, pitboard):
    talk().work(10, model="claude-opus-4-1")
    logged = pitboard("replay", "--json")["actual"]["cost_usd"]
    today = pitboard("replay", "--json", "--prices", "today")["actual"]["cost_usd"]
    same = talk().work(10).log.session
    assert logged > today == approx(pitboard("replay", "--json", "--session", same)["actual"]["cost_usd"])


def test_a_cut_that_comes_with_a_cheaper_model_is_not_blamed_on_the_user(claude, change):
    use_windows(claude, NOW - 2 * DAY, 0.011, windows=5, size=12)
    use_windows(claude, NOW, 0.011, windows=3, size=8, model="claude-sonnet-5-6")
    assert change()["cause"] == "unclear"


def test_a_model_with_no_price_gives_no_scale_and_no_change(claude, change, pitboard):
    use_windows(claude, NOW - 2 * DAY, 0.011, windows=5, size=12)
    use_windows(claude, NOW, 0.011, windows=3, size=12, model="glm-9")
    assert change() is None
    rows = pitboard("report", "--by", "window", "--json")["rows"]
    assert [row["weight_per_percent"] for row in rows[5:]] == [None] * 3


def test_free_reads_leave_no_history_to_blame(claude, talk, prose, configure):
    use_windows(claude, NOW - DAY, 0)
    configure("[plan]\ncache_read_weight = 0")
    talk(at=NOW - 3000).work(100)
    assert "history carried" not in prose("why")
