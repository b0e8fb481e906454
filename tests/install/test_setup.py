import io
import json
import os
import subprocess
import time

import pytest

from pitboard.control import processes
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.registry import DEFAULT
from pitboard.providers.setup import SetupPlan, own_files
from pitboard.support.home import Home

THEIRS = {
    "model": "opus",
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "notify-send 'pitboard hook'"}]}],
        "PreCompact": [{"matcher": "auto", "hooks": [{"type": "command", "command": "echo é"}]}],
    },
    "statusLine": {"type": "command", "command": 'cut -c1-9; echo "it\'s" mine # note', "padding": 2},
    "env": {"EDITOR": "vi"},
}


@pytest.fixture
def path(claude):
    (claude / "settings.json").write_text(json.dumps(THEIRS))
    return claude / "settings.json"


def load(path):
    return json.loads(path.read_text())


def shell(command, data):
    return subprocess.run(command, shell=True, input=data, capture_output=True, text=True)


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_it_shows_the_change_and_needs_a_yes(pitboard, path, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    shown = pitboard("setup", status=1)
    assert str(path) in shown and "Nothing was changed" in shown
    assert load(path) == THEIRS
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    pitboard("setup")
    assert "SessionStart" in load(path)["hooks"]


def test_every_other_setting_is_kept_and_backed_up(pitboard, path):
    original = path.read_bytes()
    path.chmod(0o640)
    pitboard("setup", "--yes")
    after = load(path)
    assert list(after) == [*THEIRS, "permissions"] and path.stat().st_mode & 0o777 == 0o640
    assert (after["model"], after["env"], after["statusLine"]["padding"]) == ("opus", THEIRS["env"], 2)
    assert after["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert after["hooks"]["PreCompact"] == THEIRS["hooks"]["PreCompact"]
    assert [backup.read_bytes() for backup in path.parent.glob("*.bak")] == [original]


def test_an_existing_status_line_shows_as_before_even_once_pitboard_has_gone(pitboard, path, tmp_path):
    payload = json.dumps({"session_id": "s", "rate_limits": {}}) + "\n"
    before = shell(THEIRS["statusLine"]["command"], payload).stdout
    pitboard("setup", "--yes")
    command = load(path)["statusLine"]["command"]
    assert shell(command, payload).stdout == before == "{\"session\nit's mine\n"
    assert list((tmp_path / "pitboard" / "spool").iterdir())
    assert shell(command.replace("-m pitboard", "-m uninstalled"), payload).stdout == before


def test_readings_are_kept_though_the_users_status_line_reads_nothing(pitboard, path, tmp_path):
    path.write_text(json.dumps({"statusLine": {"type": "command", "command": "echo mine"}}))
    pitboard("setup", "--yes")
    limits = {"five_hour": {"used_percentage": 40, "resets_at": time.time() + 600}}
    payload = json.dumps({"session_id": "s", "rate_limits": limits, "more than a pipe holds": " " * 100_000})
    assert shell(load(path)["statusLine"]["command"], payload).stdout == "mine\n"
    assert pitboard("status", "--json")["plan"][0]["used_percent"] == 40
    assert not (tmp_path / "pitboard" / "pitboard.log").exists()


def test_after_removal_a_running_agent_is_not_offered_a_rotation(pitboard, path, transcript, claude):
    pitboard("setup", "--yes")
    (log := transcript()).call()
    log.register()
    processes.save(Home.find(), AgentProcess("claude", os.getpid(), log.session, str(log.path), str(claude), log.cwd))
    pitboard("setup", "--remove", "--yes")
    assert "hooks are not installed" in pitboard("handoff", log.session, status=1)


@pytest.mark.parametrize("removed", ["python", "pitboard"], ids=["environment deleted", "uninstalled"])
def test_once_pitboard_has_gone_no_hook_fails_and_the_cure_is_named(pitboard, path, tmp_path, monkeypatch, removed):
    (folder := tmp_path / "it's a venv").mkdir()
    for name in ("python", "pitboard"):
        (folder / name).write_text("#!/bin/sh\necho ran; exit 1")
        (folder / name).chmod(0o755)
    monkeypatch.setattr("sys.executable", str(folder / "python"))
    path.write_text("{}")
    pitboard("setup", "--yes")
    settings = load(path)
    commands = [group["hooks"][0]["command"] for groups in settings["hooks"].values() for group in groups]
    assert {shell(command, "{}").stdout for command in commands if "--notice" not in command} == {"ran\n"}
    (folder / removed).unlink()
    results = [shell(command, "{}") for command in commands]
    assert {(result.returncode, result.stderr) for result in results} == {(0, "")}
    (said,) = [json.loads(result.stdout) for result in results if result.stdout]
    assert "run pitboard setup" in said["systemMessage"]
    assert shell(settings["statusLine"]["command"], "{}").stdout == said["systemMessage"]
    pitboard("setup", "--remove", "--yes")
    assert load(path) == {}


def test_it_ends_with_what_is_on_and_what_to_turn_on_next(pitboard, path, configure):
    def where(words):
        on, _, off = " ".join(pitboard("setup", "--yes").split()).partition("Now on:")[2].partition("turn on next")
        return words in on, words in off

    assert where("rotated without a key press") == (False, True)
    assert where("wait when the plan is short") == (False, True) and where("The desktop tells") == (True, False)
    configure('[budget]\naction = "rotate"\n[plan]\nreserve = 0.1')
    assert where("rotated without a key press") == where("wait when the plan is short") == (True, False)


def test_variables_that_version_0_1_added_are_still_known_as_ours(pitboard, path, tmp_path):
    added = {"BASH_MAX_OUTPUT_LENGTH": "8000"}
    path.write_text(json.dumps({"env": added | {"EDITOR": "vi"}}))
    (tmp_path / "pitboard").mkdir()
    (tmp_path / "pitboard/setup.json").write_text(json.dumps({str(path): added}))
    pitboard("setup", "--remove", "--yes")
    assert load(path) == {"env": {"EDITOR": "vi"}}
    path.write_text(json.dumps({"env": added}))  # now the user's own
    assert "nothing to change" in pitboard("setup", "--remove", "--yes")


def test_files_of_our_own_are_written_without_backups_and_leave_no_folder(tmp_path):
    def apply(wanted):
        changes = own_files(str(tmp_path / "plugins/ours"), wanted)
        DEFAULT.setup.apply(Home.find(), SetupPlan(str(tmp_path), changes, [], {}))
        return sorted(str(found.relative_to(tmp_path)) for found in (tmp_path / "plugins").rglob("*"))

    apply({"hooks/a.js": b"1"})
    assert apply({"hooks/a.js": b"2"}) == ["plugins/ours", "plugins/ours/hooks", "plugins/ours/hooks/a.js"]
    assert own_files(str(tmp_path / "plugins/ours"), {"hooks/a.js": b"2", "b.js": None}) == []
    assert apply({"hooks/a.js": None}) == [] and (tmp_path / "plugins").is_dir()


def test_repeating_it_changes_nothing(pitboard, path):
    pitboard("setup", "--yes")
    once = load(path)
    once["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "later"}]})
    path.write_text(text := json.dumps(once))
    assert "nothing to change" in pitboard("setup", "--yes")
    assert path.read_text() == text and len(list(path.parent.glob("*.bak"))) == 1


def test_options_that_the_user_gave_our_status_line_are_kept(pitboard, path):
    path.write_text("{}")
    pitboard("setup", "--yes")
    (once := load(path))["statusLine"]["padding"] = 2
    path.write_text(json.dumps(once))
    assert "nothing to change" in pitboard("setup", "--yes")
    pitboard("setup", "--remove", "--yes")
    assert load(path) == {}


@pytest.mark.parametrize("interpreter", ["/new/bin/python", "/it's a/python3.12"])
def test_a_moved_installation_replaces_the_old_entries(pitboard, path, monkeypatch, interpreter):
    pitboard("setup", "--yes")
    usual = load(path)
    with monkeypatch.context() as moved:
        moved.setattr("sys.executable", interpreter)
        pitboard("setup", "--yes")
    assert path.read_text().count("-m pitboard") == json.dumps(usual).count("-m pitboard")
    pitboard("setup", "--yes")
    assert load(path) == usual


@pytest.mark.parametrize("theirs", [THEIRS, {}, {"statusLine": {"type": "command", "command": "a\n)\nb"}}])
def test_removal_takes_out_only_what_was_added(pitboard, path, configure, theirs):
    path.write_text(json.dumps(theirs))
    pitboard("setup", "--yes")
    path.write_text(json.dumps(load(path) | {"theme": "dark"}))
    configure("[broken")
    pitboard("setup", "--remove", "--yes")
    assert load(path) == theirs | {"theme": "dark"}
    assert "nothing to change" in pitboard("setup", "--remove", "--yes")


def test_a_symlinked_file_is_written_through(pitboard, path, tmp_path):
    path.rename(target := tmp_path / "dotfiles.json")
    path.symlink_to(target)
    pitboard("setup", "--yes")
    assert path.is_symlink() and "SessionStart" in load(target)["hooks"]


def test_a_first_run_makes_the_file(pitboard, tmp_path):
    pitboard("setup", "--yes")
    assert load(tmp_path / "claude" / "settings.json")["statusLine"]["command"].endswith("pitboard statusline")


@pytest.mark.parametrize("saved", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")])
def test_a_file_as_windows_saves_it(pitboard, path, saved):
    path.write_bytes(saved(json.dumps(THEIRS, indent=2, ensure_ascii=False)).encode())
    pitboard("setup", "--yes")
    pitboard("setup", "--yes", "--remove")
    assert load(path) == THEIRS


@pytest.mark.parametrize(
    "data",
    [b'{"a": 1,}', b"// note\n{}", b"[]", b'{"hooks": []}', b'{"hooks": {"Stop": {}}}', b"\xff\xfe{", b"[" * 100_000],
    ids=range(7),
)
@pytest.mark.parametrize("flags", [(), ("--remove",)])
def test_settings_that_do_not_parse_are_refused_untouched(pitboard, path, data, flags):
    path.write_bytes(data)
    assert f"pitboard: {path} " in pitboard("setup", "--yes", *flags, status=1)
    assert path.read_bytes() == data and list(path.parent.iterdir()) == [path]


def test_the_plugin_is_previewed_installed_updated_and_removed(pitboard, path, monkeypatch):
    folder = path.parent / "skills" / "pitboard"
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert f"+ {folder}/hooks/pitboard.js" in pitboard("setup", "--diff", status=1) and not folder.exists()
    pitboard("setup", "--yes")
    shipped = (folder / "hooks" / "pitboard.js").read_text()
    assert "bridge" in load(folder / "bridge.json")["argv"]
    (folder / "hooks" / "pitboard.js").write_text("// an older one")
    assert (
        "Update the plugin" in pitboard("setup", "--yes") and (folder / "hooks" / "pitboard.js").read_text() == shipped
    )
    pitboard("setup", "--remove", "--yes")
    assert not folder.exists()
