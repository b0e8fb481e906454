"""What users stored with a release opens whole in every later one. The handoff's turn is in handoff/test_note.py."""

import shutil
import tomllib
from pathlib import Path

from pitboard.support import config

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_ledger_of_format_1(tmp_path, pitboard, totals, rows, transcript):
    """Its transcripts are gone, so it is all that there is."""
    (tmp_path / "pitboard").mkdir()
    shutil.copy(FIXTURES / "ledger-1.sqlite", tmp_path / "pitboard" / "ledger.sqlite")
    counts = {"model_calls": 11, "tool_calls": 6, "input": 2115, "output": 1115}
    assert totals().items() >= (counts | {"cache_read": 183_000, "cache_write": 5000}).items()
    assert {key: row["model_calls"] for key, row in rows("agent").items()} == {"claude": 10, "codex": 1}
    assert rows("tag:service.name")["claude-code"]["model_calls"] == 5
    assert "Explore" in pitboard("why", "--since", "all")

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
