"""Which replies leave the user a question to answer."""

import pytest

from pitboard.parsers.questions import closing_question


@pytest.mark.parametrize(
    "reply",
    [
        "Should I push? It starts the deploy, which takes ten minutes and cannot be cancelled.",
        "The tests pass. Is the server at https://example.com/api?",
        "Which store is better here?\n\n| Store | Speed |\n|---|---|\n| " + "SQLite is quick | " * 9,
        "Which one?\n\n1. Postgres, which needs a server of its own\n2. SQLite, which needs nothing at all",
        "Please confirm the branch.",
        "どちらにしますか？",
    ],
)
def test_a_question(reply):
    assert closing_question(reply)


@pytest.mark.parametrize(
    "reply",
    [
        'The dialog now says "Are you sure?" before it deletes.',
        "I replaced a ? b : c with an if.",
        "Why did it fail? The cache was stale, and that is mended.",
        "It is served at https://example.com/api?page=2",
        "> Can it be faster?\nIt is twice as fast now.",
    ],
)
def test_no_question(reply):
    assert not closing_question(reply)
