"""One declaration of each setting, and the timeline's record of a change."""

import pytest

from pitboard.ledger.read.happenings import setting_changes
from pitboard.ledger.workspace import Workspace
from pitboard.support import config
from pitboard.support.config_editing import as_toml
from pitboard.support.config_listing import declared, entries_of
from pitboard.support.errors import PitboardError

NAMED = [entry for entry in declared() if entry.parts[:2] != ("plan", "priority")]


def value_of(entry, toml):
    loaded = config.parse(f"{entry.key} = {toml}", "config.toml")
    return next(each.value for each in entries_of(loaded) if each.key == entry.key)


@pytest.mark.parametrize("entry", NAMED, ids=lambda entry: entry.key)
def test_a_setting_takes_its_default_and_its_choices_and_no_date(entry):
    if entry.is_set:
        assert value_of(entry, as_toml(entry.value)) == entry.default
    for choice in entry.rule.choices:
        assert value_of(entry, as_toml(choice)) == choice
    with pytest.raises(PitboardError) as refusal:
        value_of(entry, "2026-12-01")
    assert entry.key in str(refusal.value) and entry.rule.wanted in str(refusal.value)


def test_show_explains_a_setting_a_section_and_a_table_that_is_still_empty(pitboard, configure):
    configure('budget.action = "rotate"')
    said = " ".join(pitboard("config", "show", "budget.action").split())
    assert 'file budget.action = "rotate" Whether a spent budget' in said
    assert 'It takes "warn" or "rotate". Default: "warn".' in said
    assert "plan.cache_read_weight = not set" in pitboard("config", "show", "plan")
    assert "hosts.NAME.ssh" in pitboard("config", "show", "hosts")
    assert "Did you mean plan.pace?" in pitboard("config", "show", "plan.pase", status=2)
    (row,) = pitboard("config", "--json", "show", "budget.action")["values"]
    assert (row["default"], row["choices"]) == ("warn", ["warn", "rotate"])


def recorded():
    return sorted(change.text for change in setting_changes(Workspace.open().refresh().ledger))


def test_each_change_is_recorded_once(pitboard):
    pitboard("config", "set", "budget.action", "rotate")
    pitboard("config", "set", "budget.action", "rotate")
    pitboard("config", "set", "plan", "{pace = true, reserve = 0.2, resume = false}")
    pitboard("config", "set", "budget.model_calls", "many", status=1)
    pitboard("config", "unset", "budget.action")
    assert recorded() == [
        "budget.action set to rotate",
        "budget.action set to warn",
        "plan.pace set to true",
        "plan.reserve set to 0.2",
    ]


def test_no_free_text_or_path_is_recorded(pitboard):
    pitboard("config", "set", "alerts.command", "notify --token s3cret")
    pitboard("config", "set", "sources.folders", '["~/s3cret"]')
    pitboard("config", "set", 'plan.priority."~/s3cret"', "high")
    pitboard("config", "unset", "plan.priority")
    assert recorded() == [
        "alerts.command changed",
        "plan.priority set to high",
        "plan.priority unset",
        "sources.folders changed",
    ]
    assert "s3cret" not in repr(setting_changes(Workspace.open().ledger))
