"""Text lives no longer than its log, and `forget` removes it sooner."""

import json
import shutil
from pathlib import Path

import pytest

from pitboard.cli.main import main
from pitboard.control.pacing import commands
from pitboard.handoff import store
from pitboard.handoff.compose import saved_or_extracted
from pitboard.support.home import Home
from tests.files import files_with

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "pitboard"


@pytest.fixture
def log(transcript, pitboard):
    made = transcript()
    made.prompt("Mend the QUOKKA parser")
    made.call()
    made.subagent("a1", "Explore", "Find the QUOKKA's callers").call()
    pitboard("ingest")
    return made


@pytest.fixture
def title(agents):
    return lambda: max(agents("--all"), key=lambda agent: agent["cost_usd"])["title"]


@pytest.mark.parametrize("gone", ["the log", "its project's folder", "every project's folder"])
def test_a_deleted_log_takes_its_text_and_leaves_its_figures(log, gone, home, title, totals):
    assert len(files_with("QUOKKA", home)) >= 2
    if gone == "the log":
        log.path.unlink()
    else:
        shutil.rmtree(log.path.parent if gone == "its project's folder" else log.path.parents[1])
    assert (title(), totals()["model_calls"]) == ("untitled", 2)
    assert not files_with("QUOKKA", home)


def test_an_earlier_title_that_a_later_one_replaced_goes_too(log, home, pitboard):
    log.title("Generated WOMBAT")
    pitboard("ingest")
    log.path.unlink()
    pitboard("ingest")
    assert not files_with("QUOKKA", home) + files_with("WOMBAT", home)


@pytest.mark.parametrize("how", ["moved away", "an empty mount point", "a broken link", "another home is in use"])
def test_a_log_that_is_out_of_reach_is_not_deleted(log, how, claude, tmp_path, title, monkeypatch):
    if how == "another home is in use":
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "other"))
    elif how == "a broken link":
        log.path.parent.rename(tmp_path / "drive")
        log.path.parent.symlink_to(tmp_path / "unmounted")
    else:
        claude.rename(tmp_path / "drive")
    if how == "an empty mount point":
        (claude / "projects").mkdir(parents=True)
    assert title() == "Mend the QUOKKA parser"


def test_a_renamed_project_keeps_its_text(log, workspace, title, pitboard):
    own = saved_or_extracted(Home.find(), workspace().ledger, log.session, log.at)
    log.path.parent.rename(log.path.parent.with_name("-home-dev-renamed"))
    pitboard("ingest")
    assert title() == "Mend the QUOKKA parser"
    assert Path(own).exists()


def test_a_held_agents_name_goes_with_its_log(log, home, pitboard):
    commands.hold(Home.find(), log.session, names=("Mend the QUOKKA parser",))
    log.path.unlink()
    pitboard("ingest")
    assert not files_with("QUOKKA", home)


def test_a_title_without_a_conversation_goes_with_its_log(log, transcript, home, pitboard):
    empty = transcript()
    empty.title("Generated WOMBAT")
    pitboard("ingest")
    assert files_with("WOMBAT", home)
    empty.path.unlink()
    pitboard("ingest")
    assert not files_with("WOMBAT", home)


def test_an_archived_log_keeps_its_title(rollout, title):
    (thread := rollout()).prompt("Mend the QUOKKA parser")
    thread.call()
    assert "QUOKKA" in title()
    (thread.home / "archived_sessions").mkdir()
    thread.path.rename(thread.home / "archived_sessions" / thread.path.name)
    assert "QUOKKA" in title()


def test_a_log_that_comes_back_brings_its_title_and_counts_once(log, tmp_path, title, totals):
    log.path.rename(tmp_path / "bin")
    assert title() == "untitled"
    (tmp_path / "bin").rename(log.path)
    assert (title(), totals()["model_calls"]) == ("Mend the QUOKKA parser", 2)
    log.path.unlink()
    assert title() == "untitled"


def test_what_the_user_named_or_saved_stays(log, pitboard, workspace, title):
    log.write({"type": "custom-title", "customTitle": "Mine"})
    own = saved_or_extracted(Home.find(), workspace().ledger, log.session, log.at)
    saved = pitboard("handoff", log.session, "--save", "--json")["path"]
    log.path.unlink()
    assert (title(), Path(own).exists(), Path(saved).exists()) == ("Mine", False, True)


@pytest.mark.parametrize("format", [1, 2])
def test_what_an_earlier_release_stored_stays(format, home, log, agents):
    shutil.rmtree(home)
    (home / "handoffs").mkdir(parents=True)
    shutil.copy(FIXTURES / f"ledger-{format}.sqlite", home / "ledger.sqlite")
    shutil.copy(FIXTURES / "handoff-1.md", home / "handoffs")
    assert "Fix retry backoff" in [agent["title"] for agent in agents("--all")]
    assert store.find(Home.find(), None).endswith("handoff-1.md")


def test_forget_removes_all_text_for_good_and_keeps_the_figures(log, home, pitboard, title, totals, transcript):
    (other := transcript(at=log.at - 99)).prompt("Another WOMBAT")
    other.call()
    log.write({"type": "custom-title", "customTitle": "My QUOKKA"})
    for each in (log, other):
        pitboard("handoff", each.session, "--save")
    before = totals()
    assert "1 handoff" in pitboard("forget", log.session[:8])
    assert totals() == before and not files_with("QUOKKA", home) and len(files_with("WOMBAT", home / "handoffs")) == 1

    log.title("A QUOKKA again")
    log.call()
    assert title() == "untitled"
    (home / "ledger.sqlite").write_bytes(b"")
    shutil.rmtree(home / "backups")
    assert title() == "untitled" and not files_with("QUOKKA", home)


def test_forget_takes_no_part_of_a_name(log, pitboard):
    assert "No session" in pitboard("forget", "parser", status=1)


def test_removed_text_leaves_a_damaged_ledger_that_was_set_aside(log, home, pitboard):
    pitboard("ingest")
    shutil.copy(home / "backups/ledger-latest.sqlite", home / "copy")
    for path in home.glob("ledger.sqlite*"):
        path.unlink()
    (home / "ledger.sqlite").write_bytes(bytes(100) + (home / "copy").read_bytes()[100:])
    (home / "copy").unlink()
    pitboard("ingest")
    assert files_with("QUOKKA", home / "damaged")
    log.path.unlink()
    pitboard("ingest")
    assert list((home / "damaged").iterdir()) and not files_with("QUOKKA", home)


@pytest.mark.parametrize("character", ["\x9b", "\u202e"])
def test_json_escapes_what_a_terminal_would_act_on(transcript, character, capsys):
    (log := transcript(cwd=f"/home/dev/a{character}b")).prompt(f"a{character}b")
    log.call()
    main(["status", "--json"])
    printed = capsys.readouterr().out
    assert character not in printed and json.loads(printed)["sessions"][0]["cwd"] == log.cwd
