"""Adding up tokens and dollars."""

import pytest

from pitboard.parsers.events import Call
from pitboard.usage.prices import Cost, Prices
from pitboard.usage.spend import Spend

SOME = Spend(1, 2, 3, 4, 5, 6, Cost(1, 2, 4, 8, 16), 7, 8, 9)


def test_every_field_is_added_and_can_be_taken_back():
    assert Spend.sum([SOME, SOME]) == Spend(2, 4, 6, 8, 10, 12, Cost(2, 4, 8, 16, 32), 14, 16, 18)
    assert Spend.sum([SOME, SOME.times(-1)]) == Spend()
    assert (SOME.tokens, SOME.cost_text, SOME.as_json()["cost_usd"]) == (18, "~$31.00+", 31)


def test_one_call_with_its_caveats():
    def of(model, **more):
        return Spend.of(Call("", "", "", 0, 0, model, 0, 50_000, 0, 0, 0, 1, **more), Prices())

    known, guessed, unknown = of("claude-opus-5-6", stop="end_turn"), of("claude-opus-9"), of("glm-9", counts=0)
    assert known == Spend(1, output=50_000, cost=known.cost, fresh=known.cost.output)
    assert known.cost == pytest.approx(Cost(output=1))
    assert (guessed.estimated_calls, guessed.unfinished_calls) == (1, 1)
    assert unknown == Spend(output=50_000, unpriced_calls=1)
    assert [each.cost_text for each in (known, guessed, unknown, Spend())] == ["$1.00", "~$1.00", "unpriced", "$0.00"]
    assert unknown.as_json()["cost_usd"] is None
