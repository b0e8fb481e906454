"""Applying an action, undoing it, and what `why` and `compare` say afterwards."""

import os
import time

import pytest
from pytest import approx
from rich.cells import cell_len

from pitboard.ledger import spool
from pitboard.ledger.read.happenings import setting_changes
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from tests.plans import use_windows
from tests.reports.histories import Talk

FILE = '{\n  "model": "opus[1m]",\n  "theme": "dark"\n}\n'
SONNET = "claude-sonnet-5-6"
DAY = 86_400


@pytest.fixture
def settings(claude, talk):
    for _ in range(12):
        talk().task(4)
    (claude / "settings.json").write_text(FILE)
    return claude / "settings.json"


def test_it_shows_the_change_and_makes_it_only_on_a_yes(settings, pitboard, monkeypatch, workspace):
    monkeypatch.setattr("builtins.input", lambda _: "")
    assert '+  "model": "sonnet[1m]",' in pitboard("why", "--apply", "model", status=1) and settings.read_text() == FILE
    monkeypatch.setattr("builtins.input", lambda _: "y")
    pitboard("why", "--apply", "model")
    assert settings.read_text() == FILE.replace("opus", "sonnet")
    assert "applied already" in pitboard("why", "--apply", "model", status=1)
    pitboard("why", "--undo", "model")
    assert settings.read_text() == FILE
    assert "No action is in force" in pitboard("why", "--undo", "model", status=1)
    assert [each.text[:14] for each in setting_changes(workspace().ledger)] == ["Undone: Make S", "Make Sonnet th"]


def test_settings_that_do_not_parse_are_named_as_the_reason_for_no_advice(settings, pitboard):
    settings.write_text('{"theme": "dark",}')
    page = " ".join(pitboard("why").split())
    assert "There is no advice for Claude Code" in page and "does not parse" in page and "No setting" not in page
    assert "does not parse" in pitboard("why", "--apply", "model", "--yes", status=1)


def test_a_link_stays_a_link_with_its_mode(settings, tmp_path, pitboard):
    settings.rename(real := tmp_path / "dotfile.json")
    real.chmod(0o644)
    settings.symlink_to(real)
    pitboard("why", "--apply", "model", "--yes")
    assert settings.is_symlink() and "sonnet" in real.read_text() and os.stat(real).st_mode & 0o777 == 0o644


def test_an_edit_made_while_it_asks_is_not_lost(settings, pitboard, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: settings.write_text('{"theme": "light"}') and "y")
    assert "changed by something else" in pitboard("why", "--apply", "model", status=1)
    assert settings.read_text() == '{"theme": "light"}'
    assert "No action is in force" in pitboard("why", "--undo", "model", status=1)


def test_if_the_second_file_fails_the_first_is_put_back(settings, talk, pitboard, monkeypatch, configure):
    agent = talk()
    agent.tool("Bash", 100_000, command="make")
    agent.work(5)
    pitboard("setup", "--yes")
    before = settings.read_text()
    monkeypatch.setattr("builtins.input", lambda _: configure("# meanwhile\n") or "y")
    assert "PostToolUse" in pitboard("why", "--apply", "output", status=1)
    assert settings.read_text() == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--apply", "nope"], 1, "It has: model"),
        (["--yes"], 2, "goes with --apply or --undo"),
        (["--apply", "model", "--json"], 2, "does not go with"),
    ],
)
def test_bad_input(settings, pitboard, arguments, status, cause):
    assert cause in pitboard("why", *arguments, status=status)


def test_the_prediction_is_set_beside_the_measurement(settings, talk, pitboard, prose):
    pitboard("why", "--apply", "model", "--yes")
    assert "Predicted −50%. Too early to tell: 0 of 10 tasks" in prose("why")
    for _ in range(12):
        agent = talk(ago=-5)
        agent.log.prompt("Next")
        agent.tool("Bash", 900, failed=True, command="pytest", call={"model": SONNET})
        agent.work(2, model=SONNET).call("Done.", model=SONNET)
    assert "Predicted −50%. Measured −50% per finished task (−50% to −50%). Harm rose: failed test runs." in prose(
        "why"
    )
    last = pitboard("why", "--json")["last_change"]
    assert (last["id"], last["measured_saves"]) == ("model", approx(last["predicted_saves"]))
    pitboard("config", "set", "display.theme", "light")
    page = prose("compare")
    assert page.startswith("Use per finished task fell by 50%. Harm rose: failed test runs.")
    assert "the last change (Make Sonnet" in page and "halve" not in page
    assert "No rotation is recorded" in prose("compare", "--split", "rotation")


def test_compare_goes_by_weight_on_a_plan(claude, talk, pitboard):
    for start, ago in (200_000, DAY), (100_000, 3600):
        agent = talk(start=start, ago=ago).task(2, result=0)
        agent.log.at += 10
        for _ in range(100):
            agent.task(1)
    split = "compare", "--json", "--split", "5h"
    in_dollars = pitboard(*split)["verdict"]["use_per_task_ratio"]
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, time.time() + 60, 5, time.time() - 60)])
    assert in_dollars < pitboard(*split)["verdict"]["use_per_task_ratio"] < 1


def test_the_fullest_page_has_thirty_lines(claude, talk, pitboard, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    now = time.time()
    use_windows(claude, now - 3 * DAY, 0.011, windows=5, size=3)
    use_windows(claude, now - DAY, 0.011, windows=3, size=2)
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(10_080, now + DAY, 100, now - 60)])
    agent = talk(ago=5000, cwd="/dev/" + "名" * 40).task(200, "long " * 90, result=9000, effort="xhigh", output=3000)
    Talk(agent.log.subagent("a1", "odd " * 90)).work(2, model="unknown")
    agent.rotate_in_place().work(3)
    pitboard("why", "--apply", "model", "--yes")
    page = pitboard("why")
    for row in ("Limits", "Plan ", "by rotating", "Last change", "▲", "3. ", "unpriced"):
        assert row in page
    assert len(page.splitlines()) <= 29  # A list of harms can take one more.
    assert max(map(cell_len, page.splitlines())) <= 100
    assert len(pitboard("why", "--json")["actions"]) == 3


def test_the_command_that_the_page_prints_applies_that_action(claude, talk, pitboard):
    talk(ago=20 * DAY).work(10, model="claude-fable-5-2")
    talk(start=1000).work(1, model=SONNET)
    printed = next(line for line in pitboard("why", "--since", "30d").splitlines() if "--apply" in line)
    pitboard(*printed.partition("pitboard ")[2].split(), "--yes")
    assert '"opus"' in (claude / "settings.json").read_text()
