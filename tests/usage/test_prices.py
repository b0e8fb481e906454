from datetime import datetime

import pytest

from pitboard.ledger import spool
from pitboard.parsers.events import Call
from pitboard.support.home import Home
from pitboard.usage.prices import Prices

MILLION = 1_000_000


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"input": MILLION}, 4),
        ({"output": MILLION}, 20),
        ({"read": MILLION}, 0.2),
        ({"read": MILLION, "model": "claude-opus-4-6"}, 0.5),
        ({"write": MILLION, "hour": False}, 5),
        ({"write": MILLION, "hour": True}, 8),
        ({"output": MILLION, "usage": {"speed": "fast"}}, 40),
        ({"output": MILLION, "usage": {"inference_geo": "us"}}, 22),
        ({"input": 100_000, "model": "claude-haiku-5-5"}, 0.01),
        ({"input": 200_000, "model": "claude-haiku-5-5"}, 0.1),
    ],
)
def test_cost(transcript, totals, usage, dollars):
    transcript().call(**{"input": 0, "output": 0, "read": 0, "write": 0} | usage)
    assert totals()["cost_usd"] == pytest.approx(dollars)


@pytest.mark.parametrize(
    "name",
    ["claude-sonnet-4-5-20250929", "claude-sonnet-4-5[1m]", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"],
)
def test_spellings_of_a_known_model(name):
    assert Prices().of(name) == Prices().of("claude-sonnet-4-5")


def test_an_unknown_model_is_priced_as_its_family_and_marked(transcript, totals, pitboard):
    transcript().call(model="claude-opus-9", input=0, read=0, write=0, output=MILLION)
    assert (totals()["cost_usd"], totals()["estimated_calls"]) == (20, 1)
    assert "~$20.00" in pitboard("report")


def test_an_unknown_family_is_unpriced_until_the_config_prices_it(transcript, totals, pitboard, configure):
    transcript().call(model="glm-9", input=0, read=0, write=0, output=MILLION)
    assert totals()["cost_usd"] is None
    assert "unpriced" in pitboard("report") and "$0" not in pitboard("report") + pitboard("status")
    configure('[prices."glm-9"]\ninput = 1\noutput = 3\n')
    assert totals()["cost_usd"] == 3


@pytest.mark.parametrize(
    ("day", "dollars"), [("2026-08-20", 30), ("2026-08-21", 20), ("2026-11-30", 20), ("2026-12-01", 30)]
)
def test_a_price_changes_on_its_date(rollout, totals, pitboard, day, dollars):
    at = datetime.fromisoformat(f"{day}T12:00Z").timestamp()
    for thread in (rollout(model="gpt-5.6-sol", at=at), rollout(model="gpt-5.6-sol", at=at - 400 * 86_400)):
        thread.prompt("Go")
        thread.call(input=1, cached=0, output=MILLION // 10)
    why = pitboard("why", "--since", "all", "--json")["totals"]
    assert totals()["cost_usd"] == why["cost_usd"] == pytest.approx((dollars + 30) / 10, abs=0.001)


@pytest.mark.parametrize(
    ("model", "output", "is_guess"),
    [
        ("gemini-2.5-flash", 2.5, False),
        ("models/gemini-3.1-pro-preview", 12, False),
        ("gemini-3-flash-preview-05-20", 3, False),
        ("gemini-2.0-flash-001", 0.4, False),
        ("gpt-5.5-pro", 180, False),
        ("o4-mini-2025-04-16", 4.4, False),
        ("gpt-4o-mini", 0.6, False),
        ("gpt-5.9-pro", 180, True),
        ("gpt-5.4-codex", 15, True),
        ("gpt-7-sol", 10, True),
        ("gemini-9-pro", 12, True),
        ("gpt-oss:20b", None, None),
        ("openai/gpt-oss-120b", None, None),
        ("gpt-5.5-turbo-lite", None, None),
        ("claude-opus-2", None, None),
        ("my-opus-distill-7b", None, None),
    ],
)
def test_only_a_plain_newer_version_is_guessed(model, output, is_guess):
    price = Prices().of(model)
    assert (price and price.output, price and price.estimated) == (output, is_guess)


@pytest.mark.parametrize(
    ("server", "model", "dollars"),
    [
        ("ollama", "gpt-oss:20b", 0),
        ("lmstudio", "gpt-5.5", 0),
        ("ollama", "gpt-oss:120b-cloud", None),
        ("x", "y", None),
    ],
)
def test_a_local_model_costs_nothing(rollout, totals, server, model, dollars):
    (thread := rollout(model=model, model_provider=server)).prompt("Go")
    thread.call()
    assert (totals()["cost_usd"], totals()["unpriced_calls"]) == (dollars, int(dollars is None))


def costs_by_command(pitboard, session):
    """Return the cost that each command's JSON gives for the only session."""
    (on_the_board,) = pitboard("status", "--json", "--all")["sessions"]
    shown = pitboard("show", session, "--json")
    (task,) = shown["tasks"]
    return {
        "report": pitboard("report", "--json")["totals"]["cost_usd"],
        "why": pitboard("why", "--json", "--since", "all")["totals"]["cost_usd"],
        "replay": pitboard("replay", "--json")["actual"]["cost_usd"],
        "status": on_the_board["cost_usd"],
        "show": shown["cost_usd"],
        "the task in show": task["cost_usd"],
    }


def assert_every_command_gives(dollars, pitboard, session):
    costs = costs_by_command(pitboard, session)
    assert costs == dict.fromkeys(costs, pytest.approx(dollars))
    for command in (["report"], ["why", "--since", "all"], ["show", session], ["status"], ["replay"]):
        assert f"${dollars:.2f}" in pitboard(*command), command


@pytest.mark.parametrize(
    ("call", "config", "dollars"),
    [
        pytest.param({}, "", 3.24, id="listed"),
        pytest.param({"hour": False}, "", 2.94, id="short cache"),
        pytest.param({"usage": {"speed": "fast"}}, "", 6.48, id="fast"),
        pytest.param({"usage": {"inference_geo": "us"}}, "", 3.564, id="US only"),
        pytest.param({"usage": {"server_tool_use": {"web_search_requests": 5}}}, "", 3.29, id="searches"),
        pytest.param({"model": "claude-opus-9"}, "", 3.24, id="guessed"),
        pytest.param({"model": "ours"}, "[prices.ours]\ninput = 10\noutput = 30", 6.2, id="from the config"),
    ],
)
def test_every_command_gives_one_price_for_one_call(transcript, pitboard, configure, call, config, dollars):
    configure(config)
    log = transcript()
    log.prompt("Go")
    log.call(input=100_000, output=100_000, read=200_000, write=100_000, **call)
    assert_every_command_gives(dollars, pitboard, log.session)


@pytest.mark.parametrize("model", ["brand-new", "claude-opus-9"])
def test_every_command_gives_the_cost_that_a_tool_stated_for_an_unlisted_model(transcript, pitboard, model):
    log = transcript()
    log.prompt("Go")
    log.call(model=model, requestId="req_1")
    reported = Call.of_tokens(model, 10, 100, 20_000, 500)._replace(id="request:req_1", request_id="req_1", rank=4)
    spool.leave(Home.find(), "", "claude", calls=[reported._replace(session=log.session, at=log.at, stated_usd=2.75)])
    assert_every_command_gives(2.75, pitboard, log.session)
