import csv
import io
from datetime import date, datetime

import pytest
from rich.console import Console

from pitboard.reports.breakdown_page import DayChart
from tests.reports.histories import LONG_AGO


def test_periods_are_cut_in_the_local_zone(talk, rows, totals, zone):
    for days in (0, 4):
        talk(at=LONG_AGO + days * 86_400).work(2)
    assert [list(rows(by)) for by in ("day", "week", "month")] == [
        ["2026-05-28", "2026-06-01"],
        ["2026-05-25", "2026-06-01"],
        ["2026-05", "2026-06"],
    ]
    assert totals("--until", "2026-05-28")["model_calls"] == 2
    zone("Asia/Kathmandu")
    assert list(rows("day")) == ["2026-05-29", "2026-06-02"]
    assert (totals("--until", "2026-05-28")["model_calls"], totals("--since", "2026-05-30")["model_calls"]) == (0, 2)


def test_the_first_and_last_call_are_those_in_scope(transcript, pitboard):
    logs = transcript(), transcript()
    noon = datetime.fromisoformat("2026-06-01T12:00").timestamp()
    for day in range(4):
        logs[day % 2].call(at=noon + day * 86_400)

    def days(*scope):
        report = pitboard("report", "--json", *scope)
        return [at and (at - noon) // 86_400 for at in (report["first_call_at"], report["last_call_at"])]

    assert days() == [0, 3]
    assert days("--since", "2026-06-02", "--until", "2026-06-03") == [1, 2]
    assert days("--agent", "codex") == [None, None]


def test_days_of_23_and_25_hours(transcript, rows, totals, zone):
    zone("Europe/Berlin")
    log = transcript()
    for day, hours in (("2026-03-29", 23), ("2026-10-25", 25)):
        midnight = datetime.fromisoformat(day).timestamp()
        for hour in range(-1, hours + 1):
            log.call(at=midnight + hour * 3600 + 1800)
        assert rows("day")[day]["model_calls"] == totals("--since", day, "--until", day)["model_calls"] == hours


@pytest.mark.parametrize(
    ("command", "section"), [("report", "totals"), ("why", "totals"), ("replay", "actual")], ids=lambda name: name
)
def test_codex_is_included_and_either_tool_can_be_chosen(talk, rollout, pitboard, command, section):
    talk().work(2)
    codex = rollout(at=LONG_AGO)
    codex.prompt("go")
    codex.call(cached=8000)
    choices = [], ["--agent", "claude"], ["--agent", "codex"]
    assert [pitboard(command, "--json", *each)[section]["cache_read"] for each in choices] == [28_000, 20_000, 8000]


def test_a_long_codex_session_is_explained_and_replayed(rollout, pitboard, prose):
    codex = rollout(at=LONG_AGO)
    codex.prompt("go")
    for n in range(200):
        codex.call(input=15_000 + 1000 * n, cached=(14_000 + 1000 * n) * bool(n))
    assert pitboard("why", "--json")["verdict"]["cause"] == "age"
    assert "cannot be rotated" not in prose("replay")


def test_csv_holds_the_same_figures(talk, pitboard, rows):
    talk().work(2).work(1, model="unheard-of")
    for row in csv.DictReader(io.StringIO(pitboard("report", "--csv", "--by", "model"))):
        expected = rows("model")[row["key"]]
        assert row == {key: "" if value is None else str(value) for key, value in expected.items()}


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "＝1", "a;=1", 'a";"=1', 'a",=1', "a\n=1"]
)
def test_no_csv_cell_is_a_formula(transcript, pitboard, name):
    transcript().call(model=name, cwd=f"/dev/{name}")
    for by in ("model", "session"):
        printed = pitboard("report", "--csv", "--by", by)
        assert len(printed.splitlines()) == 2
        for separator in ",;":
            cells = [cell for row in csv.reader(io.StringIO(printed), delimiter=separator) for cell in row]
            assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--by", "colour"], "is no grouping"),
        (["--csv", "--json"], "Choose one"),
        (["--since", "soon"], "is not a time"),
        (["--since", "1d", "--until", "2d"], "is not before"),
    ],
)
def test_mistakes_name_their_cause(pitboard, arguments, cause):
    assert cause in pitboard("report", *arguments, status=2)


def drawn(chart, width):
    console = Console(width=width, file=io.StringIO())
    console.print(chart)
    return console.file.getvalue().splitlines()


def test_the_chart_keeps_empty_days_and_adds_up_those_that_share_a_column():
    costs = {date(2026, 5, 1): 7.0, date(2026, 5, 2): 1.0, date(2026, 5, 4): 3.0}
    columns = zip(*(line[8:].ljust(4) for line in drawn(DayChart(costs, min(costs), max(costs)), 12)[:7]), strict=True)
    assert [column.count("█") for column in columns] == [7, 1, 0, 3]
    lines = drawn(DayChart(costs, min(costs), date(2026, 6, 30)), 40)
    assert "$8.00" in lines[0] and "A column is 2 days" in lines[-1]


def test_until_all_is_no_bound(transcript, totals):
    transcript().call()
    assert totals("--since", "all", "--until", "all")["model_calls"] == 1
