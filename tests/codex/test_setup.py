"""Set-up and doctor for Codex. tests/e2e/test_codex.py checks that the real one agrees on what is trusted."""

import json
import re
import sys
import tomllib

import pytest

from pitboard import __version__
from pitboard.providers.codex import entries
from pitboard.providers.codex.checks import TESTED_VERSION

THEIR_HOOK = {"hooks": [{"type": "command", "command": "notify-send 'pitboard hook --agent codex'"}]}
CONFIGS = {
    "no tui": '# mine\nmodel = "gpt-5.5"  # é\n\n[features]\napps = false\n',
    "a table": '[tui]\ntheme = "x"\n\n[tui.keymap.global]\nopen = "ctrl-o"\n',
    "only a table below": '[tui.model_availability_nux]\n"gpt-6.1" = 1\n',
    "split tables": '[tui]\ntheme = "x"\n\n[features]\napps = false\n\n[tui.model_availability_nux]\na = 1\n',
    "dotted": 'tui.theme = "x"\nmodel = "y"\n',
    "inline": 'tui = { theme = "x" }\n',
    "their title": '[tui]\nterminal_title = [\n  "git-branch", # mine\n]\n',
    "the default as their title": '[tui]\nterminal_title = ["activity", "thread-name", "project-name"]\n',
    "windows lines": 'model = "y"\r\n\r\n[tui]\r\ntheme = "x"\r\n',
    "no last newline": '[tui]\ntheme = "x"',
}


@pytest.fixture(autouse=True)
def codex(tmp_path, monkeypatch):
    """Its home, on a machine with stand-ins for Codex and Python, and with no Claude Code."""
    (tools := tmp_path / "bin").mkdir()
    for name, version in (("codex", f"codex-cli {TESTED_VERSION}"), ("python", f"pitboard {__version__}")):
        (tools / name).write_text(f"#!/bin/sh\necho {version}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    monkeypatch.setattr(sys, "executable", str(tools / "python"))
    monkeypatch.setattr("pitboard.providers.codex.checks.REQUIREMENTS", str(tmp_path / "requirements.toml"))
    (tmp_path / "codex").mkdir()
    return tmp_path / "codex"


@pytest.fixture
def verdict(pitboard):
    def of(status, check="Codex hooks"):
        return next(c for c in pitboard("doctor", "--json", status=status)["checks"] if c["check"] == check)

    return of


def hooks(codex):
    return json.loads((codex / "hooks.json").read_text())["hooks"]


def trust(codex):
    with (codex / "config.toml").open("a") as config:
        for hook in entries.installed(entries.read(str(codex))):
            label = re.sub("(?<=.)([A-Z])", r"_\1", hook.event).lower()
            config.write(f'[hooks.state."{codex}/hooks.json:{label}:{hook.group}:{hook.place}"]\n')
            config.write(f'trusted_hash = "{entries._hash(label, None, hook.fields)}"\n')


def test_it_trusts_nothing_for_the_user_and_leaves_nothing_behind(pitboard, codex):
    assert "only once you trust them" in " ".join(pitboard("setup", "--yes").split())
    assert set(hooks(codex)) == set(entries.EVENTS)
    assert list(tomllib.loads((codex / "config.toml").read_text())) == ["tui"]
    assert "nothing to change" in pitboard("setup")
    pitboard("setup", "--remove", "--yes")
    assert [path.name for path in codex.iterdir() if path.suffix != ".bak"] == []


def test_a_machine_without_codex_gets_no_folder_for_it(pitboard, codex, tmp_path):
    codex.rmdir()
    (tmp_path / "bin" / "codex").unlink()
    assert "Codex" not in pitboard("setup", "--yes")
    assert not codex.exists()


@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
def test_the_title_gains_the_id_and_the_config_comes_back(pitboard, codex, text):
    (path := codex / "config.toml").write_bytes(text.encode())
    pitboard("setup", "--yes")
    before, after = tomllib.loads(text), tomllib.loads(path.read_text())
    theirs = before.setdefault("tui", {}).pop("terminal_title", ["activity", "thread-name", "project-name"])
    assert after["tui"].pop("terminal_title") == [*theirs, "thread-id"]
    assert after == before
    pitboard("setup", "--remove", "--yes")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)
    assert path.read_text().split() == text.split()


