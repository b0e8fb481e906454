import pytest

from pitboard.board.alerts import Alerts
from pitboard.board.snapshot import Snapshots


@pytest.fixture
def board(workspace, configure):
    configure("[budget]\nmodel_calls = 20\nwarn_at = 0.1\ncontext_tokens = 0\ncached_input_tokens = 0")
    return lambda: Snapshots(workspace()).board()


def test_a_warning_is_told_once_and_rings_once_it_would_pay(transcript, board):
    log, alerts = transcript(), Alerts(since=0)
    told = []
    for size in (20_000, 21_000, 22_000, 400_000, 410_000):
        log.call(read=size)
        told.append([alert.rings for alert in alerts.news(board())])
    assert told == [[], [False], [], [True], []]


def test_what_was_so_before_the_monitor_opened_is_no_news(transcript, board):
    log = transcript()
    log.call()
    log.call(read=400_000)
    assert board().agents[0].warnings and Alerts(since=log.at + 1).news(board()) == []
