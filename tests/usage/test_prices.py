import pytest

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
