"""`pitboard report`: its periods, groupings, CSV and fit."""

import csv
import io
import time
from datetime import datetime

import pytest
from rich.cells import cell_len

from pitboard.reports.breakdown import GROUPINGS
from tests.logs import Transcript
from tests.streams.runs import Run
from tests.streams.scenarios import Arrivals, save


def utc(text):
    return datetime.fromisoformat(text + "Z").timestamp()


@pytest.fixture
def calls_by(pitboard):
    def of(by, *arguments):
        report = pitboard("report", "--json", "--by", by, *arguments)
        for figure in ("model_calls", "tool_calls", "input", "output", "cache_read", "cache_write", "cost_usd"):
            assert sum(row[figure] for row in report["rows"]) == pytest.approx(report["totals"][figure])
        return {row["key"]: row["model_calls"] for row in report["rows"]}

    return of


@pytest.fixture
def calls_at(transcript):
    def write(*times):
        log = transcript()
        for moment in times:
            log.call(at=utc(moment) if isinstance(moment, str) else moment)

    return write


@pytest.fixture
def history(transcript, tmp_path, configure):
    """Three sessions, in two projects and two accounts, across a year's end."""
    configure(f"[accounts.work]\nfolders = [{str(tmp_path / 'work')!r}]\n")
    transcript("s1", at=utc("2025-12-28T12:00")).run("Bash", command="ls")
    second = transcript("s2", "/home/dev/api/.claude/worktrees/fix", at=utc("2025-12-31T12:00"))
    second.prompt("修复重试逻辑 " * 12)
    second.call(model="claude-sonnet-5-6")
    second.subagent("a1").call(at=utc("2026-01-01T12:00"), read=900_000_000, output=70_000_000)
    Transcript(tmp_path / "work", "s3", "/srv/" + "checkout-" * 12, at=utc("2026-01-05T12:00")).call()


EXPECTED = {
    "day": {"2025-12-28": 1, "2025-12-31": 1, "2026-01-01": 1, "2026-01-05": 1},
    "week": {"2025-12-22": 1, "2025-12-29": 2, "2026-01-05": 1},
    "month": {"2025-12": 2, "2026-01": 2},
    "session": {"s1": 1, "s2": 2, "s3": 1},
    "model": {"claude-opus-5-6": 3, "claude-sonnet-5-6": 1},
    "project": {"api": 3, "checkout-" * 12: 1},
    "agent": {"claude": 4},
    "account": {"default": 3, "work": 1},
    "host": {"local": 4},
}


def test_every_grouping_is_tried_here_or_with_its_own_kind_of_history():
    assert set(GROUPINGS) - set(EXPECTED) == {"branch", "window"}


@pytest.mark.parametrize("by", EXPECTED)
def test_each_grouping(history, calls_by, by):
    assert calls_by(by) == EXPECTED[by]


