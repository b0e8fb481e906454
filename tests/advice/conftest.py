import time

import pytest

from tests.reports.conftest import prose, why  # noqa: F401
from tests.reports.histories import START, Talk


@pytest.fixture
def talk(transcript):
    """Begins a conversation, by default two days ago."""

    def begin(start=START, hour=True, ago=2 * 86_400, **options):
        return Talk(transcript(at=time.time() - ago, **options), start, hour)

    return begin


@pytest.fixture
def actions(pitboard):
    return lambda *arguments: {each["id"]: each for each in pitboard("why", "--json", "--all", *arguments)["actions"]}
