import pytest

from tests.reports.histories import LONG_AGO, START, Talk


@pytest.fixture
def talk(transcript):
    def begin(start=START, hour=True, at=LONG_AGO, **options):
        return Talk(transcript(at=at, **options), start, hour)

    return begin


@pytest.fixture
def why(pitboard):
    return lambda *arguments: pitboard("why", "--json", *arguments)


@pytest.fixture
def prose(pitboard):
    """A command's page as one line, so that a test does not depend on where it wraps."""
    return lambda *arguments: " ".join(pitboard(*arguments).split())
