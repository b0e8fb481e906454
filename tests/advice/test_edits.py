"""An edit keeps the rest of a file, and its undo takes back that edit alone."""

import json
import random
import tomllib

import pytest

from pitboard.advice import edits
from pitboard.support.errors import PitboardError

SETTING = {"model": "opus", "permissions": {"deny": ["mcp__db"]}, "modelSettings": {"m": {"effortLevel": "high"}}}
JSON_FILES = [
    None,
    "",
    "{}",
    "{ }\n",
    '{"model":"fable","permissions":{"deny":[]}}',
    '\ufeff{\r\n\t"é": "\\u00e9 },",\r\n\t"permissions": {\r\n\t\t"deny": ["Read(./x)"]\r\n\t}\r\n}\r\n',
    '{\n    "n": 1.50,\n    "model": "a",\n    "model": "b",\n    "modelSettings": {"m": {}}\n}\n',
]


def write(edit):
    with open(edit.path, "w", newline="") as file:
        file.write(edit.after)


def made(path, text, setting):
    if text is not None:
        path.write_bytes(text.encode())
    edit, receipt = edits.plan(str(path), setting)
    write(edit)
    return receipt


@pytest.mark.parametrize("text", JSON_FILES)
def test_a_json_file_gains_the_setting_and_is_undone_to_the_same_bytes(tmp_path, text):
    receipt = made(path := tmp_path / "settings.json", text, SETTING)
    found = json.loads(path.read_bytes())
    assert (found["model"], found["permissions"]["deny"][-1]) == ("opus", "mcp__db")
    assert found["modelSettings"] == SETTING["modelSettings"]
    assert edits.plan_undo(receipt)[0].after == text


def test_the_rest_of_a_json_file_keeps_its_layout(tmp_path):
    text = '{\n    "env": {"A": "1",   "B": "2"},\n    "n": 1.50\n}'
    made(path := tmp_path / "settings.json", text, {"model": "opus"})
    assert path.read_text() == text.replace("1.50", '1.50,\n    "model": "opus"')


def test_an_undo_after_other_edits_takes_back_its_own_alone(tmp_path):
    receipt = made(path := tmp_path / "settings.json", '{"model": "fable"}', SETTING)
    later = json.loads(path.read_text()) | {"theme": "light"}
    later["permissions"]["deny"].append("Read(./x)")
    path.write_text(json.dumps(later, indent=4))
    edit, changed_since = edits.plan_undo(receipt)
    expected = {"model": "fable", "permissions": {"deny": ["Read(./x)"]}, "theme": "light"}
    assert (edit.after, changed_since) == (json.dumps(expected, indent=4), [])


def test_a_value_that_the_user_has_changed_since_stays(tmp_path):
    receipt = made(path := tmp_path / "settings.json", "{}", {"model": "opus", "fastMode": False})
    path.write_text(path.read_text().replace("opus", "haiku"))
    edit, changed_since = edits.plan_undo(receipt)
    assert json.loads(edit.after) == {"model": "haiku"} and [value.words for value in changed_since] == ["model"]


@pytest.mark.parametrize(
    "text",
    [
        None,
        "# mine\n[budget]\nmodel_calls = 30 # few",
        "\ufeff[guards.opus]\r\ncap = 2\r\n",
        "guards = {opus = {cap = 2}}\n",
    ],
)
def test_a_toml_file_is_undone_to_the_same_bytes_or_around_later_edits(tmp_path, text):
    receipt = made(path := tmp_path / "config.toml", text, {"guards": {"tools": {"deferred": ["Workflow"]}}})
    assert tomllib.loads(path.read_text("utf-8-sig"))["guards"]["tools"] == {"deferred": ["Workflow"]}
    assert edits.plan_undo(receipt)[0].after == text
    path.write_bytes(path.read_bytes() + b"\n[plan]\npace = true\n")
    undone = edits.plan_undo(receipt)[0].after.removeprefix("\ufeff")
    assert tomllib.loads(undone) == tomllib.loads((text or "").removeprefix("\ufeff")) | {"plan": {"pace": True}}


def test_neither_the_receipt_nor_the_preview_holds_a_secret_of_the_file(tmp_path):
    key = "sk-ant-api03-" + "a1B2" * 20
    (path := tmp_path / "settings.json").write_text(json.dumps({"model": "fable", "env": {"ANTHROPIC_API_KEY": key}}))
    edit, receipt = edits.plan(str(path), SETTING)
    assert "a1B2" not in repr(receipt) and "a1B2" not in "".join(edit.diff())


@pytest.mark.parametrize("text", ["{nope", "[]", '{"permissions": 3}', '{"permissions": {"deny": "x"}}'])
def test_a_file_of_another_shape_is_refused(tmp_path, text):
    (path := tmp_path / "settings.json").write_text(text)
    with pytest.raises(PitboardError, match="was left untouched"):
        edits.plan(str(path), SETTING)


def test_two_edits_can_be_undone_in_either_order(tmp_path):
    path, dice = tmp_path / "settings.json", random.Random(1)
    for _ in range(30):
        content = {
            name: dice.choice([1, "x}", [], {"deny": ["y"]}]) for name in dice.sample("abcd", dice.randint(1, 4))
        }
        text = json.dumps(content, indent=dice.choice([None, 2, "\t"]))
        receipts = [made(path, text, SETTING), made(path, None, {"promptCacheTtl": "1h"})]
        for receipt in dice.sample(receipts, 2):
            write(edits.plan_undo(receipt)[0])
        assert path.read_text() == text
