"""Plan meters."""

import time

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.cli import statusline
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.providers.registry import DEFAULT
from pitboard.support.home import Home
from tests.logs import Transcript

NOW = int(time.time())
DOLLAR = {"input": 0, "read": 0, "write": 0, "output": 50_000}


@pytest.fixture
def report(claude):
    def leave(percent, ago, resets_in=7200, root=claude):
        spool.leave(Home.find(), str(root), "claude", readings=[Reading(300, NOW + resets_in, percent, NOW - ago)])

    return leave


@pytest.fixture
def plan(pitboard):
    return lambda: pitboard("status", "--json")["plan"]


def two_points_a_dollar(log, report):
    report(10, ago=1500)
    for step in range(1, 5):
        log.call(at=NOW - 1500 + step * 100 - 10, **DOLLAR)
        report(10 + 2 * step, ago=1500 - step * 100)


def test_with_no_readings_no_plan_is_invented(transcript, plan, pitboard):
    transcript().call()
    assert plan() == []
    assert all(words in pitboard("status") for words in ("tokens/h", "$", "pitboard setup"))


def test_old_readings_from_idle_sessions_do_not_pull_it_back(report, plan):
    report(40, ago=60)
    report(12, ago=5)
    report(97, ago=2, resets_in=100)
    assert [(m["used_percent"], m["source"], m["resets_at"]) for m in plan()] == [(40, "reported", NOW + 7200)]


def test_a_reading_expires_at_its_reset(report, plan):
    report(90, ago=600, resets_in=-1)
    assert plan() == []


def test_nothing_is_extrapolated_from_too_few_readings(transcript, report, plan):
    log = transcript()
    report(10, ago=500)
    log.call(at=NOW - 450, **DOLLAR)
    report(12, ago=400)
    log.call(at=NOW - 100, **DOLLAR)
    assert (plan()[0]["used_percent"], plan()[0]["source"]) == (12, "reported")


def test_the_fitted_scale_extrapolates_and_shares_out_the_burn(transcript, report, plan, agents):
    two_points_a_dollar(transcript(), report)
    transcript().call(at=NOW - 100, **DOLLAR)
    (meter,) = plan()
    assert (meter["used_percent"], meter["source"], meter["full_at"]) == (20, "estimated", None)
    assert meter["percent_per_hour"] == pytest.approx(10 / (1410 / 3600), rel=0.25)
    shares = sorted(agent["plan_percent_per_hour"] / meter["percent_per_hour"] for agent in agents())
    assert shares == pytest.approx([0.2, 0.8])


def test_on_course_to_fill_before_the_reset_warns(report, plan):
    report(20, ago=1200)
    report(50, ago=10)
    (meter,) = plan()
    assert meter["warning"] and NOW + 1800 < meter["full_at"] < meter["resets_at"]


def test_a_rise_that_no_call_explains_is_used_elsewhere(transcript, report, plan, pitboard):
    two_points_a_dollar(transcript(), report)
    report(33, ago=30)
    assert plan()[0]["used_elsewhere_percent"] == 15
    assert "~15% used elsewhere" in pitboard("status")


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        ("Any new wording at all", {"error": "rate_limit", "quotaLimits": {"resetsAt": NOW + 900}}),
        (f"Claude AI usage limit reached|{NOW + 900}", {}),
    ],
    ids=["new wording", "old wording"],  # An id with the time in it would differ between workers.
)
def test_a_limit_shows_with_its_reset_until_a_call_goes_through(transcript, pitboard, words, fields):
    log = transcript()
    log.call(words, model="<synthetic>", isApiErrorMessage=True, **fields)
    assert [limit["resets_at"] for limit in pitboard("status", "--json")["limits_reached"]] == [NOW + 900]
    assert f"limit reached, resets {time.strftime('%H:%M', time.gmtime(NOW + 900))}" in pitboard("status")
    log.call(at=log.at + 120)
    assert pitboard("status", "--json")["limits_reached"] == []