@pytest.mark.parametrize("items", ["[]", '["thread-id"]'])
def test_a_title_that_is_off_or_has_the_id_is_the_users(pitboard, codex, items):
    (path := codex / "config.toml").write_text(text := f"tui.terminal_title = {items}\n")
    assert ("title was left off" in pitboard("setup", "--yes")) == (items == "[]")
    pitboard("setup", "--remove", "--yes")
    assert path.read_text() == text


def test_the_users_hooks_keep_their_places_which_is_how_codex_knows_that_they_are_trusted(pitboard, codex):
    (path := codex / "hooks.json").write_text("\ufeff" + json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}))
    pitboard("setup", "--yes")
    path.write_text(json.dumps({"hooks": hooks(codex) | {"Stop": [*hooks(codex)["Stop"], THEIR_HOOK]}}))
    installed = hooks(codex)
    pitboard("setup", "--remove", "--yes")
    assert hooks(codex) == {"Stop": [THEIR_HOOK, {"hooks": []}, THEIR_HOOK]}
    pitboard("setup", "--yes")
    assert hooks(codex) == installed


@pytest.mark.parametrize(("name", "text"), [("hooks.json", "{"), ("hooks.json", '{"hooks": []}'), ("config.toml", "[")])
def test_a_file_that_does_not_parse_stops_set_up_before_any_change(pitboard, codex, verdict, name, text):
    (codex / name).write_text(text)
    assert f"{name} was left untouched" in pitboard("setup", "--yes", status=1)
    assert {path.name: path.read_text() for path in codex.iterdir()} == {name: text}
    assert name in verdict(1)["message"]


def test_doctor_tells_missing_untrusted_modified_and_disabled_hooks_apart(pitboard, codex, verdict):
    assert verdict(0)["message"].startswith("Missing")
    pitboard("setup", "--yes")
    assert verdict(1)["message"].startswith("Installed but untrusted")
    trust(codex)
    assert verdict(0)["status"] == verdict(0, "Codex panes")["status"] == "ok"

    path, installed = codex / "hooks.json", hooks(codex)
    path.write_text(path.read_text().replace('"timeout": 3\n', '"timeout": 2\n'))
    assert re.match("Modified.*: SessionEnd in", verdict(1)["message"])
    path.write_text(json.dumps({"hooks": installed | {"Stop": []}}))
    assert re.match("Missing.*: Stop", verdict(1)["message"])
    pitboard("setup", "--yes")
    with (codex / "config.toml").open("a") as config:
        config.write("enabled = false\n")
    assert re.match("Disabled.*: SessionEnd in", verdict(1)["message"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("codex/config.toml", "features.hooks = false"), ("requirements.toml", "allow_managed_hooks_only = true")],
)
def test_doctor_names_the_file_that_switches_hooks_off(pitboard, verdict, tmp_path, name, text):
    pitboard("setup", "--yes")
    (tmp_path / name).write_text(text)
    assert name in verdict(1)["message"]


def test_an_older_codex_gets_and_is_asked_to_trust_only_the_hooks_that_it_knows(codex, pitboard, verdict, tmp_path):
    pitboard("setup", "--yes")
    (tmp_path / "bin/codex").write_text("#!/bin/sh\necho codex-cli 0.150.0\n")
    known = [hook for hook in entries.installed(entries.read(str(codex))) if "ModelRequest" not in hook.event]
    with (codex / "config.toml").open("a") as settings:
        for hook in known:
            label = re.sub(r"(?<!^)(?=[A-Z])", "_", hook.event).lower()
            digest = entries._hash(label, None, hook.fields)
            settings.write(f'\n[hooks.state."{codex}/hooks.json:{label}:0:0"]\ntrusted_hash = "{digest}"\n')
    assert verdict(0)["status"] == "ok"
    assert "cannot be held" in pitboard("setup", "--yes")
    assert "ModelRequest" not in (codex / "hooks.json").read_text() and verdict(0)["status"] == "ok"
