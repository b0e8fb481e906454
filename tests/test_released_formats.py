"""What users stored with a release opens whole in every later one. The handoff's turn is in handoff/test_note.py."""

import json
import shutil
import tomllib
from pathlib import Path

from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.support import config
from pitboard.support.home import Home

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_ledger_of_format_1(tmp_path, pitboard, totals, rows, transcript):
    """Its transcripts are gone, so it is all that there is."""
    (tmp_path / "pitboard").mkdir()
    shutil.copy(FIXTURES / "ledger-1.sqlite", tmp_path / "pitboard" / "ledger.sqlite")
    counts = {"model_calls": 11, "tool_calls": 6, "input": 2115, "output": 1115}
    assert totals().items() >= (counts | {"cache_read": 183_000, "cache_write": 5000}).items()
    assert {key: row["model_calls"] for key, row in rows("agent").items()} == {"claude": 10, "codex": 1}
    assert rows("tag:service.name")["claude-code"]["model_calls"] == 5
    assert "Explore" in pitboard("why", "--since", "all", "--all")

    status = pitboard("status", "--all", "--json")
    (rotated,) = [agent for agent in status["sessions"] if agent["rotations"]]
    assert (rotated["title"], rotated["context_tokens"]) == ("Fix retry backoff", 30_510)
    assert [link["cause"] for link in rotated["rotations"]] == ["key"]
    assert status["skipped_lines"] == 1

    transcript().call()
    assert totals()["model_calls"] == 12


def test_a_config_of_format_1():
    def holds(loaded, written):
        if not isinstance(written, dict):
            return loaded == (tuple(written) if isinstance(written, list) else written)
        values = loaded if isinstance(loaded, dict) else loaded._asdict()
        return all(holds(values[key], value) for key, value in written.items())

    path = FIXTURES / "config-1.toml"
    assert holds(config.load(str(path)), tomllib.loads(path.read_text()))


def test_the_state_files_that_format_1_left_behind_open():
    home = Home.find()
    agent = {"pid": 7, "session": "s", "transcript": "/c/projects/p/s.jsonl", "root": "/c", "cwd": "/p"}
    terminal = {"tmux_socket": "/t", "tmux_pane": "%3", "run_socket": ""}
    rotation = {"session": "s", "pid": 7, "cause": "key", "deadline": 9.0, "stage": "clearing", "handoff": "/h.md"}
    files = {
        ("seats", "7.json"): json.dumps(agent | terminal | {"background": ["npm start"], "routed_to": ""}),
        ("rotations", "s.json"): json.dumps(rotation | {"typed": ["stash", "paste"], "reply": None}),
        ("automatic", "s"): "on",
    }
    for (folder, name), text in files.items():
        Path(home.make(folder), name).write_text(text)
    process, found = processes.load(home, 7), records.load(home, "s")
    assert (process.provider, process.terminal.tmux_pane) == ("claude", "%3")
    assert process.background.commands == ("npm start",)
    assert (found.stage, found.method, found.typed, found.handoff) == ("clearing", "new_session", "command", "/h.md")
    assert processes.choices(home, "s").automatic
