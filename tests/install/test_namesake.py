"""Another program is also called `pitboard`."""

import shlex
import subprocess
import sys

import pytest

from pitboard import __version__
from pitboard.cli import doctor_namesake
from pitboard.cli.main import main
from pitboard.control.pacing import wording as pacing
from pitboard.control.rotation import wording as rotation
from pitboard.network.hosts.operations import run_command
from pitboard.support import background, own_command
from pitboard.support.home import Home


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Return what sets PATH to folders, of which "ours" and "theirs" have a `pitboard`."""
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
    (tmp_path / "ours/pitboard").symlink_to(background.SCRIPT)
    (tmp_path / "theirs/pitboard").write_text(f"#!/bin/sh\n: >{shlex.quote(str(tmp_path))}/ran\n")
    (tmp_path / "theirs/pitboard").chmod(0o755)
    yield lambda *names: monkeypatch.setenv("PATH", ":".join(str(tmp_path / name) for name in names))
    assert not (tmp_path / "ran").exists()


def output_of(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def warnings():
    return {each.check: each.message for each in doctor_namesake.verdicts(Home.find()) if each.status != "ok"}


@pytest.mark.parametrize("folders", [["ours"], ["theirs", "ours"], ["ours", "theirs"], ["neither"]])
def test_a_command_that_is_shown_runs_ours_and_is_short_where_that_is_safe(path, folders):
    path(*folders)
    command = own_command.line("--version")
    assert output_of(command) == f"pitboard {__version__}\n"
    assert (command == "pitboard --version") == (folders == ["ours"])


def test_without_a_launcher_it_runs_the_module(path, monkeypatch):
    path("theirs")
    monkeypatch.setattr(background, "SCRIPT", "/gone")
    assert output_of(own_command.line("--version")) == f"pitboard {__version__}\n"


def test_holds_handoffs_and_errors_name_ours(path, capsys):
    path("theirs")
    release = pacing._to_go_on("3f9c2a71-5d0e").partition("To go on: ")[2]
    assert output_of(f"{release} --help").startswith("usage: pitboard release")
    search = rotation.opening("work", "3f9c2a71").split("`")[-2]
    assert output_of(f"{search} --help").startswith("usage: pitboard search")
    assert main(["show", "nothing"]) == 1
    assert f"`{own_command.line()} status --all`" in capsys.readouterr().err


def test_a_command_for_another_machine_is_left_alone(path):
    path("theirs")
    assert own_command.respelled("Run `pitboard doctor` there.") == "Run `pitboard doctor` there."
    assert "`pitboard status --all`" in run_command(Home.find(), "handoff", ["nothing", "--extract"], 80).errors


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_a_person_at_a_terminal_is_told_what_to_type(path, capsys, monkeypatch, first):
    path(first, "ours", "theirs")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["config"])
    assert ("is another program" in capsys.readouterr().err) == (first == "theirs")


def test_doctor_names_the_other_program_without_running_it(path, pitboard, tmp_path):
    path("theirs", "ours")
    checks = {check["check"]: check for check in pitboard("doctor", "--json", status=1)["checks"]}
    assert checks["command"]["status"] == "warning"
    assert str(tmp_path / "theirs/pitboard") in checks["command"]["message"]
    assert checks["hooks"]["cure"] == f"Run `{own_command.line('setup')}`."


def test_doctor_warns_of_a_shared_folder(path, monkeypatch, tmp_path):
    path("ours")
    assert warnings() == {}
    (tmp_path / "pitboard").mkdir()
    (tmp_path / "pitboard/state.json").write_text("{}")
    assert "deletes that folder" in warnings()["shared folder"]
    (tmp_path / "pitboard/state.json").unlink()
    path("ours", "theirs")
    assert warnings().keys() == {"shared folder"}
    monkeypatch.delenv("PITBOARD_HOME")
    assert warnings() == {}


def test_the_hints_of_reports_name_ours(path, pitboard, monkeypatch):
    path("theirs", "ours")
    monkeypatch.setenv("COLUMNS", "400")
    for command in ("report", "why", "replay", "config"):
        said = pitboard(command)
        assert f"`{background.SCRIPT} " in said and "`pitboard" not in said
