import random
import tomllib

import pytest
from pytest import approx

from pitboard.ledger.live import context_usage
from pitboard.ledger.workspace import Workspace
from pitboard.reports.replay.policies import without_limits
from pitboard.support.config import Budget, Config
from pitboard.usage.budgets import BudgetKind, ContextUsage, assess, automatic_cause
from pitboard.usage.prices import Prices
from tests.reports.histories import LONG_AGO, OUTPUT, READ, START, WRITE_1H, Talk

HANDOFF, REREAD = 2000, 10_000
RESTART = START + HANDOFF + REREAD


@pytest.fixture
def replay(pitboard):
    def run(*arguments):
        found = pitboard("replay", "--json", *arguments)
        return found | {"by_name": {policy["name"]: policy for policy in found["policies"]}}

    return run


def restart_after(real_context, bare=RESTART):
    """The dialogue that a rotation keeps is 3.5% of what the conversation grew by, and at most 15k tokens."""
    return bare + min(15_000, round(0.035 * max(0, real_context - bare)))


def lived(growths, is_due):
    """Cached input, cost and rotations, call by call with no short cut. Each call writes 100 tokens."""
    cached = cost = rotations = held = 0
    restart = RESTART
    new, stint = START, ContextUsage(RESTART, model="claude-opus-5-6", cache_ttl=3600, provider="claude")
    for number, growth in enumerate(growths, 1):
        cached, cost = cached + held, cost + held * READ + new * WRITE_1H + 100 * OUTPUT
        stint = stint._replace(
            calls=stint.calls + 1,
            tool_calls=stint.tool_calls + 1,
            output=stint.output + 100,
            cache_read=stint.cache_read + held,
            carried=stint.carried + max(0, held - restart),
            context=held + new,
        )
        is_last = number == len(growths)
        held, new = held + new, 0 if is_last else growth
        if is_due(stint, is_last):
            cached, cost = cached + held, cost + held * READ + new * WRITE_1H + HANDOFF * OUTPUT
            restart = restart_after(START + sum(growths[: number - 1]))
            rotations, held, new = rotations + 1, 0, restart
            stint = ContextUsage(restart, model=stint.model, cache_ttl=3600, provider="claude")
    return {"cache_read": cached, "cost_usd": approx(cost), "rotations": rotations}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"model_calls": 0, "payback": 1.0},
        {"model_calls": 0, "context_tokens": 120_000},
        {"cached_input_tokens": 2_000_000},
        {"model_calls": 0, "tool_calls": 70},
        {"model_calls": 0, "output_tokens": 6000},
    ],
)
def test_it_equals_living_through_each_call(talk, replay, configure, seed, limits):
    dice = random.Random(seed)
    growths, agent = [dice.randrange(100, 4000) for _ in range(dice.randrange(120, 220))], talk()
    for growth in growths:
        agent.work(1, result=growth - 100)
    configure("[budget]\n" + "".join(f"{key} = {value}\n" for key, value in limits.items()))
    config, prices = Config(budget=Budget(**limits)), Prices()
    expected = {
        "your budgets": lived(growths, lambda stint, ends: automatic_cause(stint, assess(stint, config, prices), ends)),
        "every 50 calls": lived(growths, lambda stint, ends: stint.calls == 50 and not ends),
        "every 7 calls": lived(growths, lambda stint, ends: stint.calls == 7 and not ends),
    }
    found = replay("--calls", 7)
    assert found["actual"]["cost_usd"] == lived(growths, lambda *_: False)["cost_usd"]
    for name, outcome in expected.items():
        assert outcome["rotations"] and {key: found["by_name"][name][key] for key in outcome} == outcome, name


def only(kind, limit):
    """The config in which this is the only budget."""
    return "[budget]\n" + "".join(f"{each} = {limit if each is kind else 0}\n" for each in BudgetKind)


def live_usage(agent):
    workspace = Workspace.open().refresh()
    return context_usage(workspace.ledger, agent.log.session, workspace.config.rotation)


@pytest.mark.parametrize("kind", BudgetKind)
def test_every_kind_of_budget_rotates_where_it_would_for_a_live_agent(talk, replay, configure, kind):
    agent = talk().work(60, result=3000, wait=60)
    budget = without_limits(Budget(warn_at=0))._replace(**{kind: 1})
    (gauge,) = assess(live_usage(agent), Config(budget), Prices()).warnings
    agent.work(5, result=3000, wait=60)
    fixed = replay("--calls", 60)["by_name"]["every 60 calls"]
    # The 60th call is the first to reach this limit.
    configure(only(kind, Budget.__annotations__[kind](gauge.used)))
    own = replay()["by_name"]["your budgets"]
    assert (own["rotations"], own["cost_usd"]) == (1, fixed["cost_usd"])


