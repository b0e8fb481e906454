"""History by the plan's own windows, and by branch."""

import time
from itertools import pairwise

import pytest
from pytest import approx
from rich.console import Console

from pitboard.ledger import spool
from pitboard.ledger.read.queries import Scope
from pitboard.parsers.events import Reading
from pitboard.reports.breakdown_page import WEEK, charts_page, peaks
from pitboard.support.home import Home
from tests.logs import use

HOUR = 3600
START = int(time.time()) - 20 * HOUR
DOLLAR = {"input": 0, "read": 0, "write": 0, "output": 50_000}


@pytest.fixture
def reading(claude):
    def leave(percent, hour, resets, minutes=300):
        figure = Reading(minutes, START + resets * HOUR, percent, START + hour * HOUR)
        spool.leave(Home.find(), str(claude), "claude", readings=[figure])

    return leave


def test_each_window_has_its_peak_its_limit_and_its_users(transcript, rollout, reading, pitboard):
    heavy, light = transcript(cwd="/dev/api"), transcript(cwd="/dev/web")
    for log, hour in ((heavy, -1), (heavy, 1), (heavy, 2), (light, 3), (heavy, 4.9), (light, 6), (light, 8)):
        log.call(at=START + hour * HOUR, **DOLLAR)
    rollout(at=START + HOUR).call()
    refusal = {"error": "rate_limit", "quotaLimits": {"resetsAt": START + 12 * HOUR, "rateLimitType": "five_hour"}}
    light.call("Limit", model="<synthetic>", isApiErrorMessage=True, at=START + 9 * HOUR, **refusal)
    for figures in (
        (10, 1, 5),
        (62, 4, 5.001),
        (30, 4.5, 5),
        (97, 8, 12),
        (5, 14, 18),
        (80, 8, 100, 10_080),
        (9, 1, 90),
    ):
        reading(*figures)
    found = pitboard("report", "--by", "window", "--json")
    rows = [(row["peak_percent"], row["limit_hit"], row["model_calls"]) for row in found["rows"]]
    assert rows == [(62, False, 4), (97, True, 1), (5, False, 0)]
    first = found["rows"][0]
    assert first["starts_at"] == START and found["totals"]["cost_usd"] == approx(5)
    assert [(user["id"], user["share"]) for user in first["sessions"]] == [(heavy.session, 0.75), (light.session, 0.25)]
    page = pitboard("report", "--by", "window")
    assert all(words in page for words in ("97% limit hit", "api · untitled", "75%", "nothing on this machine"))
    assert pitboard("report", "--by", "window", "--csv").splitlines()[2].endswith(",97.0,1,1")
    assert len(pitboard("report", "--by", "window", "--json", "--since", "10h")["rows"]) == 2
    assert pitboard("report", "--by", "window", "--json", "--agent", "codex")["rows"] == []


def test_a_weekly_limit_is_not_a_windows(transcript, reading, pitboard):
    refusal = {"error": "rate_limit", "quotaLimits": {"resetsAt": START + 90 * HOUR, "rateLimitType": "seven_day"}}
    transcript().call("Limit", model="<synthetic>", isApiErrorMessage=True, at=START + HOUR, **refusal)
    reading(40, 1, 5)
    assert [row["limit_hit"] for row in pitboard("report", "--by", "window", "--json")["rows"]] == [False]


def test_with_no_readings_no_window_is_invented(transcript, pitboard):
    transcript().call()
    found = pitboard("report", "--by", "window", "--json")
    assert found["rows"] == [] and "no plan readings" in found["notes"][0]
    assert "no plan readings" in pitboard("report", "--by", "window")


def test_the_chart_holds_a_reading_until_the_next_or_its_reset():
    day = WEEK / 7
    readings = [Reading(10_080, 3.5 * day, 20, 1.5 * day), Reading(10_080, 3.5 * day, 90, 2.5 * day)]
    readings += [Reading(10_080, 11 * day, 5, 5.5 * day), Reading(10_080, -day, 50, -2 * day)]
    assert peaks(readings, WEEK, 7) == [None, 20, 90, 90, None, 5, 5]


@pytest.mark.parametrize("width", [40, 120])
def test_the_history_page_charts_the_meter_or_says_why_not(transcript, reading, workspace, width):
    def page():
        console = Console(width=width)
        with console.capture() as captured:
            console.print(charts_page(workspace(), Scope()))
        return captured.get()

    transcript().call()
    assert "no plan readings" in page() and "100% ┤" not in page()
    reading(100, 1, 100, 10_080)
    assert "Claude 7d meter" in page() and "█" in next(line for line in page().splitlines() if "100% ┤" in line)


def test_a_branch_has_what_was_spent_while_it_was_checked_out(transcript, pitboard, totals):
    log = transcript(cwd="/dev/api")
    log.call(gitBranch="main", **DOLLAR)
    log.call(use("Agent"), gitBranch="fix/retry", **DOLLAR)
    log.subagent("a1").call(use("Read"), gitBranch="worktree-agent-a1", **DOLLAR)
    log.call(gitBranch="main", at=log.at + 60, **DOLLAR)
    transcript(cwd="/dev/api").call(gitBranch="fix/retry", **DOLLAR)
    transcript(cwd="/dev/web").call(gitBranch="main", **DOLLAR)
    transcript(cwd="/dev/notes").call(**DOLLAR)
    found = pitboard("report", "--by", "branch", "--json")
    assert [(row["project"], row["key"], row["cost_usd"], row["tool_calls"]) for row in found["rows"]] == [
        ("api", "fix/retry", 3, 2),
        ("api", "main", 2, 0),
        ("notes", "no branch", 1, 0),
        ("web", "main", 1, 0),
    ]
    assert found["totals"] == totals()
    assert "api · fix/retry" in pitboard("report", "--by", "branch")


def test_an_agent_that_was_rotated_into_new_sessions_is_listed_once(transcript, claude, reading, pitboard):
    *chain, other = logs = [transcript(cwd=f"/dev/{name}") for name in ("api", "api", "api", "web")]
    for hour, log in enumerate((*logs, other), 1):
        log.call(at=START + hour * HOUR - 60, **DOLLAR)
    links = [(a.session, b.session, START + n * HOUR, "key", "", "") for n, (a, b) in enumerate(pairwise(chain), 1)]
    spool.leave(Home.find(), str(claude), "claude", rotations=links)
    reading(50, 4, 5)
    for command in (("report", "--by", "window"), ("why", "--since", "2d", "--all")):
        lines = pitboard(*command).splitlines()
        first, second = (line for line in lines if "· untitled" in line and not line.startswith("Agent"))
        assert all(words in first for words in ("api · untitled (3 sessions)", "$3.00", "60%")) and "40%" in second
    assert chain[-1].session[:8] in first
    assert len(pitboard("why", "--since", "2d", "--json")["sessions"]) == 4