def test_folders_share_one_account_unless_the_config_names_more(tmp_path, report, plan, configure, agents, transcript):
    transcript().call()
    Transcript(work := tmp_path / "work").call()
    report(20, ago=60)
    report(70, ago=50, root=work)
    configure(f'[sources]\nfolders = ["{work}"]')
    assert [(meter["account"], meter["used_percent"]) for meter in plan()] == [("default", 70)]
    configure(f'[accounts.work]\nfolders = ["{work}"]')
    assert [(meter["account"], meter["used_percent"]) for meter in plan()] == [("default", 20), ("work", 70)]
    assert sorted(agent["account"] for agent in agents()) == ["default", "work"]


def codex_meters(percent, resets_in, **slots):
    return {"primary": {"used_percent": percent, "window_minutes": 10_080, "resets_at": NOW + resets_in}} | slots


def test_after_a_login_to_another_account_the_meters_follow_the_newest_response(rollout, plan, pitboard):
    five_hours = {"used_percent": 90, "window_minutes": 300, "resets_at": NOW + 9000}
    (thread := rollout()).call(limits=codex_meters(100, 5 * 86_400, secondary=five_hours))
    thread.at += 60
    thread.call(limits=codex_meters(12, 2 * 86_400))
    assert [meter["used_percent"] for meter in plan()] == [12] and "7d 12%" in pitboard("status", "--line")
    thread.at += 60
    thread.call(limits=codex_meters(100, 5 * 86_400, secondary=five_hours))
    assert [meter["used_percent"] for meter in plan()] == [90, 100]


def test_the_old_accounts_meter_does_not_return_when_the_new_one_resets(rollout, plan):
    (thread := rollout(at=NOW - 9000)).call(limits=codex_meters(100, 5 * 86_400))
    thread.call(limits=codex_meters(12, -60))
    assert plan() == []


def refuse(log, window):
    limit = {"status": "rejected", "resetsAt": NOW + 3600, "rateLimitType": window}
    log.call(model="<synthetic>", error="rate_limit", isApiErrorMessage=True, quotaLimits=limit)


def test_a_limit_on_one_model_concerns_only_its_agents_and_ends_with_a_call_on_it(transcript, workspace):
    opus, sonnet = transcript(), transcript(at=NOW - 300)
    opus.call()
    refuse(opus, "seven_day_opus")
    sonnet.call(model="claude-sonnet-5-6")
    board = Snapshots(workspace()).board()
    assert [limit.name for limit in board.limits] == ["weekly Opus limit"] and not board.plan_is_short
    assert [agent.id for agent in board.agents if "spent" in agent.prefers_extracted] == [opus.session]
    opus.call(model="claude-opus-7")
    assert not Snapshots(workspace()).board().limits


def test_a_limit_ends_with_any_later_call_but_one_that_was_under_way(transcript, pitboard):
    refuse(log := transcript(), "five_hour")
    (other := transcript(at=log.at + 2)).call(model="unpriced-model")
    assert pitboard("status", "--json")["limits_reached"]
    other.prompt("Go on")
    other.call(model="unpriced-model")
    assert not pitboard("status", "--json")["limits_reached"]


def test_meters_for_one_model_and_for_extra_usage_show_apart_from_the_plans(transcript, rollout, pitboard):
    windows = {"five_hour": 10, "seven_day_opus": 85, "spend_limit": 7}
    limits = {name: {"used_percentage": used, "resets_at": NOW + 999} for name, used in windows.items()}
    log = transcript()
    payload = {"session_id": log.session, "transcript_path": str(log.path), "rate_limits": limits}
    statusline.record(Home.find(), DEFAULT, DEFAULT.hooks.status_report(payload, NOW))
    rollout().call(limits=codex_meters(33, 9999, limit_id="codex_spark", limit_name="Spark"))
    status = pitboard("status", "--json")
    assert [meter["used_percent"] for meter in status["plan"]] == [10]
    others = [(meter["name"], meter["window"], meter["used_percent"]) for meter in status["other_meters"]]
    assert others == [("Opus", "7d", 85), ("Spend limit", None, 7), ("Spark", "7d", 33)]
    assert "Opus 7d 85%" in pitboard("status")