def test_a_budget_on_any_other_figure_is_judged_after_every_call(talk, replay, configure, monkeypatch):
    seen = []

    def note_usage(usage):
        seen.append(usage)
        return 0

    monkeypatch.setattr(ContextUsage, "new_figure", property(note_usage), raising=False)
    monkeypatch.setattr(BudgetKind.OUTPUT, "measure", "new_figure")
    agent = talk().work(1, result=200_000).work(29)
    configure(only(BudgetKind.OUTPUT, 1_000_000))
    replay()
    assert {usage.calls for usage in seen} == set(range(2, 31))  # After the first, no handoff could pay.
    assert live_usage(agent)._replace(compacts_at=367_000) in seen


def test_the_recommended_lines_give_the_promised_result(talk, replay, configure, prose):
    talk().work(300, result=1700)
    found = replay()
    best = found["by_name"][found["recommended"]["name"]]
    assert best["cache_read"] < found["actual"]["cache_read"] / 2
    assert best["cost_usd"] < 1.01 * found["by_name"]["knowing the future"]["cost_usd"]
    assert best["cost_usd"] < found["recommended"]["cost_usd_if_heavy_rereading"]
    assert "This moves budget.action from warn to rotate." in prose("replay")
    assert tomllib.loads(found["recommended"]["config"])["budget"]["action"] == "rotate"
    configure(found["recommended"]["config"])
    assert replay()["by_name"]["your budgets"]["cost_usd"] == best["cost_usd"]
    assert replay()["recommended"] is None
    assert prose("replay").startswith("Keep your settings")


def test_it_says_when_rotating_would_cost_more(talk, replay, prose):
    talk().work(55, result=50)
    found = replay()
    assert found["recommended"] is None
    assert (found["by_name"]["every 50 calls"]["dearer_sessions"], found["by_name"]["your budgets"]["rotations"]) == (
        1,
        0,
    )
    page = prose("replay")
    assert page.startswith("Rotating would not have paid.")
    assert "Rotating every 50 calls would have raised the cost" in page


def test_the_restart_size_comes_from_fresh_sessions(talk, replay):
    for _ in range(3):
        talk().work(1)
    for start in (90_000, 400_000):
        resumed = talk(start=start).work(2)
        assert replay("--session", resumed.log.session)["assumptions"]["median_restart_tokens"] == RESTART


def test_a_rotation_in_place_measures_the_restart_size(talk, replay):
    talk().work(3).rotate_in_place(to=61_000).work(2)
    assert replay()["assumptions"]["median_restart_tokens"] == 61_000 + REREAD


def test_the_assumptions_come_from_the_config(talk, replay, configure, prose):
    talk().work(60)
    before = replay()["by_name"]["every 50 calls"]["cost_usd"]
    configure("[rotation]\nreread_tokens = 30_000")
    more = restart_after(START + 49_000, RESTART + 20_000) - restart_after(START + 49_000)
    assert replay()["by_name"]["every 50 calls"]["cost_usd"] - before == approx(more * (WRITE_1H + 9 * READ))
    assert "reads 30k tokens again" in prose("replay")


def test_compactions_restart_the_count_and_subagents_are_left_alone(talk, replay):
    agent = talk().work(40)
    agent.compact()
    Talk(agent.work(40).log.subagent("a1")).work(80)
    found = replay()
    fixed = found["by_name"]["every 50 calls"]
    assert (fixed["rotations"], fixed["cost_usd"]) == (0, found["actual"]["cost_usd"])


def test_an_expired_cache_is_cheaper_to_rebuild_after_a_rotation(talk, replay):
    agent = talk().work(55).call()

    def saving():
        found = replay()
        return found["actual"]["cost_usd"] - found["by_name"]["every 50 calls"]["cost_usd"]

    before = saving()
    agent.call(wait=4000)
    assert saving() - before == approx((START + 50_000 - restart_after(START + 49_000)) * WRITE_1H)


def test_mistakes_and_an_empty_history(pitboard, replay):
    assert "--calls takes a number" in pitboard("replay", "--calls", 0, status=2)
    assert pitboard("replay").startswith("No model calls")
    assert replay()["actual"]["cache_read"] == 0


