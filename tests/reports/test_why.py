import random
import time

import pytest
from pytest import approx

from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from tests.logs import iso
from tests.reports.histories import LONG_AGO, OUTPUT, READ, START, WRITE_1H, Talk


def causes(found):
    return {cause["cause"]: cause["cost_usd"] for cause in found["causes"]}


def confirmed(found):
    return {suspect["suspect"] for suspect in found["suspects"] if suspect["confirmed"]}


def age(talk):
    talk.work(250)


def loop(talk):
    talk.work(10)
    for _ in range(240):  # as long as `age`, and as large
        talk.tool("Bash", 900, failed=True, command="pytest")


def skill(talk):
    for _ in range(8):
        talk.skill("handbook", 15_000)
        talk.work(4, result=100)


def cache_expiry(talk):
    talk.work(20, result=5000).work(12, wait=4000)


def hooks(talk):
    for _ in range(30):
        talk.hook("UserPromptSubmit", 4000)
        talk.work(1, result=100)


def large_results(talk):
    talk.work(12, result=15_000)


def output(talk):
    talk.work(10, result=10, output=8000)


def fixed_start(talk):
    talk.work(3)


def subagents(talk):
    for n in range(6):
        launch = talk.tool("Agent", 300, subagent_type="Explore", prompt=str(n))
        Talk(talk.log.subagent(f"a{n}", "Explore", launched_by=launch["id"])).work(10)


@pytest.mark.parametrize(
    "build", [age, loop, skill, cache_expiry, hooks, large_results, output, fixed_start, subagents]
)
def test_it_tells_causes_apart(talk, why, prose, build):
    build(talk())
    found = why()
    assert found["verdict"]["cause"] == build.__name__
    assert confirmed(found) - {"no_compaction"} == {build.__name__} & {"loop", "skill", "hooks", "large_results"}
    assert f"{found['verdict']['text']} → {found['verdict']['advice']}" in prose("why", "--all")


def test_the_evidence_names_the_culprit(talk, prose):
    loop(talk())
    skill(talk(at=LONG_AGO + 86_400))
    page = prose("why", "--all")
    assert "239 repeated with no progress, 239 of them one Bash call" in page
    assert "8 skill calls added ~120k tokens, all from handbook" in page


def test_testing_after_each_new_edit_is_no_loop(talk, why):
    agent = talk()
    for n in range(60):
        agent.tool("Edit", 10, file_path=f"/{n}.py", old_string="a", new_string="b")
        agent.tool("Bash", 500, command="pytest")
    found = why()
    assert found["totals"]["distinct_tool_calls"] == 61
    assert found["suspects"][0]["cost_usd"] == 0


def test_a_conversation_just_past_its_budget_is_not_called_old(talk, why):
    talk(start=3000).work(2, result=7000).work(52, result=0, output=10)
    assert (found := why())["verdict"]["cause"] == "history"
    assert not confirmed(found)


def test_each_cause_by_hand(talk, why):
    talk().work(3).call(wait=4000)
    assert causes(why()) == approx(
        {
            "output": 400 * OUTPUT,
            "fixed_start": START * (WRITE_1H + 3 * READ),
            "tool_results": 3 * 900 * WRITE_1H,
            "cache_rebuilds": 22_000 * (WRITE_1H - READ),
            "history": 3 * 100 * WRITE_1H + (1000 + 2000) * READ,
            "subagents": 0,
            "side_calls": 0,
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_add_up_to_the_report_in_any_history_and_period(transcript, rollout, why, totals, seed):
    dice = random.Random(seed)
    for _ in range(3):
        main = transcript(at=LONG_AGO + dice.randrange(5000))
        logs = [main, main, main.subagent("a1", "Explore")]
        for _ in range(40):
            log = dice.choice(logs)
            log.at += dice.choice([0, 0, 0, 400, 4000])
            sizes = {name: dice.choice([0, dice.randrange(3000), dice.randrange(90_000)]) for name in ("read", "write")}
            model = dice.choice(["claude-opus-5-6", "claude-haiku-5-5", "claude-opus-9", "unheard-of"])
            usage = {"speed": dice.choice(["fast", "standard"])}
            call = sizes | {"input": dice.randrange(4000), "model": model, "hour": dice.random() < 0.5, "usage": usage}
            log.run("Bash", "x" * dice.choice([5, 40_000]), call=call, command=str(dice.randrange(9)))
            if dice.random() < 0.05:
                log.compact()
    codex = rollout(at=LONG_AGO + 9000)
    codex.prompt("go")
    codex.run("ls")
    codex.call(input=50_000, cached=0)
    for period in ([], ["--since", iso(LONG_AGO + 4000), "--until", iso(LONG_AGO + 15_000)]):
        found, reported = why(*period), totals(*period)
        assert {key: found["totals"][key] for key in reported} == approx(reported)
        assert sum(causes(found).values()) == approx(reported["cost_usd"])
        assert min(causes(found).values()) >= 0
        for parts in (found["causes"], found["sessions"]):
            assert sum(part["share"] for part in parts) == approx(1)


def test_multipliers(talk, why):
    talk().work(5, effort="xhigh")
    talk().work(5, model="claude-sonnet-5-6", effort="low")
    talk(at=LONG_AGO + 9000).work(5, model="claude-sonnet-5-6", effort="low")
    found = why()["multipliers"]
    assert found["opus_share"] == approx(0.5)  # it costs twice as much as Sonnet
    assert found["efforts"] == approx({"xhigh": 0.5, "low": 0.5})
    assert found["sessions_at_once"] == 2


def test_plan_usage_is_split_from_what_went_elsewhere(talk, claude, why):
    talk(at=LONG_AGO + 10).work(5)
    readings = [Reading(300, LONG_AGO + 9000, percent, LONG_AGO + at) for percent, at in ((5, 0), (65, 99), (95, 900))]
    spool.leave(Home.find(), str(claude), "claude", readings=readings)
    (use,) = why()["plan"]
    assert (use["window"], use["percent"], use["percent_elsewhere"]) == ("5h", 60, 30)


def test_no_rise_is_put_elsewhere_while_calls_come_quickly(transcript, claude, why):
    log = transcript()
    for second in range(1, 5):
        log.call(at=LONG_AGO + second - 0.1)
    readings = [Reading(300, LONG_AGO + 9000, 10 * second, LONG_AGO + second) for second in range(5)]
    spool.leave(Home.find(), str(claude), "claude", readings=readings)
    (use,) = why()["plan"]
    assert (use["percent"], use["percent_elsewhere"]) == approx((40, 0))


def test_the_default_period_is_7_days_unless_they_were_empty(talk, why, prose):
    assert prose("why").startswith("No model calls")
    old = talk().work(3)
    assert prose("why").startswith("All history, as the last 7 days had no calls")
    talk(at=time.time() - 3600).work(2)
    assert prose("why").startswith("The last 7 days")
    calls = [why(*each)["totals"]["model_calls"] for each in ([], ["--since", "all"], ["--session", old.log.session])]
    assert calls == [2, 5, 3]


def test_unpriced_calls_get_no_verdict(talk, why, prose):
    talk().work(3, model="unheard-of")
    assert (why()["verdict"]["cause"], why()["totals"]["cost_usd"]) == (None, None)
    assert "$0.00" not in prose("why")


def test_a_rotated_session_goes_by_its_agents_name(talk, why, rows):
    talk().task(2, "Fix retries").rotate(name="Fix retries").work(2)
    names = {session["name"] for session in why()["sessions"]} | {row["label"] for row in rows("session").values()}
    assert names == {"api · Fix retries"}