@pytest.mark.parametrize("by", EXPECTED)
@pytest.mark.parametrize("width", [40, 80, 160])
def test_tables_fit_with_their_figures_whole(history, pitboard, monkeypatch, by, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = pitboard("report", "--by", by).splitlines()
    assert max(map(cell_len, lines)) <= width
    cost = pitboard("report", "--json")["totals"]["cost_usd"]
    total = lines[len(EXPECTED[by]) + 1].split()  # no row has wrapped
    assert (total[:2], total[-1]) == (["total", "4"], f"${cost:,.2f}")


def test_a_date_takes_in_its_whole_local_day(calls_at, calls_by, zone):
    zone("Asia/Tokyo")
    calls_at("2026-03-01T14:59:59.999", "2026-03-01T15:00", "2026-03-02T14:59:59.999", "2026-03-02T15:00")
    assert calls_by("day", "--since", "2026-03-02", "--until", "2026-03-02") == {"2026-03-02": 2}
    assert calls_by("day", "--until", "2026-03-01") == {"2026-03-01": 1}
    assert calls_by("day", "--since", "2026-03-02T23:00") == {"2026-03-02": 1, "2026-03-03": 1}
    assert calls_by("day", "--since", "2026-03-02T15:00Z") == {"2026-03-03": 1}


def test_times_ago(calls_at, calls_by):
    calls_at(*(time.time() - hours * 3600 for hours in (200, 30, 7, 0.2)))
    for since, until, expected in (("8h", "now", 2), ("7d", "1h", 2), ("30m", "now", 1), ("all", "1w", 1)):
        assert calls_by("agent", "--since", since, "--until", until) == {"claude": expected}


def test_a_period_holds_its_tool_calls_and_its_part_of_a_capture(history, pitboard, tmp_path):
    totals = [pitboard("report", "--json", flag, "2025-12-30")["totals"] for flag in ("--until", "--since")]
    assert [part["tool_calls"] for part in totals] == [1, 0]
    run = Run()
    for day, output in (("01", 300), ("02", 4000)):
        run.add("system", subtype="status", written_at=f"2026-06-{day}T12:00:00Z").call().subagent(
            output=output
        ).result()
    Arrivals(tmp_path)
    save(tmp_path / "captures" / "run.jsonl", run.records)
    rows = pitboard("report", "--json", "--since", "2026-06-01")["rows"]
    assert {row["key"]: row["output"] for row in rows} == {"2026-06-01": 400, "2026-06-02": 4100}


@pytest.mark.parametrize(
    ("name", "day", "begins", "hours"),
    [
        ("America/New_York", "2026-03-08", "2026-03-08T05:00", 23),
        ("America/New_York", "2026-11-01", "2026-11-01T04:00", 25),
        ("America/Santiago", "2025-09-07", "2025-09-07T04:00", 23),  # this day has no midnight
        ("America/Havana", "2025-11-02", "2025-11-02T04:00", 25),  # and this one has two
        ("Australia/Lord_Howe", "2026-04-05", "2026-04-04T13:00", 24.5),
        ("Asia/Kathmandu", "2026-06-01", "2026-05-31T18:15", 24),
        ("Pacific/Kiritimati", "2026-06-01", "2026-05-31T10:00", 24),
    ],
)
def test_days_follow_the_zone_and_its_clock_changes(calls_at, calls_by, zone, name, day, begins, hours):
    zone(name)
    start, end = utc(begins), utc(begins) + hours * 3600
    calls_at(start - 1, start, end - 1, end)
    days = calls_by("day")
    assert (list(days)[1], list(days.values())) == (day, [1, 2, 1])
    assert calls_by("day", "--since", day, "--until", day) == {day: 2}


def test_one_ledger_serves_any_zone(calls_at, calls_by, zone):
    calls_at("2026-06-01T02:00")  # a Monday, and the first of a month
    assert (calls_by("week"), calls_by("month")) == ({"2026-06-01": 1}, {"2026-06": 1})
    zone("America/Los_Angeles")
    assert (calls_by("week"), calls_by("month")) == ({"2026-05-25": 1}, {"2026-05": 1})


def test_csv_holds_the_figures_of_json(history, pitboard):
    rows = list(csv.DictReader(io.StringIO(pitboard("report", "--csv", "--by", "model"))))
    assert rows == [
        {k: str(v) for k, v in row.items()} for row in pitboard("report", "--json", "--by", "model")["rows"]
    ]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", " =1", "＝1", 'a",=1', "a;=1", "a\n=1"]
)
@pytest.mark.parametrize("by", ["project", "session", "model"])
def test_csv_starts_no_formula(transcript, pitboard, text, by):
    transcript(text, f"/home/{text}", path="log.jsonl").call(model=text)
    printed = pitboard("report", "--csv", "--by", by)
    header, row = csv.reader(io.StringIO(printed))
    assert len(row) == len(header)
    assert text.split()[-1] in row[0].replace("'", "")
    for delimiter in ",;\t":  # whichever the spreadsheet's locale splits on
        cells = [cell for line in csv.reader(io.StringIO(printed), delimiter=delimiter) for cell in line]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_nothing_to_report(pitboard):
    assert "No model calls" in pitboard("report")
    assert pitboard("report", "--csv").count("\n") == 1


def test_an_empty_period_is_not_blamed_on_the_set_up(history, pitboard):
    assert "in this period" in pitboard("report", "--since", "2026-02-01")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "last tuesday"], "is not a time"),
        (["--until", "2026-02-30"], "is not a time"),
        (["--since", "1h", "--until", "2h"], "is not before"),
        (["--by", "colour"], "no grouping"),
        (["--by", "tag:"], "no grouping"),
        (["--csv", "--json"], "Choose one"),
    ],
)
def test_wrong_usage(pitboard, arguments, cause):
    assert cause in pitboard("report", *arguments, status=2)
