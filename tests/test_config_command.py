"""Showing and changing the config."""

import os

import pytest

from pitboard.control import settings
from pitboard.support.config_editing import plan_edit
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from tests.reports.histories import Talk

FILE = """# My limits
[plan]
warn_at = 0.9

[budget]  # tight
model_calls = 40  # was 50
# keep this
tool_calls = 100
"""


@pytest.fixture
def path(tmp_path, configure):
    configure(FILE)
    return tmp_path / "pitboard" / "config.toml"


@pytest.fixture
def in_force(pitboard):
    return lambda: {row["key"]: (row["value"], row["source"]) for row in pitboard("config", "--json")["values"]}


def test_each_value_comes_with_its_source(path, in_force, pitboard):
    found = in_force()
    assert (found["budget.model_calls"], found["budget.action"]) == ((40, "file"), ("warn", "default"))
    assert found["guards.routing.kinds.planning.model"] == ("opus", "default")
    assert "budget.cached_input_tokens = 8_000_000" in pitboard("config")


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_change_keeps_everything_else(path, pitboard, saved):
    path.write_bytes(saved(FILE).encode())
    pitboard("config", "set", "budget.model_calls", "30")
    assert path.read_bytes() == saved(FILE.replace("= 40", "= 30")).encode()


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("budget.context_tokens", "150k", 150_000),
        ("budget.cached_input_tokens", "2.5M", 2_500_000),
        ("budget.payback", "1.5", 1.5),
        ("budget.action", "rotate", "rotate"),
        ("budget.action", '"rotate"', "rotate"),
        ("alerts.bell", "false", False),
        ("alerts.command", "true", "true"),
        ("alerts.command", 'say "done" # now', 'say "done" # now'),
        ("guards.opus.cap", "2", 2),
        ("sources.folders", '["~/a", "~/é"]', ["~/a", "~/é"]),
        ('prices."gpt-5.5".input', "4", 4),
    ],
)
@pytest.mark.parametrize("start", [None, FILE, "budget.tool_calls = 5\nguards = {output = {enabled = true}}"])
def test_what_is_set_is_in_force_until_it_is_unset(tmp_path, configure, pitboard, in_force, key, typed, value, start):
    if start:
        configure(start)
    before = in_force()
    pitboard("config", "set", key, typed)
    assert in_force() == before | {key: (value, "file")}
    pitboard("config", "unset", key)
    assert in_force() == before


@pytest.mark.parametrize(
    ("key", "typed", "words"),
    [
        ("budget.model_call", "3", "Did you mean model_calls?"),
        ("budget.model_calls", "many", "whole number"),
        ("budget.model_calls", "true", "whole number"),
        ("budget.model_calls", "nan", "whole number"),
        ("budget.model_calls", "1\n[otel]", "line break"),
        ("budget.model_calls.x", "3", "not a table"),
        ("budget", "3", "must be a table"),
        ("budget.action", "stop", '"warn" or "rotate"'),
        ("a = 0 #", "3", "There is no setting"),
        ("", "3", "There is no setting"),
        ("prices.new-model.input", "3", "both input and output"),
    ],
)
def test_a_wrong_value_leaves_the_file_alone(path, pitboard, key, typed, words):
    assert words in pitboard("config", "set", key, typed, status=1)
    assert path.read_text() == FILE


def test_it_can_mend_a_wrong_config_but_does_not_write_over_broken_toml(path, configure, pitboard, in_force):
    configure("[budget]\nmodel_cals = 3")
    pitboard("config", "unset", "budget.model_cals")
    pitboard("config", "set", "prices.new-model", "{input = 1, output = 2}")
    assert in_force()["prices.new-model.output"] == (2, "file")
    configure("[budget")
    assert "not valid TOML" in pitboard("config", "set", "budget.model_calls", "3", status=1)
    assert path.read_text() == "[budget"


def test_a_link_and_its_mode_are_kept(path, tmp_path, pitboard):
    path.rename(real := tmp_path / "dotfile.toml")
    path.symlink_to(real)
    real.chmod(0o644)
    pitboard("config", "set", "budget.model_calls", "30")
    assert path.is_symlink() and "= 30" in real.read_text() and os.stat(real).st_mode & 0o777 == 0o644


def test_an_edit_made_meanwhile_is_not_lost(path):
    edit = plan_edit(str(path), {"budget.model_calls": 30})
    path.write_text(FILE + "# later\n")
    with pytest.raises(PitboardError, match="changed by something else"):
        settings.save(Home.find(), edit)
    assert path.read_text().endswith("# later\n")


def test_replay_applies_its_advice_only_on_a_yes(path, transcript, pitboard, monkeypatch):
    assert "no other settings do clearly better" in pitboard("replay", "--apply")
    Talk(transcript()).work(200, result=1700)
    promised = next(each for each in pitboard("replay", "--json")["policies"] if each["recommended"])
    monkeypatch.setattr("builtins.input", lambda _: "")
    assert '+action = "rotate"' in pitboard("replay", "--apply", status=1) and path.read_text() == FILE
    monkeypatch.setattr("builtins.input", lambda _: "y")
    pitboard("replay", "--apply")
    own = next(each for each in pitboard("replay", "--json")["policies"] if each["name"] == "your budgets")
    assert own["cost_usd"] == promised["cost_usd"] and "# was 50\n# keep this" in path.read_text()
    assert "Keep your settings" in pitboard("replay", "--apply")
