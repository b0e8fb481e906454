"""The manual's examples work, and its links lead somewhere."""

import json
import re
import runpy
import time
from pathlib import Path

import pytest

from pitboard.providers.registry import PROVIDERS
from pitboard.support import config
from tests.logs import iso

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_examples_of_settings_load():
    loaded = [config.parse(block, "the manual") for block in blocks("configuration.md", "toml")]
    assert loaded and config.Config() not in loaded


def test_the_table_of_settings_is_as_they_are_declared():
    script = runpy.run_path(str(ROOT / "scripts" / "settings-table"))
    assert script["PAGE"].read_text() == script["page"](), "Run scripts/settings-table."


def phrases(page, length=10):
    """Return every run of that many words in a page's prose."""
    words = re.findall(r"[\w']+", re.sub(r"\]\([^)]*\)|(?m:^    .*)", "", page.read_text()).lower())
    return {" ".join(words[start : start + length]) for start in range(len(words) - length + 1)}


@pytest.mark.parametrize("page", sorted((ROOT / "docs" / "guide").glob("*.md")), ids=lambda page: page.name)
def test_a_page_of_the_guide_repeats_no_other_page_and_its_settings_can_be_set(page, pitboard):
    for other in set(PAGES) - {page}:
        assert not phrases(page) & phrases(other), other.name
    for key, value in re.findall(r"(?m)^    pitboard config set (\S+) (\S+)", page.read_text()):
        assert f"file    {key} = " in pitboard("config", "set", key, value)


def test_a_third_tool_is_one_module_and_one_entry(monkeypatch, tmp_path, totals, agents, pitboard):
    module = {}
    exec(blocks("adding-a-tool.md", "python")[0], module)
    monkeypatch.setitem(PROVIDERS, "kite", module["Kite"]())
    (chats := tmp_path / ".kite" / "chats").mkdir(parents=True)
    line = {"chat": "c1", "time": iso(time.time()), "folder": "/home/dev/api", "model": "gpt-5.5", "asked": "Fly it"}
    usage = {"sent": 9000, "cached": 8000, "received": 70}
    (chats / "c1.jsonl").write_text("".join(json.dumps(line | usage | {"id": id}) + "\n" for id in "abb"))
    assert totals("--agent", "kite").items() >= {"model_calls": 2, "input": 2000, "cache_read": 16_000}.items()
    (agent,) = agents()
    assert (agent["agent"], agent["context_tokens"], agent["calls_since_rotation"]) == ("kite", 9000, 2)
    assert "Fly it" in pitboard("handoff", "c1", "--extract")
    assert "api" in pitboard("status") and "api" in pitboard("why")
