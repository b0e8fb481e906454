"""Small made-up homes, each after a fault that was reported against a similar tool."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.readers.recordings import install_case

FIGURES = ("model_calls", "input", "output", "cache_read", "uncounted_calls")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("copilot-no-count-in-reply", (3, 15_000, 900, 45_000, 0)),
        ("copilot-no-shutdown", (3, 15_000, 900, 45_000, 0)),
        ("copilot-compaction-taken-off-twice", (3, 15_000, 900, 45_000, 0)),
        ("opencode-2", (1, 4000, 500, 9000, 0)),
        ("opencode-files-beside-database", (2, 8000, 1000, 0, 0)),
        ("opencode-old-reasoning", (1, 4000, 1000, 0, 0)),
        ("gemini-json-subagent", (3, 12_000, 750, 18_000, 0)),
    ],
)
def test_it_is_counted_exactly(case, expected, totals, pitboard):
    home = install_case(case)
    for source in ((), ("--from", home)):
        found = totals("--since", "all", *source)
        assert tuple(found[key] for key in FIGURES) == expected
    assert "cannot read" not in pitboard("status")


@pytest.mark.parametrize(
    ("version", "model", "fresh", "output"),
    [
        ("1.3.15", "gpt-5.2", 4000, 1000),
        ("1.3.16", "gpt-5.2", 4000, 1800),
        ("local", "gpt-5.2", 4000, 1800),
        ("1.1.40", "gemini-2.5-pro", 4000, 1800),
        ("1.0.61", "gpt-5", 1000, 1000),
        ("1.0.61", "claude-sonnet-4-5", 4000, 1000),
    ],
)
def test_opencodes_figures_overlap_only_in_older_versions(version, model, fresh, output, totals):
    path = install_case("opencode-old-reasoning") / ".local/share/opencode/opencode.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE session SET version = ?", (version,))
        database.execute(
            "UPDATE message SET data = json_set(data, '$.modelID', ?, '$.tokens.cache.read', 3000)", (model,)
        )
    found = totals("--since", "all")
    assert (found["input"], found["output"], found["cache_read"]) == (fresh, output, 3000)


def test_an_older_gemini_subagent_belongs_to_its_parent(workspace, pitboard):
    home = install_case("gemini-json-subagent")
    (child,) = home.glob(".gemini/tmp/*/chats/*/*.json")
    parent = child.parent.name
    assert workspace().ledger.execute("SELECT session, id FROM subagents").fetchall() == [(parent, child.stem)]
    assert [match["session"] for match in pitboard("search", "the scales", "--json")["matches"]] == [parent]
    shutil.copy(child, child.parents[2] / "settings.json")
    assert len(workspace().ledger.execute("SELECT path FROM logs").fetchall()) == 2


def say_to_gemini(message):
    """Add a message of the user's to the case's chat, and return the session's id."""
    (log,) = install_case("gemini-please-continue").glob(".gemini/tmp/*/chats/*.jsonl")
    with log.open("a") as file:
        file.write(json.dumps({"id": "last", "timestamp": "2026-12-29T22:00:00Z", "type": "user"} | message) + "\n")
    return json.loads(log.read_text().splitlines()[0])["sessionId"]


@pytest.mark.parametrize(
    "prompt",
    [
        "Please continue. Leave the quinces.",
        "System: Debian 12. Leave the quinces.",
        "[System design] Leave the quinces.",
        "This is the Gemini CLI. Leave the quinces.",
        "I ran the following shell command: ls. Leave the quinces.",
        "<session_context> is a tag. Leave the quinces.",
        "Explain <hook_context> and leave the quinces.",
    ],
)
def test_a_prompt_that_starts_like_a_nudge_is_handed_on(prompt, pitboard):
    text = pitboard("handoff", say_to_gemini({"content": [{"text": prompt}]}), "--extract")
    assert "Never touch the damson folder" in text and "the quinces" in text


@pytest.mark.parametrize(
    "nudge",
    [
        {"content": [{"text": "Please continue."}]},
        {"content": [{"text": "System: Please continue."}]},
        {"content": [{"text": "Please continue."}], "displayContent": [{"text": "Weigh the plums."}]},
        {"content": [{"text": "<hook_context>Be brief.</hook_context>"}]},
    ],
)
def test_geminis_own_nudge_is_no_prompt(nudge, workspace):
    say_to_gemini(nudge)
    assert workspace().ledger.execute("SELECT count(*) FROM marks WHERE kind = 'prompt'").fetchone() == (2,)


def test_an_opencode_subagent_in_the_background_is_unfinished(workspace):
    install_case("opencode-done-with-subagent-at-work")
    assert workspace().ledger.execute("SELECT id, finished FROM subagents").fetchall() == [("ses_0004", 0)]


def test_a_codex_turn_that_met_the_limit_has_failed(workspace):
    install_case("codex-limit-shown-as-done")
    query = "SELECT activity, detail FROM sessions JOIN marks ON session = sessions.id AND kind = 'limit'"
    assert workspace().ledger.execute(query).fetchall() == [("failed", "")]
