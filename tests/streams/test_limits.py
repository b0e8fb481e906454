"""A host's own limits, which must run on through rotations."""

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage

from pitboard.sdk.totals import Totals
from pitboard.usage.prices import Prices


def result(dollars):
    return ResultMessage("success", 1, 1, False, 1, "session", total_cost_usd=dollars)


@pytest.mark.parametrize(("after", "subtype"), [(0.3, None), (0.4, "error_max_budget_usd")])
def test_max_budget_usd_counts_the_conversations_before_a_rotation(after, subtype):
    totals = Totals(ClaudeAgentOptions(max_budget_usd=1), Prices({}))
    totals.take(result(0.6))
    totals.cleared(by_rotation=True)
    totals.take(result(after))
    assert totals.limit_reached().get("subtype") == subtype