def test_a_cold_return_rotates_only_where_it_saves_a_dollar(talk, replay, configure):
    for result in (9000, 1000):
        agent = talk().task(20, result=result)
        agent.log.at += 4000
        agent.task(3, result=0, cold=True)
    found = replay()
    context = START + 19 * 9100
    cold, dropped = found["by_name"]["cold returns only"], context + 100 - restart_after(context)
    assert (cold["rotations"], cold["dearer_sessions"]) == (1, 0)
    # Its first two calls found no cache.
    assert found["actual"]["cost_usd"] - cold["cost_usd"] == approx(dropped * (2 * WRITE_1H + READ))
    configure('[budget]\nmodel_calls = 0\ncontext_tokens = 0\n[rotation]\non_cold_return = "rotate"')
    assert replay()["by_name"]["your budgets"]["cost_usd"] == cold["cost_usd"]


def test_auto_compaction_equals_living_through_it(talk, replay):
    talk().work(450)
    found = replay()["by_name"]
    for name, full in (("as shipped", 367_000), ("at 200k", 167_000), ("at 100k", 67_000)):
        cached = cost = compactions = held = 0
        new = START
        for _ in range(450):
            if held + new >= full:
                cached, cost = cached + held, cost + held * READ + new * WRITE_1H + 4000 * OUTPUT
                compactions, held, new = compactions + 1, 0, START + 4000 + REREAD
            cached, cost = cached + held, cost + held * READ + new * WRITE_1H + 100 * OUTPUT
            held, new = held + new, 1000
        rival = found[f"auto-compaction {name}"]
        assert (rival["rotations"], rival["cache_read"], rival["cost_usd"]) == (compactions, cached, approx(cost))


def test_it_says_when_a_plain_setting_does_as_well(talk, replay, prose, configure):
    talk().work(200)
    assert replay()["as_good_as_rotation"] is None and "Without Pitboard, the best is auto-compaction" in prose(
        "replay"
    )
    configure("[rotation]\nhandoff_tokens = 6000")
    assert '"autoCompactWindow": 1' in replay()["as_good_as_rotation"]
    assert "A plain setting does as well as rotation for you" in prose("replay")


def test_claude_codes_compaction_is_no_rival_for_codex(rollout, replay):
    log = rollout()
    log.prompt("Search")
    log.call()
    assert [policy for policy in replay()["policies"] if policy["kind"] == "compaction"] == []


def test_half_the_start_equals_a_history_that_had_it(talk, replay):
    whole, half = (talk(start, cwd=f"/dev/{start}").work(90).call(wait=4000).log.session for start in (START, 10_000))
    found, real = replay("--session", whole), replay("--session", half)
    halved = found["by_name"]["half the fixed start"]
    assert (halved["cache_read"], halved["cost_usd"]) == (real["actual"]["cache_read"], real["actual"]["cost_usd"])


@pytest.mark.parametrize("seed", range(3))
def test_foresight_finds_the_best_of_all_plans(talk, replay, seed):
    dice = random.Random(seed)
    growths, agent = [dice.choice([200, 6000, 25_000]) + 100 for _ in range(36)], talk()
    for growth in growths:
        agent.work(1, result=growth - 100)
    least = {0: 0}  # by the call that a fresh conversation starts with
    ends = []
    for first in range(len(growths)):
        cost, held, new = least[first], 0, restart_after(START + sum(growths[: first - 1])) if first else START
        for number in range(first, len(growths)):
            cost, held, new = cost + held * READ + new * WRITE_1H + 100 * OUTPUT, held + new, growths[number]
            rotated = cost + held * READ + new * WRITE_1H + HANDOFF * OUTPUT
            least[number + 1] = min(least.get(number + 1, rotated), rotated)
        ends.append(cost)
    found = replay()
    assert found["by_name"]["knowing the future"]["cost_usd"] == approx(min(ends))
    assert min(ends) < found["by_name"][found["recommended"]["name"]]["cost_usd"]


@pytest.mark.parametrize(
    ("options", "rotates"),
    [
        ({"model": "gpt-5.5-cyber"}, True),  # Its cache reads cost ten times as much then as they do now.
        ({"model": "gpt-5.5", "model_provider": "ollama"}, False),
    ],
)
def test_budgets_are_judged_at_the_price_that_the_calls_paid(rollout, replay, configure, options, rotates):
    log = rollout(at=LONG_AGO, **options)
    log.prompt("Search")
    log.call(input=10_000, cached=0)
    size = 45_000 if rotates else 200_000
    for _ in range(11):
        log.call(input=size, cached=size - 100)
    configure("[budget]\nmodel_calls = 10")
    assert bool(replay()["by_name"]["your budgets"]["rotations"]) is rotates
