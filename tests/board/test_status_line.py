"""What the status line is told, where that is old news or contradicts the log."""

import io
import json
import time

import pytest

from pitboard.support import background

RESET = int(time.time()) + 3 * 86_400


@pytest.fixture
def status_line(pitboard, monkeypatch):
    monkeypatch.setattr(background, "ingest_if_overdue", lambda *_: None)

    def tell(log, weekly=None, **window):
        payload = {"session_id": log.session, "transcript_path": str(log.path), "context_window": window}
        payload["rate_limits"] = {"seven_day": {"used_percentage": weekly, "resets_at": RESET}}
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        return pitboard("statusline")

    return tell


@pytest.fixture
def meter(pitboard):
    return lambda: [each["used_percent"] for each in pitboard("status", "--json")["plan"]]


@pytest.mark.parametrize("figures", [(85, 1, 2), (1, 2, 3, 85, 1, 2), (85, 1, 60, 1, 2), (85, 1, 85), (6, 1)])
@pytest.mark.parametrize("watched", [True, False])
def test_the_meter_follows_a_working_session_down(transcript, status_line, meter, figures, watched):
    log = transcript()
    for percent in figures:
        log.call(output=0, input=0, read=0, write=1)
        status_line(log, percent)
        assert not watched or meter() == [percent]
    assert meter() == [figures[-1]]


def test_idle_sessions_neither_cause_a_fall_nor_undo_one(transcript, status_line, meter):
    early, late, silent, working = (transcript() for _ in range(4))
    for log in (early, late, silent):
        log.call()
    status_line(late, 85)
    status_line(early, 12)
    assert meter() == [85]
    time.sleep(0.002)  # a log's times are in milliseconds
    working.call(at=time.time())
    status_line(working, 2)
    assert meter() == [2]
    status_line(late, 85)
    status_line(silent, 84)
    assert meter() == [2]


def test_a_slow_response_with_a_slightly_older_figure_is_no_fall(transcript, status_line, meter):
    quick, slow = transcript(), transcript()
    for log, percent in ((slow, 40), (quick, 46), (slow, 43)):
        log.call()
        status_line(log, percent)
    assert meter() == [46]


def test_a_codex_meter_falls_too_but_not_by_a_forks_copies(rollout, meter):
    log = rollout()
    for percent in (30, 85):
        log.call(limits={"primary": {"used_percent": percent, "window_minutes": 10_080, "resets_at": RESET}})
    del log.records[-1]
    log.fork()
    assert meter() == [85]
    log.at += 60
    log.call(limits={"primary": {"used_percent": 2, "window_minutes": 10_080, "resets_at": RESET}})
    assert meter() == [2]


@pytest.mark.parametrize(
    ("context", "reported", "words", "window"),
    [
        (320_000, 320_000, "context 320k of ~367k", (1_000_000, True)),
        (90_000, 4_500_000, "context 90k of 167k", (200_000, False)),
        (200_000, 200_000, "context 200k ·", (200_000, False)),
        (1_500_000, 1_500_000, "context 1.5M ·", (None, True)),
    ],
)
def test_the_last_call_overrules_the_payload(transcript, status_line, agents, context, reported, words, window):
    log = transcript()
    log.call(input=0, write=0, read=context)
    assert words in status_line(log, total_input_tokens=reported, context_window_size=200_000)
    assert [(agent["context_window"], agent["context_window_is_guess"]) for agent in agents()] == [window]


def test_an_api_key_beside_a_plan_goes_by_dollars(transcript, status_line, configure):
    configure("[budget]\ncontext_tokens = 100_000\n[plan]\ncache_read_weight = 0.1")
    subscriber, resumed, by_key = transcript(), transcript(), transcript(at=time.time() - 5)
    for log in (subscriber, resumed, by_key):
        log.call(read=0, write=20_000)
        log.call(read=200_000)
    assert "fresh tokens" in status_line(subscriber, 10)
    assert "fresh tokens" in status_line(resumed)
    assert "rotating saves ~$" in status_line(by_key)
    assert "fresh tokens" in status_line(by_key, 10)
