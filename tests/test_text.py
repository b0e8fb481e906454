import pytest

from pitboard.support import text


@pytest.mark.parametrize(
    ("value", "exact", "estimated"),
    [(0, "0%", "~0%"), (0.04, "<0.1%", "<0.1%"), (0.05, "0.1%", "~0.1%"), (0.94, "0.9%", "~0.9%"), (1.2, "1%", "~1%")],
)
def test_a_percentage_is_never_rounded_down_to_nothing(value, exact, estimated):
    assert text.percent(value) == exact
    assert text.percent(value, estimated=True) == estimated
